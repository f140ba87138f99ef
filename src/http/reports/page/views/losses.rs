//! Lost work, broken down by any keys. It is the rest of every shorter ranking.

use askama::Template;

use super::{breakdowns, downloads};
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::{Choice, Link};
use crate::http::reports::page::parts::{Pager, Ranking, key_title};
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::Number;
use crate::report::{self, Key, Losses};

#[derive(Template)]
#[template(path = "views/losses.html", config = "src/http/reports/page/askama.toml")]
struct Body<'f> {
    frame: &'f Frame<'f>,
    report: &'f Losses,
    victims: Link,
    breakdowns: Vec<Choice>,
    ranking: Ranking,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    if frame.query.by.is_empty() {
        (frame.query.by, frame.here) =
            (vec![Key::Tenant], frame.here.with("by", Key::Tenant.name()));
    }
    let (frame, victims) = (&*frame, frame.victims());
    let losses = report::losses(frame.context, &frame.query)?;
    let what_if = frame.here.get("checkpoint_every");
    let others = what_if.map_or(victims.clone(), |every| victims.with("checkpoint_every", every));
    let pager = Pager::new(frame, losses.rows.len(), losses.matched, "row", losses.next.as_ref());
    let title = format!(
        "Lost work by {}",
        losses.by.last().map_or("", |key| key_title(*key)).to_lowercase()
    );
    Ok(Page {
        menus: frame
            .scheduler_menu()
            .into_iter()
            .chain([frame.tenant_menu("victim_tenant")])
            .collect(),
        filters: frame.filters(&["victim_tenant"]),
        downloads: downloads(&frame.here, "api/v1/losses", &Parameters::LOSSES),
        notices: Vec::from_iter(if losses.matched == 0 {
            frame.elsewhere(&victims)?
        } else {
            None
        }),
        ..Page::new(
            title,
            Body {
                frame,
                report: &losses,
                breakdowns: breakdowns(&others, frame.here.get("by")),
                ranking: Ranking::of_losses(frame, &victims, &losses, Some(pager)),
                victims: victims.clone(),
            },
        )
    })
}
