//! Who preempts whom, by tenant.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::Filter;
use super::groups::{Groups, join, split};
use super::paging::Page;
use super::rank::Top;
use super::statement::TenantRow;
use super::work::Amounts;
use super::{Context, Loss, Period, Query, Result, Statement};
use crate::history::{Dimension, NameId, Pack};

const LISTED_TENANTS: usize = 6;

/// What each tenant destroyed of each other's.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Flows {
    /// The same as the report's.
    pub period: Period,
    /// The 6 tenants that destroyed the most. A last null stands for all the rest.
    pub preemptors: Vec<Option<String>>,
    /// The 6 tenants that lost the most. A last null stands for all the rest.
    pub victims: Vec<Option<String>>,
    /// A row for each of `preemptors`, with a cell for each of `victims`.
    pub cells: Vec<Vec<Loss>>,
    /// The costliest pair of all, whether or not it has a cell of its own.
    pub costliest: Option<Flow>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Flow {
    pub preemptor: String,
    pub victim: String,
    #[serde(flatten)]
    pub loss: Loss,
}

/// `statement` is that of the same query, and picks the tenants to list.
pub(super) fn flows(
    context: &Context<'_>,
    query: &Query,
    statement: &Statement,
    resource: &str,
) -> Result<Flows> {
    let work = |work: &std::collections::BTreeMap<String, f64>| *work.get(resource).unwrap_or(&0.0);
    let preemptors = Axis::of(context, statement, |TenantRow { account, .. }| Loss {
        work: work(&account.caused),
        tasks: account.caused_tasks,
        ..Loss::default()
    })?;
    let victims = Axis::of(context, statement, |TenantRow { account, .. }| Loss {
        work: work(&account.lost),
        tasks: account.lost_tasks,
        ..Loss::default()
    })?;
    let mut cells = vec![vec![Loss::default(); victims.tenants.len()]; preemptors.tenants.len()];
    let mut costliest = Page::first(1);

    let (filter, mut amounts) = (Filter::new(context, query)?, Amounts::of(context, resource)?);
    let add = |pairs: &mut Groups<Loss>, pack: &Pack<'_>, indexes: &mut Vec<usize>| {
        filter.thin_out(pack, indexes);
        let amounts = amounts.read(pack);
        for &index in &*indexes {
            let tenants = [Dimension::PreemptorTenant, Dimension::Tenant];
            if let Some(sum) = pairs.of(join(tenants.map(|side| pack.name(side, index)))) {
                *sum += Loss::of(pack, index, amounts);
            }
        }
        Ok(())
    };
    context.grouping(context.window(query)?).sum(add, |pairs| {
        // In order, so that the same floats are always added in the same way.
        let mut pairs = Vec::from_iter(pairs.sums.iter().filter(|(_, loss)| !loss.is_nothing()));
        pairs.sort_unstable_by_key(|(key, _)| *key);
        for (key, loss) in pairs {
            let [preemptor, victim] = split(*key);
            let row = cells.get_mut(preemptors.position(preemptor));
            if let Some(cell) = row.and_then(|row| row.get_mut(victims.position(victim))) {
                *cell += *loss;
            }
            let name = |tenant| context.history.name(tenant).map(|name| name.to_string());
            let names = || Ok([name(preemptor)?, name(victim)?, String::new()]);
            costliest.offer(loss.score(), names, *loss)?;
        }
        Ok(())
    })?;
    let costliest = costliest.finish().0.pop();
    Ok(Flows {
        period: statement.period.clone(),
        preemptors: preemptors.tenants,
        victims: victims.tenants,
        cells,
        costliest: costliest.map(|([preemptor, victim, _], loss)| Flow { preemptor, victim, loss }),
    })
}

struct Axis {
    tenants: Vec<Option<String>>,
    positions: HashMap<NameId, usize>,
}

impl Axis {
    fn of(
        context: &Context<'_>,
        statement: &Statement,
        loss: impl Fn(&TenantRow) -> Loss,
    ) -> Result<Axis> {
        let mut leaders = Top::new(LISTED_TENANTS);
        for row in statement.rows.iter().filter(|row| !loss(row).is_nothing()) {
            leaders.offer(loss(row), [&row.tenant], || ());
        }
        let has_rest = leaders.offered > LISTED_TENANTS as u64;
        let mut axis = Axis { tenants: Vec::new(), positions: HashMap::default() };
        for (_, [tenant], ()) in leaders.ranked() {
            axis.positions.insert(context.number_of(&tenant)?, axis.tenants.len());
            axis.tenants.push(Some(tenant));
        }
        axis.tenants.extend(has_rest.then_some(None));
        Ok(axis)
    }

    fn position(&self, tenant: NameId) -> usize {
        self.positions.get(&tenant).copied().unwrap_or(LISTED_TENANTS)
    }
}
