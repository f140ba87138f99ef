//! The schedulers and tenants that a reader can choose among.

use std::collections::BTreeSet;

use super::{Context, Query, Result, scan};
use crate::history::Window;
use crate::metrics::Scope;

const LISTED: usize = 200;
/// The levels that are read under one hold of the lock.
const LEVELS_AT_A_TIME: usize = 1024;

/// Those that have series, tasks that wait, or work that ended in the query's window.
#[derive(Default)]
pub struct Directory {
    pub schedulers: Names,
    /// Those of the query's scheduler.
    pub tenants: Names,
    /// Whether the query's scheduler is known at any time. True if it names none.
    pub has_scheduler: bool,
    /// The same of its tenant, on any scheduler.
    pub has_tenant: bool,
}

#[derive(Default)]
pub struct Names {
    /// The first 200.
    pub first: BTreeSet<String>,
    pub has_more: bool,
}

impl Names {
    fn add(&mut self, name: &str) {
        if self.has_more && self.first.last().is_some_and(|last| last.as_str() < name) {
            return;
        }
        if !self.first.contains(name) {
            self.first.insert(name.to_owned());
        }
        if self.first.len() > LISTED {
            self.first.pop_last();
            self.has_more = true;
        }
    }
}

pub fn directory(context: &Context<'_>, query: &Query) -> Result<Directory> {
    let (has_scheduler, has_tenant) = (query.scheduler.is_none(), query.tenant.is_none());
    let mut found = Directory { has_scheduler, has_tenant, ..Directory::default() };
    scan::each_row(context.state, &[Scope::Job, Scope::Scheduler], |row| {
        let [scheduler, tenant] = row.names();
        found.add(query, scheduler, (row.scope() == Scope::Job).then_some(tenant));
    });
    let mut last = None::<Vec<u8>>;
    loop {
        let state = context.state.read();
        let levels = state.pending.waiting_after(last.as_deref()).take(LEVELS_AT_A_TIME);
        let levels = levels.inspect(|it| found.add(query, it.names()[0], Some(it.names()[1])));
        let Some(key) = levels.last().map(|level| level.key.to_vec()) else { break };
        last = Some(key);
    }
    found.add_history(context, query, context.window(query)?)?;
    if !(found.has_scheduler && found.has_tenant) {
        found.add_history(context, query, Window::ALL)?;
    }
    Ok(found)
}

impl Directory {
    fn add(&mut self, query: &Query, scheduler: &str, tenant: Option<&str>) {
        self.schedulers.add(scheduler);
        self.has_tenant |= query.tenant.as_deref() == tenant;
        if query.matches_scheduler(scheduler) {
            self.has_scheduler = true;
            tenant.into_iter().for_each(|tenant| self.tenants.add(tenant));
        }
    }

    fn add_history(&mut self, context: &Context<'_>, query: &Query, window: Window) -> Result<()> {
        for (names, _) in context.history.tenant_sums(window)? {
            let [scheduler, tenant] = names.map(|name| context.history.name(name));
            self.add(query, &scheduler?, Some(&tenant?));
        }
        Ok(())
    }
}
