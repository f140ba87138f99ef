//! The large figures at the top of a view.

use askama::Template;

use super::UNKNOWN_FIGURE;
use crate::http::reports::page::frame::{Frame, gpus_first};
use crate::http::reports::page::link::Link;
use crate::report::Account;
use crate::report::words::{Number, Unit};

/// The statement lists them all.
const LISTED_RESOURCES: usize = 8;

#[derive(Default, Template)]
#[template(path = "parts/tiles.html", config = "src/http/reports/page/askama.toml")]
pub struct Tiles(pub Vec<Tile>);

pub struct Tile {
    title: String,
    figure: String,
    unit: String,
    note: String,
    link: Link,
}

impl Tile {
    pub fn new(title: impl ToString, figure: String, unit: impl ToString, link: Link) -> Tile {
        Tile { title: title.to_string(), figure, unit: unit.to_string(), note: String::new(), link }
    }

    pub fn count(title: &str, count: u64, noun: &str, link: Link) -> Tile {
        Tile::new(
            title,
            count.figure(),
            format!("{noun}{}", if count == 1 { "" } else { "s" }),
            link,
        )
    }

    pub fn noting(self, note: impl ToString) -> Tile {
        Tile { note: note.to_string(), ..self }
    }
}

impl Tiles {
    /// What was lost in each resource, in tasks and in money. `victims` is what they lead to.
    pub fn of_losses(frame: &Frame<'_>, account: &Account, victims: &Link) -> Tiles {
        let resources = gpus_first(account.lost.keys().cloned());
        let mut tiles = Vec::from_iter(resources.iter().take(LISTED_RESOURCES).map(|resource| {
            let lost = account.lost[resource];
            let unit =
                Unit::fitting(resource, frame.statement.total.lost.get(resource).unwrap_or(&lost));
            let share = share_of_ended(lost, account.ended.get(resource).copied());
            let (title, link) =
                (format!("Lost {}", Unit::title(resource)), victims.with("resource", resource));
            Tile::new(title, unit.convert(lost).figure(), unit.name_for(lost), link).noting(
                share.map_or(format!("Of ended work: {UNKNOWN_FIGURE}"), |share| {
                    format!("{share} of ended work")
                }),
            )
        }));
        if resources.len() > LISTED_RESOURCES {
            let more = (resources.len() - LISTED_RESOURCES) as u64;
            tiles.push(Tile::count("Lost in", more, "more resource", frame.link("statement")));
        }
        let is_unknown = account.lost_tasks > 0 && account.uncosted_tasks >= account.lost_tasks;
        if is_unknown && resources.is_empty() {
            tiles.push(
                Tile::new("Lost work", UNKNOWN_FIGURE.into(), "", victims.clone())
                    .noting("not known"),
            );
        }
        if let Some(cost) = account.lost_cost {
            let figure = if is_unknown { UNKNOWN_FIGURE.into() } else { cost.money() };
            let currency = &frame.context.settings.prices.currency;
            tiles.push(Tile::new("Cost of lost work", figure, currency, victims.clone()));
        }
        let tasks = Tile::count("Preempted", account.lost_tasks, "task", victims.clone());
        tiles.push(match account.uncosted_tasks {
            0 => tasks,
            uncosted => tasks.noting(format!("{} of unknown cost", uncosted.figure())),
        });
        Tiles(tiles)
    }
}

/// `None` unless some task is known to have finished. If none was reported, all the work that is
/// known to have ended was lost, and that says nothing.
pub fn share_of_ended(lost: f64, ended: Option<f64>) -> Option<String> {
    ended.filter(|ended| *ended > lost * (1.0 + 1e-9)).map(|ended| lost.percent_of(ended))
}
