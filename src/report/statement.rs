//! What each tenant lost, caused and ended, and what that cost.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::csv::{Csv, hours_column};
use super::work::{in_hours, order};
use super::{Context, Period, Query, Result};
use crate::config::Prices;
use crate::history::{NameId, TenantSums};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    pub period: Period,
    /// Of the costs. It is there only if there are prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// If there are prices: the resources that were lost and have none, and so add no cost.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unpriced: BTreeSet<String>,
    /// If not, `ended` holds only the victims' work, and lost work's share of it means nothing.
    pub has_finished_tasks: bool,
    /// One for each tenant, by name. Tenants of one name on several schedulers are one.
    pub rows: Vec<TenantRow>,
    pub total: Account,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TenantRow {
    /// `(unknown)` stands for unnamed preemptors.
    pub tenant: String,
    #[serde(flatten)]
    pub account: Account,
}

/// Work is in resource-seconds by resource. A resource with none is left out.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub lost_tasks: u64,
    /// Tasks that were preempted to make room for it.
    pub caused_tasks: u64,
    /// Those of its lost tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
    pub lost: BTreeMap<String, f64>,
    pub caused: BTreeMap<String, f64>,
    /// The work of its tasks that finished or were preempted. Finished ones count from the start of
    /// their quarter hour.
    pub ended: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_cost: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_cost: Option<f64>,
}

pub fn statement(context: &Context<'_>, query: &Query) -> Result<Statement> {
    of_sums(context, query, &context.history.tenant_sums(context.window(query)?)?)
}

/// `sums` are those of every scheduler's tenants in the query's window.
pub(super) fn of_sums(
    context: &Context<'_>,
    query: &Query,
    sums: &[([NameId; 2], TenantSums)],
) -> Result<Statement> {
    let (history, prices) = (context.history, &context.settings.prices);
    let scheduler = context.number_if_given(&query.scheduler)?;
    let tenant = context.number_if_given(&query.tenant)?;
    let mut tenants = BTreeMap::<String, TenantSums>::new();
    for &([of_scheduler, of_tenant], ref sums) in sums {
        if scheduler.is_none_or(|it| it == of_scheduler) && tenant.is_none_or(|it| it == of_tenant)
        {
            tenants.entry(history.name(of_tenant)?.to_string()).or_default().add(sums);
        }
    }

    let (mut rows, mut total) = (Vec::new(), TenantSums::default());
    for (tenant, sums) in tenants {
        total.add(&sums);
        rows.push(TenantRow { tenant, account: Account::of(context, &sums)? });
    }
    let has_finished_tasks = total.work.iter().any(|(_, sums)| sums.finished > 0.0);
    let total = Account::of(context, &total)?;
    let has_prices = !prices.hourly.is_empty();
    let destroyed = total.lost.keys().chain(total.caused.keys());
    let unpriced = destroyed.filter(|it| has_prices && !prices.hourly.contains_key(*it));
    Ok(Statement {
        period: Period::of(context, query)?,
        currency: has_prices.then(|| prices.currency.clone()),
        unpriced: unpriced.cloned().collect(),
        has_finished_tasks,
        rows,
        total,
    })
}

impl Account {
    fn of(context: &Context<'_>, sums: &TenantSums) -> Result<Account> {
        let TenantSums { lost_tasks, caused_tasks, uncosted_tasks, .. } = *sums;
        let mut account =
            Account { lost_tasks, caused_tasks, uncosted_tasks, ..Account::default() };
        for (resource, sums) in &sums.work {
            let resource = context.history.name(*resource)?;
            let amounts = [sums.lost, sums.caused, sums.ended()];
            for (work, amount) in account.work_mut().into_iter().zip(amounts) {
                work.extend((amount > 0.0).then(|| (resource.to_string(), amount)));
            }
        }
        let prices = &context.settings.prices;
        (account.lost_cost, account.caused_cost) =
            (cost(&account.lost, prices), cost(&account.caused, prices));
        Ok(account)
    }

