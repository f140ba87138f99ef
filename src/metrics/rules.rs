//! The counting rules: what each event adds, and to which series.

use super::Family::*;
use super::label::EnumLabel;
use super::tally::{Locked, RowRef, Tally};
use super::{AttemptOutcome, Family, Scope, UNKNOWN};
use crate::event::batch::{Batch, Names, OfferEvaluation, PackedEvent, Payload, Span, Victim};
use crate::event::{Outcome, Phase, cause};
use crate::key;

/// In a family with no free-text label after its row's.
const NO_TEXT: &[u8] = b"";

impl<L: Locked> Tally<L> {
    /// `job` is the row of the job that the event names.
    #[inline(always)]
    pub fn count(&mut self, batch: &Batch, event: &PackedEvent, job: &mut RowRef<'_>) {
        let (names, count) = (|| batch.names(event), event.count);
        match event.payload {
            Payload::Preemption { victims, tier, cause, .. } => {
                let (unknown_key, tier_and_cause) =
                    (&mut Vec::new(), [tier, cause].map(|name| batch.text(name)));
                let mut preemptor = self.preemptor(names(), *job, unknown_key, tier_and_cause);
                self.decision(&mut preemptor, count);
                for victim in batch.victims(victims) {
                    self.victim(&mut preemptor, batch, victim, count);
                    self.end_step();
                }
            }
            Payload::SlotSearch { outcome, tier, duration } => {
                self.add(job, SlotSearches.with([outcome.into()], batch.text(tier)), count);
                self.operation(names(), EnumLabel::SlotSearch, duration, count);
            }
            Payload::SlotValidation { outcome } => {
                self.add(job, SlotValidations.with([outcome.into()], NO_TEXT), count);
            }
            Payload::Veto { phase, vetoes } => {
                self.vetoed_offer(job, phase.into(), batch, vetoes, count);
                if phase == Phase::Scheduling {
                    self.note_attempt(job, AttemptOutcome::Refused);
                }
            }
            Payload::OfferEvaluation(ref attempt) => self.attempt(job, names(), attempt, count),
            Payload::TaskFinished { resources, runtime, .. } => {
                self.add_work(job, EndedResourceSeconds, scaled(batch, resources, runtime * count));
            }
            Payload::Pending { .. } => {}
            Payload::Sort { sorter, dirty, duration } => {
                let scheduler = &mut self.frequent_row(Scope::Scheduler, names().scheduler);
                self.observe(
                    scheduler,
                    SortDuration.with([dirty.into()], batch.text(sorter)),
                    duration,
                    count,
                );
            }
            Payload::AllocationRun { duration } => {
                self.operation(names(), EnumLabel::AllocationRun, Some(duration), count);
            }
            Payload::TotalsDelta { victims, lost, ended } => {
                if victims > 0 || batch.amounts(lost).len() > 0 {
                    let nobody = Names { tenant: b"", job: b"", ..names() };
                    let (unknown_key, cause) = (&mut Vec::new(), cause::PRIORITY.as_bytes());
                    let mut preemptor = self.preemptor(nobody, *job, unknown_key, [b"", cause]);
                    self.decision(&mut preemptor, victims.into());
                    let victim = [names().tenant, names().job, b""];
                    self.loss(&mut preemptor, victim, victims.into(), batch.amounts(lost));
                }
                self.add_work(job, EndedResourceSeconds, batch.amounts(ended));
            }
        }
    }

    #[inline]
    fn vetoed_offer(
        &mut self,
        job: &mut RowRef<'_>,
        phase: EnumLabel,
        batch: &Batch,
        vetoes: Span,
        count: f64,
    ) {
        let vetoes = batch.vetoes(vetoes);
        let group = match (vetoes.any_static, vetoes.any_dynamic) {
            (_, false) => EnumLabel::Static,
            (false, true) => EnumLabel::Dynamic,
            (true, true) => EnumLabel::Mixed,
        };
        // Reports need this series most, so it is the first to take what room is left.
        self.add(job, VetoedOffers.with([phase, group], NO_TEXT), count);
        for veto in vetoes {
            if veto.first_of_kind {
                self.add(job, Vetoes.with([phase], veto.kind), count);
            }
            self.add(job, VetoReasons.with([phase], veto.kind_and_reason), count);
            self.end_step();
        }
    }

