//! What tenants lost, caused and ended: the figures of a statement.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Dimension, NameId, Pack};

/// A scheduler and a tenant of it.
pub(super) type TenantKey = [NameId; 2];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TenantSums {
    pub lost_tasks: u64,
    pub caused_tasks: u64,
    pub uncosted_tasks: u64,
    /// In the order of the resources' numbers.
    pub work: Vec<(NameId, ResourceSums)>,
}

/// Resource-seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ResourceSums {
    pub lost: f64,
    pub caused: f64,
    /// The whole runtime of its victims, whether it was lost or not.
    pub preempted: f64,
    pub finished: f64,
}

impl ResourceSums {
    pub fn ended(&self) -> f64 {
        self.preempted + self.finished
    }
}

impl TenantSums {
    pub(super) fn of(&mut self, resource: NameId) -> &mut ResourceSums {
        let found = self.work.binary_search_by_key(&resource, |(known, _)| *known);
        let position = found.unwrap_or_else(|position| {
            self.work.insert(position, (resource, ResourceSums::default()));
            position
        });
        &mut self.work[position].1
    }

    pub fn add(&mut self, more: &TenantSums) {
        self.lost_tasks = self.lost_tasks.saturating_add(more.lost_tasks);
        self.caused_tasks = self.caused_tasks.saturating_add(more.caused_tasks);
        self.uncosted_tasks = self.uncosted_tasks.saturating_add(more.uncosted_tasks);
        for (resource, more) in &more.work {
            let sums = self.of(*resource);
            sums.lost += more.lost;
            sums.caused += more.caused;
            sums.preempted += more.preempted;
            sums.finished += more.finished;
        }
    }
}

/// The sums of several tenants.
#[derive(Default)]
pub(super) struct Ledger {
    positions: HashMap<TenantKey, usize>,
    pub tenants: Vec<(TenantKey, TenantSums)>,
}

impl Ledger {
    fn position(&mut self, tenant: TenantKey) -> usize {
        *self.positions.entry(tenant).or_insert_with(|| {
            self.tenants.push((tenant, TenantSums::default()));
            self.tenants.len() - 1
        })
    }

    pub fn of(&mut self, tenant: TenantKey) -> &mut TenantSums {
        let position = self.position(tenant);
        &mut self.tenants[position].1
    }

    pub fn add_victims(&mut self, pack: &Pack<'_>, indexes: impl Iterator<Item = usize>) {
        let mut sides = vec![None; pack.victims()];
        for index in indexes {
            let scheduler = pack.name(Dimension::Scheduler, index);
            let [victim, preemptor] = [Dimension::Tenant, Dimension::PreemptorTenant]
                .map(|side| self.position([scheduler, pack.name(side, index)]));
            let sums = &mut self.tenants[victim].1;
            sums.lost_tasks = sums.lost_tasks.saturating_add(pack.tasks(index));
            sums.uncosted_tasks = sums.uncosted_tasks.saturating_add(pack.uncosted_tasks(index));
            let sums = &mut self.tenants[preemptor].1;
            sums.caused_tasks = sums.caused_tasks.saturating_add(pack.tasks(index));
            sides[index] =
                Some((victim, preemptor, pack.lost_factor(index), pack.ended_factor(index)));
        }
        for held in pack.resources() {
            for (index, amount) in held.iter() {
                if let Some(&Some((victim, preemptor, lost, ended))) = sides.get(index) {
                    let sums = self.tenants[victim].1.of(held.resource);
                    sums.lost += amount * lost;
                    sums.preempted += amount * ended;
                    self.tenants[preemptor].1.of(held.resource).caused += amount * lost;
                }
            }
        }
    }
}
