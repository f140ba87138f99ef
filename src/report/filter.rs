//! A query's names as the history's numbers, to pick victims by.

use jiff::tz::TimeZone;

use super::{Context, Query, Result};
use crate::history::{Dimension, NameId, Pack, UNKNOWN};

/// Stands for a name that the history does not have, and so matches nothing.
pub(super) const NO_NAME: NameId = NameId::MAX;

impl Context<'_> {
    pub(super) fn number_of(&self, name: &str) -> Result<NameId> {
        Ok(self.history.find(name)?.unwrap_or(NO_NAME))
    }

    pub(super) fn number_if_given(&self, name: &Option<String>) -> Result<Option<NameId>> {
        name.as_deref().map(|name| self.number_of(name)).transpose()
    }
}

/// All that a query asks of a victim, but for `tenant` and `job`, whose meaning varies.
pub(super) struct Filter {
    names: Vec<(Dimension, NameId)>,
    excepted: Vec<(Dimension, NameId)>,
    hour: Option<(i8, TimeZone)>,
    runtime_below: Option<f64>,
}

impl Filter {
    pub fn new(context: &Context<'_>, query: &Query) -> Result<Filter> {
        let runtime_below = query.runtime_below.map(|limit| limit.as_secs_f64());
        let hour = query.hour.map(|hour| (hour, context.zone(query).clone()));
        let mut filter = Filter { names: Vec::new(), excepted: Vec::new(), hour, runtime_below };
        for (dimension, name) in [
            (Dimension::Scheduler, &query.scheduler),
            (Dimension::Tenant, &query.victim_tenant),
            (Dimension::Job, &query.victim_job),
            (Dimension::Tier, &query.tier),
            (Dimension::Node, &query.node),
            (Dimension::Cause, &query.cause),
            (Dimension::PreemptorTenant, &query.preemptor_tenant),
            (Dimension::PreemptorJob, &query.preemptor_job),
            (Dimension::PreemptorTier, &query.preemptor_tier),
        ] {
            filter.names.extend(context.number_if_given(name)?.map(|name| (dimension, name)));
        }
        for (dimension, names) in [
            (Dimension::Tenant, &query.except_victim_tenants),
            (Dimension::PreemptorTenant, &query.except_preemptor_tenants),
        ] {
            for name in names {
                filter.excepted.push((dimension, context.number_of(name)?));
            }
        }
        Ok(filter)
    }

    /// Of a victim whose decision [`Filter::thin_out`] has kept, so its hour is right.
    pub fn keeps(&self, name: impl Fn(Dimension) -> NameId, runtime: Option<f64>) -> bool {
        self.names.iter().all(|(dimension, wanted)| name(*dimension) == *wanted)
            && self.excepted.iter().all(|(dimension, excepted)| name(*dimension) != *excepted)
            && self.keeps_runtime(runtime)
    }

    /// A victim whose runtime is not known is not known to be below any.
    fn keeps_runtime(&self, runtime: Option<f64>) -> bool {
        self.runtime_below.is_none_or(|limit| runtime.is_some_and(|runtime| runtime < limit))
    }

    pub fn thin_out(&self, pack: &Pack<'_>, indexes: &mut Vec<usize>) {
        for &(dimension, wanted) in &self.names {
            if !pack.may_have(dimension, wanted) {
                return indexes.clear();
            }
            indexes.retain(|index| pack.name(dimension, *index) == wanted);
        }
        for &(dimension, excepted) in &self.excepted {
            indexes.retain(|index| pack.name(dimension, *index) != excepted);
        }
        if let Some((hour, zone)) = &self.hour {
            indexes.retain(|index| zone.to_datetime(pack.time(*index).timestamp()).hour() == *hour);
        }
        if self.runtime_below.is_some() {
            indexes.retain(|index| self.keeps_runtime(pack.runtime(*index)));
        }
    }
}

/// One of the two jobs of a preemption.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Victim,
    Preemptor,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Victim, Side::Preemptor];

    /// Its tenant and its job.
    #[inline]
    pub fn names(self, pack: &Pack<'_>, index: usize) -> [NameId; 2] {
        let (tenant, job) = match self {
            Side::Victim => (Dimension::Tenant, Dimension::Job),
            Side::Preemptor => (Dimension::PreemptorTenant, Dimension::PreemptorJob),
        };
        [pack.name(tenant, index), pack.name(job, index)]
    }

    pub fn other(self) -> Side {
        if self == Side::Victim { Side::Preemptor } else { Side::Victim }
    }
}

/// A query's `tenant` and `job`, which may be found on either side.
pub(super) struct Party {
    tenant: Option<NameId>,
    job: Option<NameId>,
    /// The tenant and job of an unnamed preemptor, if the query's tenant is the one that it is
    /// listed with; see [`listed_tenant`].
    unnamed: Option<[NameId; 2]>,
}

impl Party {
    pub fn new(context: &Context<'_>, query: &Query) -> Result<Party> {
        let unknown = context.number_of(UNKNOWN)?;
        Ok(Party {
            tenant: context.number_if_given(&query.tenant)?,
            job: context.number_if_given(&query.job)?,
            unnamed: (query.tenant.as_deref() == Some("")).then_some([unknown; 2]),
        })
    }

    pub fn is_anyone(&self) -> bool {
        self.tenant.is_none() && self.job.is_none()
    }

    #[inline]
    pub fn is(&self, names @ [tenant, job]: [NameId; 2]) -> bool {
        self.job.is_none_or(|wanted| wanted == job)
            && (self.tenant.is_none_or(|wanted| wanted == tenant) || self.unnamed == Some(names))
    }
}

/// Sums by tenant put an unnamed preemptor under the tenant `(unknown)`. As a job it has no
/// tenant, here as in the metrics.
pub fn listed_tenant<'n>(tenant: &'n str, job: &str) -> &'n str {
    if tenant == UNKNOWN && job == UNKNOWN { "" } else { tenant }
}

/// The reverse of [`listed_tenant`].
pub fn filed_tenant<'n>(tenant: &'n str, job: &str) -> &'n str {
    if tenant.is_empty() && job == UNKNOWN { UNKNOWN } else { tenant }
}
