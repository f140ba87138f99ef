//! Checks an event field by field while copying it into a batch.

use std::borrow::Cow;
use std::collections::HashSet;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Batch, Fingerprint, OfferEvaluation, PackedEvent, Payload, Span, Victim};
use crate::event::check::{self, Checked};
use crate::event::fault::Fault;
use crate::event::{self, Event, Field, Resources, RewrittenField, Text, TotalsDelta, Type};
use crate::key;
use crate::time::Time;

impl Batch {
    #[inline(always)]
    pub(super) fn pack(&mut self, event: &Event<'_>) -> Checked<()> {
        // Each of the commonest types gets a copy of the code, with no steps for the others.
        match check::required(Field::Type, event.r#type)? {
            Type::Veto => self.pack_as(Type::Veto, event),
            Type::OfferEvaluation => self.pack_as(Type::OfferEvaluation, event),
            Type::SlotSearch => self.pack_as(Type::SlotSearch, event),
            r#type => self.pack_as(r#type, event),
        }
    }

    #[inline(always)]
    fn pack_as(&mut self, r#type: Type, event: &Event<'_>) -> Checked<()> {
        check::complete(event, r#type)?;
        let fields = r#type.schema().fields();
        let [tenant, job] = match fields.contains(Field::Job) {
            true => self.rewritten(&event.tenant, &event.job)?,
            false => Default::default(),
        };
        let count = check::count(event.count.filter(|_| fields.contains(Field::Count)))?;
        let id = match check::name(Field::Id, &event.id)? {
            "" => None,
            id => self.fingerprint(&event.scheduler, r#type, id),
        };
        let payload = self.pack_own_fields(event, r#type, count)?;
        self.push_packed([&event.scheduler, &tenant, &job], id, event.time, count, payload)
    }

    pub(super) fn pack_totals(&mut self, delta: &TotalsDelta<'_>) -> Checked<()> {
        let [tenant, job] =
            self.rewritten(&delta.tenant, check::required_name(Field::Job, &delta.job)?)?;
        let unsaved_share = (delta.mean_runtime.filter(|runtime| *runtime > 0.0))
            .map_or(1.0, |runtime| self.rules.unsaved_seconds(&tenant, &job, runtime) / runtime);
        let lost = delta.lost.iter().map(|(name, work)| (name.clone(), work * unsaved_share));
        let payload = Payload::TotalsDelta {
            victims: delta.victims,
            lost: self.pack_resources(&lost.collect(), 1.0)?,
            ended: self.pack_resources(&delta.ended, 1.0)?,
        };
        self.push_packed([&delta.scheduler, &tenant, &job], None, delta.time, 1.0, payload)
    }

    #[inline(always)]
    fn rewritten<'a>(&self, tenant: &'a str, job: &'a str) -> Checked<[Text<'a>; 2]> {
        Ok([
            self.rules.rewrite(RewrittenField::Tenant, check::name(Field::Tenant, tenant)?),
            self.rules.rewrite(RewrittenField::Job, check::name(Field::Job, job)?),
        ])
    }

    #[inline(always)]
    fn push_packed(
        &mut self,
        [scheduler, tenant, job]: [&str; 3],
        id: Option<Fingerprint>,
        time: Option<Time>,
        count: f64,
        payload: Payload,
    ) -> Checked<()> {
        let scheduler_length = check::name(Field::Scheduler, scheduler)?.len() as u16;
        let (names, tenant_length) = (self.key([scheduler, tenant, job]), tenant.len() as u16);
        let time = known(time);
        self.events.push(PackedEvent {
            id,
            time,
            names,
            scheduler_length,
            tenant_length,
            count,
            payload,
        });
        Ok(())
    }

    #[inline(always)]
    fn pack_own_fields(&mut self, event: &Event<'_>, r#type: Type, count: f64) -> Checked<Payload> {
        self.may_have_levels |= r#type == Type::Pending;
        let outcome = || check::outcome(event.outcome, r#type);
        let duration = || check::seconds(Field::DurationSeconds, event.duration_seconds);
        Ok(match r#type {
            Type::Preemption => Payload::Preemption {
                victims: self.pack_victims(&event.victims, count)?,
                tier: self.key([check::name(Field::Tier, &event.tier)?]),
                cause: match check::name(Field::Cause, &event.cause)? {
                    "" => self.key([event::cause::PRIORITY]),
                    cause => self.key([&lower_case(cause)]),
                },
                content_hash: event.content_hash(),
            },
            Type::SlotSearch => Payload::SlotSearch {
                outcome: outcome()?,
                tier: self.key([check::name(Field::Tier, &event.tier)?]),
                duration: duration()?,
            },
            Type::SlotValidation => Payload::SlotValidation { outcome: outcome()? },
            Type::Veto => Payload::Veto {
                phase: event.phase,
                vetoes: match event.packed_vetoes {
                    Some(packed) => packed,
                    None => self.pack_vetoes(&event.vetoes)?,
                },
            },
            Type::OfferEvaluation => Payload::OfferEvaluation(OfferEvaluation {
                outcome: outcome()?,
                phase: event.phase,
                offers: check::whole_amount(Field::OffersEvaluated, event.offers_evaluated, count)?,
                duration: duration()?,
                wait: check::seconds(Field::WaitSeconds, event.wait_seconds)?,
            }),
            Type::TaskFinished => {
                let runtime = check::seconds(Field::RuntimeSeconds, event.runtime_seconds)?;
                let runtime = runtime.unwrap_or_default();
                let resources = event.resources.as_ref();
                let resources = resources.map(|it| self.pack_resources(it, runtime * count));
                Payload::TaskFinished {
                    resources: resources.transpose()?.unwrap_or_default(),
                    runtime,
                    content_hash: event.content_hash(),
                }
            }
            Type::Pending => Payload::Pending {
                tasks: check::tasks(event.tasks)?,
                since: known(event.since),
                reason: self.key([&lower_case(check::name(Field::Reason, &event.reason)?)]),
                origin: xxh3_64(&key::join([&*event.scheduler, &event.tenant, &event.job])),
            },
            Type::Sort => Payload::Sort {
                sorter: self.key([check::name(Field::Sorter, &event.sorter)?]),
                dirty: event.dirty.unwrap_or(true),
                duration: duration()?.unwrap_or_default(),
            },
            Type::AllocationRun => {
                Payload::AllocationRun { duration: duration()?.unwrap_or_default() }
            }
        })
    }

    fn pack_victims(&mut self, victims: &[event::Victim<'_>], count: f64) -> Checked<Span> {
        let start = self.victims.len();
        for (position, victim) in victims.iter().enumerate() {
            let packed = self.pack_victim(victim, count);
            self.victims.push(packed.map_err(|fault| fault.in_item(Field::Victims, position))?);
        }
        Ok(Span::new(start, self.victims.len()))
    }

    fn pack_victim(&mut self, victim: &event::Victim<'_>, count: f64) -> Checked<Victim> {
        let [tenant, job] =
            self.rewritten(&victim.tenant, check::required_name(Field::Job, &victim.job)?)?;
        let runtime = check::seconds(Field::RuntimeSeconds, victim.runtime_seconds)?;
        let lost = check::seconds(Field::LostSeconds, victim.lost_seconds)?;
        check::lost_within_runtime(lost, runtime)?;
        let longest = runtime.or(lost).unwrap_or(0.0);
        Ok(Victim {
            tenant: self.key([&tenant]),
            job: self.key([&job]),
            tier: self.key([check::name(Field::Tier, &victim.tier)?]),
            task: self.key([check::name(Field::Task, &victim.task)?]),
            node: self.key([check::name(Field::Node, &victim.node)?]),
            resources: self.pack_resources(&victim.resources, longest * count)?,
            runtime,
            lost: lost.or_else(|| Some(self.rules.unsaved_seconds(&tenant, &job, runtime?))),
        })
    }

    fn pack_resources(&mut self, resources: &Resources<'_>, scale: f64) -> Checked<Span> {
        check::resource_count(resources.len())?;
        let start = self.amounts.len();
        for (name, amount) in resources {
            check::resource(name, *amount, scale)?;
            let name = self.key([name]);
            self.amounts.push((name, *amount));
        }
        let (text, mut repeated) = (&self.text, None);
        let name = |(name, _): &(Span, f64)| &text[name.range()];
        for_each_repeat(&mut self.amounts[start..], name, |amount| repeated = Some(name(amount)));
        match repeated {
            Some(name) => Err(Fault::repeated(Field::Resources).in_resource(key::text(name))),
            None => Ok(Span::new(start, self.amounts.len())),
        }
    }

    #[inline(always)]
    fn key<const N: usize>(&mut self, names: [&str; N]) -> Span {
        let start = self.text.len();
        key::push(&mut self.text, names);
        Span::new(start, self.text.len())
    }

    /// Stores hold these, so the recipe is part of the stored format.
    #[inline(never)]
    fn fingerprint(&mut self, scheduler: &str, r#type: Type, id: &str) -> Option<Fingerprint> {
        self.may_have_ids = true;
        let scratch = self.key([scheduler, r#type.name(), id]);
        let hash = xxh3_128(self.text(scratch)).to_le_bytes();
        self.text.truncate(scratch.range().start);
        hash.first_chunk().copied()
    }
}

/// Many programs write 0 for a time that they do not know. No event happened in 1970.
#[inline]
fn known(time: Option<Time>) -> Option<Time> {
    time.filter(|time| time.0 > 0)
}

pub(super) fn lower_case(text: &str) -> Cow<'_, str> {
    let may_change = text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii());
    if may_change { Cow::Owned(text.to_lowercase()) } else { Cow::Borrowed(text) }
}

/// Visits each item whose name an earlier item has too, in linear time however long the list.
#[inline]
pub(super) fn for_each_repeat<'a, T>(
    items: &mut [T],
    name: impl Fn(&T) -> &'a [u8],
    mut visit: impl FnMut(&mut T),
) {
    if items.len() > 8 {
        let mut seen = HashSet::new();
        return items.iter_mut().filter(|item| !seen.insert(name(item))).for_each(visit);
    }
    for position in 1..items.len() {
        if items[..position].iter().any(|earlier| name(earlier) == name(&items[position])) {
            visit(&mut items[position]);
        }
    }
}