    fn work(&self) -> [&BTreeMap<String, f64>; 3] {
        [&self.lost, &self.caused, &self.ended]
    }

    fn work_mut(&mut self) -> [&mut BTreeMap<String, f64>; 3] {
        [&mut self.lost, &mut self.caused, &mut self.ended]
    }

    fn add(&mut self, more: &Account) {
        self.lost_tasks = self.lost_tasks.saturating_add(more.lost_tasks);
        self.caused_tasks = self.caused_tasks.saturating_add(more.caused_tasks);
        self.uncosted_tasks = self.uncosted_tasks.saturating_add(more.uncosted_tasks);
        for (work, more) in self.work_mut().into_iter().zip(more.work()) {
            for (resource, amount) in more {
                *work.entry(resource.clone()).or_default() += amount;
            }
        }
        let sum = |a: Option<f64>, b| a.into_iter().chain(b).reduce(|a, b| a + b);
        self.lost_cost = sum(self.lost_cost, more.lost_cost);
        self.caused_cost = sum(self.caused_cost, more.caused_cost);
    }
}

/// `None` if there are no prices.
pub fn cost(work: &BTreeMap<String, f64>, prices: &Prices) -> Option<f64> {
    let cost_of = |(resource, price): (&String, &f64)| {
        price * in_hours(resource, work.get(resource).copied().unwrap_or(0.0))
    };
    prices.hourly.iter().map(cost_of).reduce(|sum, cost| sum + cost)
}

impl Statement {
    /// Adds the statement of another exporter, for the same window.
    pub fn add(&mut self, other: Statement) -> Result<(), String> {
        if self.currency != other.currency {
            return Err("their [prices] are not in one currency, or only some have any".into());
        }
        if self.period.tz != other.period.tz {
            let [one, another] = [&self.period.tz, &other.period.tz];
            return Err(format!("one is in the zone {one} and another in {another}; give a zone"));
        }
        self.period.add(other.period);
        self.unpriced.extend(other.unpriced);
        self.has_finished_tasks |= other.has_finished_tasks;
        self.total.add(&other.total);
        let mut tenants = BTreeMap::<String, Account>::new();
        for row in self.rows.drain(..).chain(other.rows) {
            tenants.entry(row.tenant).or_default().add(&row.account);
        }
        self.rows
            .extend(tenants.into_iter().map(|(tenant, account)| TenantRow { tenant, account }));
        Ok(())
    }

    /// CPUs and GPUs always have columns, so that a sheet keeps its shape in a quiet month.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let used = self.total.work().into_iter().flat_map(BTreeMap::keys).map(String::as_str);
        let resources: BTreeSet<_> = used.chain(["cpu", "gpu"]).map(order).collect();
        let mut header =
            Vec::from(["tenant", "lost_tasks", "caused_tasks", "uncosted_tasks"].map(String::from));
        for (_, resource) in &resources {
            header.extend(["lost", "caused", "ended"].map(|what| hours_column(what, resource)));
        }
        if self.currency.is_some() {
            header.extend(["lost_cost", "caused_cost", "currency"].map(String::from));
        }

        let mut csv = Csv::new(out, header)?;
        for TenantRow { tenant, account } in &self.rows {
            csv.text(tenant)?;
            for tasks in [account.lost_tasks, account.caused_tasks, account.uncosted_tasks] {
                csv.value(tasks)?;
            }
            for (_, resource) in &resources {
                for work in account.work() {
                    csv.hours(resource, work.get(*resource).copied().unwrap_or(0.0))?;
                }
            }
            if let Some(currency) = &self.currency {
                csv.optional(account.lost_cost)?;
                csv.optional(account.caused_cost)?;
                csv.text(currency)?;
            }
            csv.end_line()?;
        }
        csv.finish()
    }
}
