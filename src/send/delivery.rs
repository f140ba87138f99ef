//! Posts batches in order, and works out what became of each event.

use std::io;
use std::process::ExitCode;

use anyhow::ensure;
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::import::DryRun;
use super::outbox::{Entry, Outbox};
use super::poster::{Answer, Key, Poster};
use super::summary::{Stop, Summary};
use super::window::Place;
use crate::event::{self, RawEvent, Rejection};
use crate::http::Reply;

/// What became of some entries.
#[derive(PartialEq)]
enum Outcome {
    /// Each was counted or refused.
    Settled,
    /// They were refused as a whole, and may fare better in halves.
    NeedsHalving,
}

pub(super) enum Destination {
    Metrics(Poster),
    History(Poster),
    DryRun(DryRun),
}

impl Destination {
    fn poster(&self) -> Option<&Poster> {
        match self {
            Destination::Metrics(poster) | Destination::History(poster) => Some(poster),
            Destination::DryRun(_) => None,
        }
    }
}

pub(super) struct Delivery {
    destination: Destination,
    summary: Summary,
    /// All before this place has been counted or refused.
    settled_until: Place,
    /// The end of what was last posted.
    posted_until: Place,
}

impl Delivery {
    pub fn new(destination: Destination, summary: Summary) -> Delivery {
        Delivery { destination, summary, settled_until: Place::START, posted_until: Place::START }
    }

    /// Cancelling it ends the retries.
    pub fn stopping(&self) -> CancellationToken {
        self.destination.poster().map(|poster| poster.client.stopping.clone()).unwrap_or_default()
    }

    /// Returns an error if it stopped before the end of the input.
    pub async fn drain(&mut self, outbox: &Outbox) -> anyhow::Result<()> {
        loop {
            let batch = outbox.take().await;
            let mut parts = vec![&batch.entries[..]];
            while let Some(part) = parts.pop() {
                if self.deliver(&batch.text, part).await? == Outcome::NeedsHalving {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
            }
            self.summary.show_progress();
            if let Some(end) = batch.end {
                end?.iter().for_each(|warning| self.summary.warn(warning));
                return Ok(());
            }
        }
    }

    async fn deliver(&mut self, text: &[u8], entries: &[Entry]) -> anyhow::Result<Outcome> {
        let Some(last) = entries.last() else { return Ok(Outcome::Settled) };
        let ranges = entries.iter().filter_map(|entry| entry.content.clone().ok());
        let events: Vec<&[u8]> = ranges.map(|range| &text[range]).collect();
        self.posted_until = last.next;
        let reply = match self.post(&events).await? {
            Answer::Judged(reply) => reply,
            Answer::BadBody(_) if events.len() > 1 => return Ok(Outcome::NeedsHalving),
            Answer::BadBody(why) => {
                // The position that the exporter gives is in the request, not in the input.
                let message = why.rsplit_once(" at line ").map_or(&*why, |(what, _)| what).into();
                let errors = vec![Rejection { index: 0, message }];
                Reply { rejected: 1, errors, ..Reply::default() }
            }
        };
        let judged = [reply.accepted, reply.duplicates, reply.skipped, reply.rejected];
        ensure!(
            judged.into_iter().try_fold(0, u64::checked_add) == Some(events.len() as u64),
            "the reply does not account for the {} events that were posted; check --url",
            events.len()
        );
        self.settle(entries, &events, reply);
        self.settled_until = last.next;
        Ok(Outcome::Settled)
    }

    async fn post(&mut self, events: &[&[u8]]) -> anyhow::Result<Answer> {
        let warn = |warning: &str| self.summary.warn(warning);
        match &mut self.destination {
            _ if events.is_empty() => Ok(Answer::Judged(Reply::default())),
            Destination::Metrics(poster) => count_once(poster, events, warn).await,
            Destination::History(poster) => poster.post(body(events), Key::Unique, warn).await,
            Destination::DryRun(dry_run) => Ok(dry_run.judge(&body(events))),
        }
    }

    fn settle(&mut self, entries: &[Entry], events: &[&[u8]], mut reply: Reply) {
        let unlisted = reply.rejected.saturating_sub(reply.errors.len() as u64);
        if unlisted > 0 {
            let after = reply.errors.last().map_or(0, |error| error.index.saturating_add(1));
            let found = rejections(events, after);
            // An exporter of another version may judge otherwise, and then we would only guess.
            if found.len() as u64 == unlisted {
                reply.errors.extend(found);
            } else if let Some(last) = entries.last() {
                self.summary.refuse_unnamed(unlisted, self.settled_until, last.next);
            }
        }
        let mut errors = reply.errors.iter().peekable();
        // Broken entries were not posted, so the reply's indexes skip them.
        let mut index = 0;
        for entry in entries {
            if let Err(problem) = &entry.content {
                self.summary.refuse(entry.start, problem);
                continue;
            }
            if let Some(error) = errors.next_if(|error| error.index == index) {
                self.summary.refuse(entry.start, &error.message);
            }
            index += 1;
        }
        self.summary.add(reply);
    }

    pub fn finish(self, failure: Option<anyhow::Error>) -> anyhow::Result<ExitCode> {
        let is_wrong_form = |cause: &anyhow::Error| {
            cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::InvalidInput)
        };
        let is_in_doubt = self.destination.poster().is_some_and(Poster::is_in_doubt);
        let stop = match failure {
            // Nothing was read, so there is nothing to sum up.
            Some(cause) if self.posted_until == Place::START && is_wrong_form(&cause) => {
                return Err(cause);
            }
            failure => failure.map(|cause| Stop {
                cause,
                settled_until: self.settled_until,
                in_doubt_until: is_in_doubt.then_some(self.posted_until),
            }),
        };
        let totals = match &self.destination {
            Destination::DryRun(dry_run) => dry_run.totals(),
            _ => Vec::new(),
        };
        Ok(self.summary.finish(stop, totals))
    }
}

