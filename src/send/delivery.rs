//! Posts batches in order, and works out what became of each event.

use std::io;
use std::process::ExitCode;

use anyhow::ensure;
use tokio_util::sync::CancellationToken;

use super::ids::has_id;
use super::outbox::{Entry, Outbox};
use super::poster::{Answer, Key, Poster};
use super::summary::{Stop, Summary};
use super::window::Place;
use crate::event::{self, Rejection};
use crate::http::Reply;

/// What became of some entries.
#[derive(PartialEq)]
enum Outcome {
    /// Each was counted or refused.
    Settled,
    /// They were refused as a whole, and may fare better in halves.
    NeedsHalving,
}

pub(super) struct Delivery {
    poster: Poster,
    summary: Summary,
    /// All before this place has been counted or refused.
    settled_until: Place,
    /// The end of what was last posted.
    posted_until: Place,
}

impl Delivery {
    pub fn new(poster: Poster, summary: Summary) -> Delivery {
        Delivery { poster, summary, settled_until: Place::START, posted_until: Place::START }
    }

    /// Cancelling it ends the retries.
    pub fn stopping(&self) -> CancellationToken {
        self.poster.client.stopping.clone()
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
                return end;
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
        let judged = [reply.accepted, reply.duplicates, reply.rejected];
        ensure!(
            judged.into_iter().try_fold(0, u64::checked_add) == Some(events.len() as u64),
            "the reply does not account for the {} events that were posted; check --url",
            events.len()
        );
        self.settle(entries, &events, reply);
        self.settled_until = last.next;
        Ok(Outcome::Settled)
    }

    /// The exporter remembers only so many ids, and a long file has more. So a batch that has ids
    /// gets a key made from its content, by which the exporter knows all of it when it comes again.
    async fn post(&mut self, events: &[&[u8]]) -> anyhow::Result<Answer> {
        if !events.iter().any(|json| has_id(json)) {
            return self.post_once(events, Key::Unique).await;
        }
        let mut answer = self.post_once(events, Key::Content).await?;
        if let Answer::Judged(reply @ Reply { accepted: 0, .. }) = &mut answer
            && !self.poster.lost_an_answer()
        {
            // An earlier run posted this batch, but events with no id count in every run.
            let rest: Vec<_> = events.iter().copied().filter(|json| !has_id(json)).collect();
            if let Answer::Judged(again) = self.post_once(&rest, Key::Unique).await? {
                reply.accepted = again.accepted;
                reply.duplicates = reply.duplicates.saturating_sub(again.accepted);
            }
        }
        Ok(answer)
    }

    async fn post_once(&mut self, events: &[&[u8]], key: Key) -> anyhow::Result<Answer> {
        if events.is_empty() {
            return Ok(Answer::Judged(Reply::default()));
        }
        self.poster.post(body(events).into(), key, |warning| self.summary.warn(warning)).await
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
        match failure {
            // Nothing was read, so there is nothing to sum up.
            Some(cause) if self.posted_until == Place::START && is_wrong_form(&cause) => Err(cause),
            failure => Ok(self.summary.finish(failure.map(|cause| Stop {
                cause,
                settled_until: self.settled_until,
                in_doubt_until: self.poster.is_in_doubt().then_some(self.posted_until),
            }))),
        }
    }
}

/// An array, so that each element is one event to the exporter, even if it is an array itself.
fn body(events: &[&[u8]]) -> Vec<u8> {
    [b"[", &events.join(&b',')[..], b"]"].concat()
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
