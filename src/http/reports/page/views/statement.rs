//! What each tenant lost and caused, and what that cost.

use std::collections::BTreeMap;

use askama::Template;

use super::downloads;
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::{Frame, gpus_first};
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::parts::{
    Cell, Heading, Label, Notice, Pager, Table, Tiles, UNKNOWN_FIGURE, share_of_ended,
};
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::{Number, Unit};
use crate::report::{self, Account, Loss, Statement};

/// The CSV has them all.
const LISTED_TENANTS: usize = 1000;

#[derive(Template)]
#[template(path = "views/statement.html", config = "src/http/reports/page/askama.toml")]
struct Body {
    tiles: Tiles,
    tenants: Table,
    pager: Option<Pager>,
    resources: Table,
    has_prices: bool,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    let (frame, victims) = (&*frame, frame.victims());
    let statement = report::statement(frame.context, &frame.query)?;
    let mut notices = Vec::new();
    if statement.total.lost_tasks == 0 && statement.total.caused_tasks == 0 {
        notices.extend(frame.elsewhere(&frame.here)?);
    }
    if !statement.unpriced.is_empty() {
        let names = Vec::from_iter(statement.unpriced.iter().map(|it| Unit::title(it))).join(", ");
        notices.push(Notice::new(
            "",
            "Some work adds no cost.",
            format!("[prices] has no price for: {names}."),
        ));
    }
    let (downloads, all) =
        (downloads(&frame.here, "api/v1/statement", &Parameters::STATEMENT), statement.rows.len());
    let body = Body {
        tiles: Tiles::of_losses(frame, &statement.total, &victims),
        tenants: tenants(frame, &statement),
        pager: (all > LISTED_TENANTS).then(|| {
            Pager::excerpt(LISTED_TENANTS, all as u64, "tenant", downloads[0].link.clone())
        }),
        resources: resources(frame, &statement.total, &victims),
        has_prices: statement.currency.is_some(),
    };
    Ok(Page {
        menus: frame.scheduler_menu().into_iter().chain([frame.tenant_menu("tenant")]).collect(),
        downloads,
        notices,
        ..Page::new("Statement", body)
    })
}

/// What it lost and what it caused to be lost.
fn losses(account: &Account, resource: &str) -> [Loss; 2] {
    let loss = |work: &BTreeMap<String, f64>, tasks, has_cost| Loss {
        work: work.get(resource).copied().unwrap_or(0.0),
        tasks,
        has_cost,
    };
    [
        loss(&account.lost, account.lost_tasks, account.uncosted_tasks < account.lost_tasks),
        loss(&account.caused, account.caused_tasks, !account.caused.is_empty()),
    ]
}

fn tenants(frame: &Frame<'_>, statement: &Statement) -> Table {
    let (unit, resource) = (&frame.unit.name, &frame.resource);
    let mut headings = vec![format!("{unit} lost"), "Of ended work".into(), "Tasks lost".into()];
    headings.extend([format!("{unit} destroyed"), "Tasks evicted".into()]);
    if let Some(currency) = &statement.currency {
        headings.extend(
            ["lost", "destroyed"].map(|what| {
                format!("{} {what}", if currency.is_empty() { "Cost" } else { currency })
            }),
        );
    }
    let mut table = Table::list(
        [Heading::names("Tenant")].into_iter().chain(headings.iter().map(Heading::number)),
    );
    let cells = |label: Label, account: &Account, tenant: Option<&String>| {
        let links = ["victim_tenant", "preemptor_tenant"].map(|side| {
            tenant.iter().fold(frame.link("preemptions"), |link, tenant| link.and(side, tenant))
        });
        let both @ [lost, caused] = losses(account, resource);
        let [work, tasks] = frame.cells(&lost, &links[0]);
        let share = lost
            .known_work()
            .and_then(|lost| share_of_ended(lost, account.ended.get(resource).copied()));
        let mut cells = vec![label.into(), work, Cell::figure(share), tasks];
        cells.extend(frame.cells(&caused, &links[1]));
        for ((cost, loss), link) in
            [account.lost_cost, account.caused_cost].into_iter().zip(both).zip(links)
        {
            let figure =
                |cost: f64| loss.known_work().map_or(UNKNOWN_FIGURE.into(), |_| cost.money());
            cells.extend(
                cost.map(|cost| Cell::Figure(figure(cost), (!loss.is_nothing()).then_some(link))),
            );
        }
        cells
    };
    let mut rows = Vec::from_iter(&statement.rows);
    rows.sort_by(|a, b| {
        let [a, b] = [a, b].map(|row| losses(&row.account, resource));
        b.partial_cmp(&a).unwrap_or(std::cmp::Ordering::Equal)
    });
    for row in rows.iter().take(LISTED_TENANTS) {
        table.push(cells(frame.tenant(&row.tenant), &row.account, Some(&row.tenant)));
    }
    if rows.len() > 1 {
        table.push_as("total", cells(Label::new("Total"), &statement.total, None));
    }
    table
}

fn resources(frame: &Frame<'_>, total: &Account, victims: &Link) -> Table {
    let prices = &frame.context.settings.prices;
    let mut headings = vec!["Lost", "Ended", "Share lost"];
    headings.extend(["Price an hour", "Cost"].into_iter().filter(|_| !prices.hourly.is_empty()));
    let mut table = Table::list(
        [Heading::names("Resource")].into_iter().chain(headings.into_iter().map(Heading::number)),
    );
    for resource in gpus_first(total.lost.keys().cloned()) {
        let (lost, ended) = (total.lost[&resource], total.ended.get(&resource).copied());
        let (unit, share) = (Unit::fitting(&resource, lost), share_of_ended(lost, ended));
        let mut cells = vec![
            Label::new(&Unit::title(&resource)).to(frame.here.with("resource", &resource)).into(),
            Cell::Figure(unit.quantity(lost), Some(victims.with("resource", &resource))),
            Cell::figure(share.as_ref().and(ended).map(|ended| unit.quantity(ended))),
            Cell::figure(share),
        ];
        if !prices.hourly.is_empty() {
            let price = prices.hourly.get(&resource);
            cells.push(Cell::figure(price.map(|price| spell_price(*price, &prices.currency))));
            cells.push(Cell::figure(
                price.map(|price| frame.money(price * report::in_hours(&resource, lost))),
            ));
        }
        table.push(cells);
    }
    table
}

/// A price may have more decimals than a sum of money does.
fn spell_price(price: f64, currency: &str) -> String {
    let is_in_cents = format!("{price:.2}").parse() == Ok(price);
    format!("{} {currency}", if is_in_cents { price.money() } else { price.to_string() })
}
