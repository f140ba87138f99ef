//! Preemptions one by one, with each decision's victims summed by job.

use std::collections::BTreeMap;

use askama::Template;

use super::{Cell, Heading, Label, Pager, Table};
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::Number;
use crate::report::{self, JobName, Loss, Preemption, Preemptions};

const LISTED_DECISIONS: usize = 6;
const LISTED_VICTIM_JOBS: usize = 4;

#[derive(Template)]
#[template(path = "parts/decisions.html", config = "src/http/reports/page/askama.toml")]
pub struct Decisions {
    table: Table,
    pager: Pager,
}

impl Decisions {
    /// The newest few of those that the link leads to.
    pub fn latest(frame: &Frame<'_>, all: &Link) -> Result<Decisions> {
        let query = all.with("limit", LISTED_DECISIONS).query(&Parameters::PREEMPTIONS)?;
        let list = report::preemptions(frame.context, &query)?;
        let pager = Pager::excerpt(list.preemptions.len(), list.matched, "preemption", all.clone());
        Ok(Decisions::new(frame, &list, pager))
    }

    pub fn new(frame: &Frame<'_>, list: &Preemptions, pager: Pager) -> Decisions {
        let mut table = Table::list([
            Heading::word(format!("Time ({})", list.period.tz)),
            Heading::names("Preemptor"),
            Heading::word("Cause"),
            Heading::names("Victim"),
            Heading::number("Ran for"),
            Heading::number(&frame.unit.name),
            Heading::number("Tasks"),
        ]);
        for preemption in &list.preemptions {
            let whole = frame.link("preemptions").and("id", &preemption.id);
            let cause =
                if preemption.opening_balance { "opening balance" } else { &preemption.cause };
            let mut head = Some([
                Cell::Time(
                    preemption.time,
                    frame.calendar.second(preemption.time),
                    Some(whole.clone()),
                ),
                frame.job(&preemption.preemptor).into(),
                Label::new(cause).into(),
            ]);
            for (label, VictimJob { loss, longest_runtime }) in
                victim_jobs(frame, preemption, &whole)
            {
                let class = if head.is_some() { "" } else { "more" };
                let head = head.take().unwrap_or([Cell::Empty, Cell::Empty, Cell::Empty]);
                let victim = [label.into(), Cell::figure(longest_runtime.map(|it| it.duration()))];
                table.push_as(
                    class,
                    head.into_iter().chain(victim).chain(frame.cells(&loss, &whole)),
                );
            }
        }
        Decisions { table, pager }
    }

    pub fn is_empty(&self) -> bool {
        self.table.rows.is_empty()
    }
}

/// What one job lost to one decision.
#[derive(Clone, Copy, Default)]
struct VictimJob {
    loss: Loss,
    longest_runtime: Option<f64>,
}

impl VictimJob {
    fn add(&mut self, more: VictimJob) {
        self.loss += more.loss;
        self.longest_runtime =
            self.longest_runtime.into_iter().chain(more.longest_runtime).reduce(f64::max);
    }
}

/// The page's own job or tenant comes first, then the largest, and the rest are summed in one row.
fn victim_jobs(
    frame: &Frame<'_>,
    preemption: &Preemption,
    whole: &Link,
) -> Vec<(Label, VictimJob)> {
    let mut jobs = BTreeMap::<[&str; 3], VictimJob>::new();
    for victim in &preemption.victims {
        let loss = victim.loss(&frame.resource, preemption.count);
        let names = [preemption.preemptor.scheduler.as_str(), &victim.tenant, &victim.job];
        jobs.entry(names)
            .or_default()
            .add(VictimJob { loss, longest_runtime: victim.runtime_seconds });
    }
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by(|(a, of_a), (b, of_b)| {
        let is_own = |names: &[&str; 3]| frame.query.matches_job(*names);
        is_own(b).cmp(&is_own(a)).then(of_b.loss.work.total_cmp(&of_a.loss.work))
    });
    let rest = if jobs.len() > LISTED_VICTIM_JOBS {
        jobs.split_off(LISTED_VICTIM_JOBS - 1)
    } else {
        Vec::new()
    };
    let mut rows = Vec::from_iter(
        jobs.into_iter().map(|(names, job)| (frame.job(&JobName::from(names)), job)),
    );
    if !rest.is_empty() {
        let mut sum = VictimJob::default();
        rest.iter().for_each(|(_, job)| sum.add(*job));
        rows.push((Label::new(&rest.len().with_noun("more job")).to(whole.clone()), sum));
    }
    rows
}