/// The exporter remembers only so many ids, and a long file has more. So a batch that has ids gets a
/// key made from its content, by which the exporter knows all of it when it comes again.
async fn count_once(
    poster: &mut Poster,
    events: &[&[u8]],
    warn: impl Fn(&str),
) -> anyhow::Result<Answer> {
    if !events.iter().any(|json| has_id(json)) {
        return poster.post(body(events), Key::Unique, warn).await;
    }
    let mut answer = poster.post(body(events), Key::Content, &warn).await?;
    if let Answer::Judged(reply @ Reply { accepted: 0, .. }) = &mut answer
        && !poster.lost_an_answer()
    {
        // An earlier run posted this batch, but events with no id count in every run.
        let rest: Vec<_> = events.iter().copied().filter(|json| !has_id(json)).collect();
        if !rest.is_empty()
            && let Answer::Judged(again) = poster.post(body(&rest), Key::Unique, warn).await?
        {
            reply.accepted = again.accepted;
            reply.duplicates = reply.duplicates.saturating_sub(again.accepted);
        }
    }
    Ok(answer)
}

fn has_id(json: &[u8]) -> bool {
    // The search spares most files with no ids from being parsed again.
    memchr::memmem::find(json, br#""id""#).is_some()
        && serde_json::from_slice::<RawEvent>(json).is_ok_and(|event| event.get("id").is_some())
}

/// An array, so that each element is one event to the exporter, even if it is an array itself.
fn body(events: &[&[u8]]) -> Bytes {
    [b"[", &events.join(&b',')[..], b"]"].concat().into()
}

/// A reply lists only its first errors. The exporter's own decoder finds the others here, as
/// posting the events again would count the valid ones twice.
fn rejections(events: &[&[u8]], from: u64) -> Vec<Rejection> {
    let judge = |(index, json): (u64, &&[u8])| {
        let mut batch = event::Batch::default();
        event::decode(&body(&[json]), &mut batch, &mut |_| true).ok()?;
        Some(Rejection { index, ..batch.errors.pop()? })
    };
    (0..).zip(events).filter(|(index, _)| *index >= from).filter_map(judge).collect()
}
