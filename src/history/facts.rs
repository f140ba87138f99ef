//! What a commit hands to the history.
//!
//! The journal holds facts until they are filed, so their encoding is a stored format: a version
//! byte, and then each [`Fact`] in postcard. Add variants at the end, and change nothing else
//! without a new version.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Error, Gap, Result, UNKNOWN, Window};
use crate::event::batch::{Batch, PackedEvent, Payload, Span};
use crate::event::cause;
use crate::record::append;
use crate::time::Time;

const VERSION: u8 = 1;

/// A name. It was checked to be UTF-8 when it came, and to check it twice more would be slow.
pub(super) type RawName<'a> = &'a Bytes;

pub(super) fn raw(name: &(impl AsRef<[u8]> + ?Sized)) -> RawName<'_> {
    Bytes::new(name.as_ref())
}

#[derive(Deserialize)]
pub(super) struct Fact<'a> {
    pub time: Time,
    pub received: Time,
    #[serde(borrow)]
    pub body: Body<'a>,
    pub identity: Option<Identity>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body<'a> {
    Work {
        #[serde(borrow)]
        scheduler: RawName<'a>,
        lost: Option<Decision<'a>>,
        finished: Option<Finished<'a>>,
    },
    Gap(Gap),
    /// The time that the opening balances among these facts stand for.
    Opening(Window),
}

/// What tells an event that has a time of its own from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    pub second: u64,
    /// Hashes of its id and of all else that it says, each with its exact time.
    pub id: Option<i64>,
    pub content: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Decision<'a> {
    pub kind: Kind,
    /// These three are the preemptor's.
    #[serde(borrow)]
    pub tenant: RawName<'a>,
    pub job: RawName<'a>,
    pub tier: RawName<'a>,
    pub cause: RawName<'a>,
    /// The tasks that each of `victims` stands for.
    pub count: u64,
    pub decisions: u64,
    pub victims: Vec<Victim<'a>>,
}

/// What a row of victims stands for. In all but a `Task`, its amounts are resource-seconds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::FromRepr,
)]
#[repr(u8)]
pub enum Kind {
    Task,
    /// Lost work that is known only as a total.
    Total,
    /// What one job had lost to another before there was a history.
    Balance,
    /// A balance that is right for each of its two jobs, which may never have met.
    UnpairedBalance,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Victim<'a> {
    #[serde(borrow)]
    pub tenant: RawName<'a>,
    pub job: RawName<'a>,
    pub tier: RawName<'a>,
    pub node: RawName<'a>,
    pub task: RawName<'a>,
    pub runtime: Option<f64>,
    pub lost: Option<f64>,
    pub is_uncosted: bool,
    pub amounts: Vec<(RawName<'a>, f64)>,
}

/// Ended work that is not in any victim's runtime.
#[derive(Serialize, Deserialize)]
pub(super) struct Finished<'a> {
    #[serde(borrow)]
    pub tenant: RawName<'a>,
    /// Resource-seconds.
    pub work: Vec<(RawName<'a>, f64)>,
}

impl<'a> Decision<'a> {
    /// `count` decisions of the default cause, with no victims yet.
    pub fn new(kind: Kind, [tenant, job]: [RawName<'a>; 2], count: u64) -> Decision<'a> {
        let [tenant, job] = preemptor(tenant, job);
        let (tier, cause, victims) = (raw(""), raw(cause::PRIORITY), Vec::new());
        Decision { kind, tenant, job, tier, cause, count, decisions: count, victims }
    }
}

/// An unnamed preemptor is a job, and if need be a tenant, so that both sides add up to the same.
pub(super) fn preemptor<'a>(tenant: RawName<'a>, job: RawName<'a>) -> [RawName<'a>; 2] {
    let unknown = raw(UNKNOWN);
    match (tenant.is_empty(), job.is_empty() || job == unknown) {
        (true, true) => [unknown, unknown],
        (false, true) => [tenant, unknown],
        _ => [tenant, job],
    }
}

/// Facts being encoded.
pub struct Facts {
    bytes: Vec<u8>,
    count: u32,
    received: Time,
}

impl Facts {
    pub fn new(received: Time) -> Facts {
        Facts { bytes: Vec::new(), count: 0, received }
    }