    #[inline]
    fn attempt(
        &mut self,
        job: &mut RowRef<'_>,
        names: Names<'_>,
        attempt: &OfferEvaluation,
        count: f64,
    ) {
        let (phase, outcome) = (attempt.phase.into(), attempt.outcome.into());
        self.add(job, PlacementAttempts.with([phase, outcome], NO_TEXT), count);
        if let Some(offers) = attempt.offers {
            self.add(job, OffersEvaluated.with([phase], NO_TEXT), offers * count);
            let scheduler = &mut self.frequent_row(Scope::Scheduler, names.scheduler);
            self.observe(
                scheduler,
                OffersPerAttempt.with([phase, outcome], NO_TEXT),
                offers,
                count,
            );
        }
        // Trials made while planning a preemption would inflate the scheduling figures.
        if attempt.phase == Phase::Scheduling {
            self.note_attempt(job, attempt.outcome.into());
            self.operation(names, EnumLabel::OfferEvaluation, attempt.duration, count);
            if let (Outcome::Assigned, Some(wait)) = (attempt.outcome, attempt.wait) {
                let tenant = &mut self.frequent_row(Scope::Tenant, names.tenant_key);
                self.observe(tenant, PlacementWait.with([], NO_TEXT), wait, count);
            }
        }
    }

    #[inline]
    fn operation(
        &mut self,
        names: Names<'_>,
        operation: EnumLabel,
        duration: Option<f64>,
        count: f64,
    ) {
        if let Some(duration) = duration {
            let scheduler = &mut self.frequent_row(Scope::Scheduler, names.scheduler);
            self.observe(scheduler, OperationDuration.with([operation], NO_TEXT), duration, count);
        }
    }

