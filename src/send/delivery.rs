//! Posts batches in order, and works out what became of each event.

use std::process::ExitCode;

use anyhow::ensure;

use super::client::{Answer, Client};
use super::outbox::{Entry, Outbox};
use super::summary::{Stop, Summary};
use super::window::Place;
use crate::event::{self, Rejection};
use crate::http::Reply;

/// What became of some entries.
#[derive(PartialEq)]
enum Fate {
    /// Each was counted or refused.
    Settled,
    /// They were refused as a whole, and may fare better in halves.
    NeedsHalving,
}

pub(super) struct Delivery {
    client: Client,
    summary: Summary,
    /// All before this place has been counted or refused.
    settled_until: Place,
    /// The end of what was last posted.
    posted_until: Place,
}

impl Delivery {
    pub fn new(client: Client, summary: Summary) -> Delivery {
        Delivery { client, summary, settled_until: Place::START, posted_until: Place::START }
    }

    /// Returns an error if it stopped before the end of the input.
    pub async fn drain(&mut self, outbox: &Outbox) -> anyhow::Result<()> {
        loop {
            let batch = outbox.take().await;
            let mut parts = vec![&batch.entries[..]];
            while let Some(part) = parts.pop() {
                if self.deliver(&batch.text, part).await? == Fate::NeedsHalving {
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

    async fn deliver(&mut self, text: &[u8], entries: &[Entry]) -> anyhow::Result<Fate> {
        let Some(last) = entries.last() else { return Ok(Fate::Settled) };
        let ranges = entries.iter().filter_map(|entry| entry.content.clone().ok());
        let events: Vec<&[u8]> = ranges.map(|range| &text[range]).collect();
        self.posted_until = last.next;
        let reply = match self.post(&events).await? {
            Answer::Judged(reply) => reply,
            Answer::BadBody(_) if events.len() > 1 => return Ok(Fate::NeedsHalving),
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
        Ok(Fate::Settled)
    }

    async fn post(&mut self, events: &[&[u8]]) -> anyhow::Result<Answer> {
        if events.is_empty() {
            return Ok(Answer::Judged(Reply::default()));
        }
        self.client.post(body(events).into(), |warning| self.summary.warn(warning)).await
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

    pub fn finish(self, failure: Option<anyhow::Error>) -> ExitCode {
        self.summary.finish(failure.map(|cause| Stop {
            cause,
            settled_until: self.settled_until,
            in_doubt_until: self.client.is_in_doubt.then_some(self.posted_until),
        }))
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