    /// Adds an event under `time`, and returns its position among the facts. Most types of event
    /// have no place in the history.
    #[inline]
    pub fn push(&mut self, batch: &Batch, event: &PackedEvent, time: Time) -> Option<u32> {
        Facts::has_place_for(event).then(|| self.push_work(batch, event, time))
    }

    #[inline]
    pub fn has_place_for(event: &PackedEvent) -> bool {
        use Payload::{Preemption, TaskFinished, TotalsDelta};
        matches!(event.payload, Preemption { .. } | TaskFinished { .. } | TotalsDelta { .. })
    }

    fn push_work(&mut self, batch: &Batch, event: &PackedEvent, time: Time) -> u32 {
        // A change of a total has no content hash, since two equal ones are two changes.
        let identity = event.time.zip(event.content_hash()).map(|(time, content)| Identity {
            second: time.0 / 1000,
            id: event.id.map(|id| xxh3_64_with_seed(&id, time.0) as i64),
            content: content as i64,
        });
        self.encode([time, self.received], &work(batch, event), identity)
    }

    pub fn push_gap(&mut self, gap: &Gap) {
        self.encode([gap.to, self.received], &Body::Gap(gap.clone()), None);
    }

    pub(super) fn encode(
        &mut self,
        time_and_received: [Time; 2],
        body: &Body<'_>,
        identity: Option<Identity>,
    ) -> u32 {
        if self.bytes.is_empty() {
            self.bytes.push(VERSION);
        }
        append(&mut self.bytes, &time_and_received);
        append(&mut self.bytes, body);
        append(&mut self.bytes, &identity);
        self.count += 1;
        self.count - 1
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Empty if there are no facts.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

fn work<'a>(batch: &'a Batch, event: &PackedEvent) -> Body<'a> {
    let names = batch.names(event);
    let [scheduler, tenant, job] = [names.scheduler, names.tenant, names.job].map(raw);
    let name = |span: Span| raw(batch.text(span));
    let scaled = |amounts: Span, factor: f64| -> Vec<(RawName<'_>, f64)> {
        batch.amounts(amounts).map(|(resource, amount)| (raw(resource), amount * factor)).collect()
    };
    let (mut lost, mut finished) = (None, None);
    match event.payload {
        Payload::Preemption { victims, tier, cause, .. } => {
            let decision =
                lost.insert(Decision::new(Kind::Task, [tenant, job], event.count as u64));
            (decision.tier, decision.cause) = (name(tier), name(cause));
            if decision.cause == raw(cause::GANG) {
                decision.decisions = 0;
            }
            decision.victims.extend(batch.victims(victims).iter().map(|victim| Victim {
                tenant: name(victim.tenant),
                job: name(victim.job),
                tier: name(victim.tier),
                node: name(victim.node),
                task: name(victim.task),
                runtime: victim.runtime,
                lost: victim.lost,
                is_uncosted: victim.lost.is_none() || batch.amounts(victim.resources).len() == 0,
                amounts: scaled(victim.resources, 1.0),
            }));
        }
        Payload::TaskFinished { resources, runtime, .. } => {
            finished = Some(Finished { tenant, work: scaled(resources, runtime * event.count) });
        }
        Payload::TotalsDelta { victims, lost: amounts, ended } => {
            let amounts = scaled(amounts, 1.0);
            if victims > 0 || amounts.iter().any(|(_, work)| *work > 0.0) {
                let decision =
                    lost.insert(Decision::new(Kind::Total, [raw(""); 2], victims.into()));
                decision.victims.push(Victim { tenant, job, amounts, ..Victim::default() });
            }
            finished = Some(Finished { tenant, work: scaled(ended, 1.0) });
        }
        _ => {}
    }
    Body::Work { scheduler, lost, finished }
}

/// Hands each fact to `visit`, with its position.
pub(super) fn decode(
    bytes: &[u8],
    mut visit: impl FnMut(u32, Fact<'_>) -> Result<()>,
) -> Result<()> {
    let mut rest = match bytes {
        [] => return Ok(()),
        [VERSION, rest @ ..] => rest,
        [newer, ..] => return Err(Error::Newer((*newer).into())),
    };
    let mut position = 0;
    while !rest.is_empty() {
        let (fact, after) = postcard::take_from_bytes(rest)
            .map_err(|_| Error::Damaged("the journal holds facts that cannot be read".into()))?;
        visit(position, fact)?;
        (rest, position) = (after, position + 1);
    }
    Ok(())
}