    /// `row` is that of `names`. If they have no job, the key of another is made in `unknown_key`.
    fn preemptor<'a>(
        &self,
        names: Names<'a>,
        mut row: RowRef<'a>,
        unknown_key: &'a mut Vec<u8>,
        [tier, cause]: [&'a [u8]; 2],
    ) -> Preemptor<'a> {
        let Names { scheduler, mut tenant, .. } = names;
        if names.job.is_empty() {
            key::push(unknown_key, [scheduler, tenant, UNKNOWN.as_bytes()]);
            row = self.row(Scope::Job, unknown_key);
            if tenant.is_empty() {
                tenant = UNKNOWN.as_bytes();
            }
        }
        let scratch = Vec::with_capacity(256);
        Preemptor { scheduler, flow_tenant: tenant, row, tier, cause, scratch }
    }

    /// The siblings of a gang fall to the decision that took their victim, which is counted.
    fn decision(&mut self, preemptor: &mut Preemptor<'_>, count: f64) {
        if preemptor.cause != cause::GANG.as_bytes() {
            self.add(&mut preemptor.row, PreemptorDecisions.with([], NO_TEXT), count);
        }
    }

    fn victim(
        &mut self,
        preemptor: &mut Preemptor<'_>,
        batch: &Batch,
        victim: &Victim,
        count: f64,
    ) {
        let names = [victim.tenant, victim.job, victim.tier].map(|name| batch.text(name));
        let costed = victim.lost.filter(|_| batch.amounts(victim.resources).len() > 0);
        let resources = costed.map(|_| victim.resources).unwrap_or_default();
        let lost = costed.unwrap_or(0.0);
        let (mut job, tenant_key) =
            self.loss(preemptor, names, count, scaled(batch, resources, lost * count));
        let ended = scaled(batch, resources, victim.runtime.unwrap_or(lost) * count);
        self.add_work(&mut job, EndedResourceSeconds, ended);
        if costed.is_none() {
            self.add(&mut job, PreemptedUncostedTasks.with([], NO_TEXT), count);
        }
        if let Some(runtime) = victim.runtime {
            let tenant = &mut self.frequent_row(Scope::Tenant, tenant_key);
            self.observe(tenant, PreemptedRuntime.with([], NO_TEXT), runtime, count);
        }
    }

    /// Adds lost tasks and work to the victim, the preemptor, their tenants and the cause.
    /// Returns the victim's row and the key of its tenant's.
    fn loss<'k, 'w>(
        &mut self,
        preemptor: &'k mut Preemptor<'_>,
        [tenant, job, tier]: [&[u8]; 3],
        tasks: f64,
        work: impl Iterator<Item = (&'w [u8], f64)> + Clone,
    ) -> (RowRef<'k>, &'k [u8]) {
        self.loss_by_cause(preemptor, tier, tasks, work.clone());
        let Preemptor { scheduler, flow_tenant, row, scratch, .. } = preemptor;
        scratch.clear();
        key::push(scratch, [scheduler, flow_tenant, tenant]);
        let flow_length = scratch.len();
        key::push(scratch, [scheduler, tenant, job]);
        let (flow_key, victim_key) = scratch.split_at(flow_length);
        let tenant_key = &victim_key[..scheduler.len() + 1 + tenant.len()];
        let (mut victim, mut flow) =
            (self.row(Scope::Job, victim_key), self.row(Scope::Flow, flow_key));

        self.add(&mut victim, PreemptedTasks.with([], tier), tasks);
        self.add_work(&mut victim, PreemptedResourceSeconds, work.clone());
        self.add(row, PreemptorTasks.with([], NO_TEXT), tasks);
        self.add_work(row, PreemptorResourceSeconds, work.clone());
        self.add(&mut flow, FlowTasks.with([], NO_TEXT), tasks);
        self.add_work(&mut flow, FlowResourceSeconds, work);
        (victim, tenant_key)
    }

    fn loss_by_cause<'w>(
        &mut self,
        preemptor: &mut Preemptor<'_>,
        victim_tier: &[u8],
        tasks: f64,
        work: impl Iterator<Item = (&'w [u8], f64)>,
    ) {
        let Preemptor { scheduler, tier, cause, scratch: labels, .. } = preemptor;
        let scheduler = &mut self.frequent_row(Scope::Scheduler, scheduler);
        labels.clear();
        key::push(labels, [cause, tier, victim_tier]);
        self.add(scheduler, CauseTasks.with([], labels), tasks);
        labels.push(key::SEPARATOR);
        let before_resource = labels.len();
        for (resource, resource_seconds) in work {
            labels.truncate(before_resource);
            labels.extend_from_slice(resource);
            self.add(scheduler, CauseResourceSeconds.with([], labels), resource_seconds);
        }
    }

    fn add_work<'w>(
        &mut self,
        row: &mut RowRef<'_>,
        family: Family,
        work: impl Iterator<Item = (&'w [u8], f64)>,
    ) {
        for (resource, resource_seconds) in work {
            self.add(row, family.with([], resource), resource_seconds);
        }
    }
}

/// Resource-seconds by resource.
fn scaled(
    batch: &Batch,
    resources: Span,
    seconds: f64,
) -> impl Iterator<Item = (&[u8], f64)> + Clone {
    batch.amounts(resources).map(move |(resource, amount)| (resource, amount * seconds))
}

struct Preemptor<'a> {
    scheduler: &'a [u8],
    flow_tenant: &'a [u8],
    row: RowRef<'a>,
    tier: &'a [u8],
    cause: &'a [u8],
    /// Holds the keys of one victim at a time.
    scratch: Vec<u8>,
}
