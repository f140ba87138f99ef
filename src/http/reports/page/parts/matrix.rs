//! Who preempts whom, as a grid of shaded cells.

use askama::Template;

use super::{Label, Scale};
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::link::Link;
use crate::report::Flows;
use crate::report::words::{Number, Unit};

/// The stylesheet has a colour for each.
const SHADES: f64 = 5.0;

#[derive(Template)]
#[template(path = "parts/matrix.html", config = "src/http/reports/page/askama.toml")]
pub struct Matrix {
    victims: Vec<Label>,
    rows: Vec<(Label, Vec<Option<Pair>>)>,
    note: String,
}

struct Pair {
    shade: u8,
    work: Option<String>,
    tasks: String,
    link: Link,
}

/// One side of the matrix, with its parameters.
struct Axis<'f> {
    tenants: &'f [Option<String>],
    only: &'static str,
    except: &'static str,
    by: &'static str,
}

impl Axis<'_> {
    /// All the rest lead to a list of those tenants, and one tenant straight to its preemptions.
    fn narrow(&self, link: &Link, tenant: &Option<String>) -> Link {
        let Some(tenant) = tenant else {
            let by = link.get("by").map_or(self.by.into(), |by| format!("{by},{}", self.by));
            let listed = self.tenants.iter().flatten();
            return listed
                .fold(link.at("losses").with("by", by), |link, it| link.and(self.except, it));
        };
        link.with(self.only, tenant)
    }

    fn label(&self, frame: &Frame<'_>, tenant: &Option<String>) -> Label {
        match tenant {
            Some(tenant) => frame.tenant(tenant),
            None => Label::new("all the rest").to(self.narrow(&frame.link("preemptions"), tenant)),
        }
    }
}

impl Matrix {
    pub fn of(frame: &Frame<'_>, flows: &Flows) -> Matrix {
        let (only, except) = ("preemptor_tenant", "except_preemptor_tenant");
        let preemptors = Axis { tenants: &flows.preemptors, only, except, by: only };
        let (only, except) = ("victim_tenant", "except_victim_tenant");
        let victims = Axis { tenants: &flows.victims, only, except, by: "tenant" };
        let scale = Scale::of(flows.cells.iter().flatten());
        let rows = flows.preemptors.iter().zip(&flows.cells).map(|(preemptor, losses)| {
            let row = preemptors.narrow(&frame.link("preemptions"), preemptor);
            let pairs = flows.victims.iter().zip(losses).map(|(victim, loss)| {
                (!loss.is_nothing()).then(|| Pair {
                    // The square root keeps small cells apart when one cell dwarfs them.
                    shade: ((scale.share(loss).sqrt() * SHADES).ceil() as u8).max(1),
                    work: (loss.work > 0.0).then(|| frame.unit.convert(loss.work).brief()),
                    tasks: loss.tasks.with_noun("task"),
                    link: victims.narrow(&row, victim),
                })
            });
            (preemptors.label(frame, preemptor), pairs.collect())
        });
        Matrix {
            victims: flows.victims.iter().map(|tenant| victims.label(frame, tenant)).collect(),
            rows: rows.collect(),
            note: match scale.has_work() {
                true => format!(
                    "Each cell is the work that its row's tenant took from its column's, in {}.",
                    frame.unit.name
                ),
                false => format!(
                    "These are tasks lost. No {} work is known.",
                    Unit::title(&frame.resource)
                ),
            },
        }
    }
}
