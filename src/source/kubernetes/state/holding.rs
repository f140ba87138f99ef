//! What a pod has held over its life: its requests through every resize, and its claimed devices.

use serde::{Deserialize, Serialize};

use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::objects::resources::{Amounts, Size, add};
use crate::time::Time;

/// An autoscaler can resize a pod without end. Past this, the oldest sizes become their average.
const MOST_SIZES: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub requests: Amounts,
    /// The requests before each resize, with when they ended, oldest first.
    earlier: Vec<(Amounts, Time)>,
    is_partial: bool,
    /// How many ResourceClaims the pod uses.
    pub claims_used: u32,
    /// Its share of each claim that has been seen reserved for it.
    claims: Vec<(Key, Amounts)>,
}

impl Holding {
    pub fn of(requests: Amounts) -> Holding {
        Holding { requests, ..Holding::default() }
    }

    /// `start` is when the pod began to run, if it has.
    pub fn resize(&mut self, size: Size, start: Option<Time>) {
        self.is_partial = size.is_partial;
        if size.amounts == self.requests {
            return;
        }
        let before = std::mem::replace(&mut self.requests, size.amounts);
        // A size that turns out infeasible was never held, and a resize with no time cannot be placed.
        let (Some(start), Some(at), false) = (start, size.resized, size.is_infeasible) else {
            return;
        };
        if at > self.earlier.last().map_or(start, |(_, until)| *until) {
            self.earlier.push((before, at));
        }
        if self.earlier.len() > MOST_SIZES {
            self.earlier[1].0 = self.average_requests(start, self.earlier[1].1);
            self.earlier.remove(0);
        }
    }

    /// Pods that share a claim leave one by one, which must not make the last one hold all of it.
    pub fn claim(&mut self, claim: Key, share: &Amounts) {
        let total = |amounts: &Amounts| amounts.iter().map(|(_, amount)| amount).sum::<f64>();
        match self.claims.iter_mut().find(|(known, _)| *known == claim) {
            Some((_, known)) if total(share) < total(known) => known.clone_from(share),
            Some(_) => {}
            None => self.claims.push((claim, share.clone())),
        }
    }

    pub fn claims_seen(&self) -> usize {
        self.claims.len()
    }

    pub fn lacks_claims(&self) -> bool {
        self.claims_seen() < self.claims_used as usize
    }

    pub fn is_known(&self) -> bool {
        !self.is_partial && !self.lacks_claims()
    }

    /// The amounts that, held from `from` to `to`, cost what the pod really held then.
    pub fn average(&self, from: Time, to: Time) -> Amounts {
        let mut amounts = self.average_requests(from, to);
        // A claim that the pod does not name stands for a request, which is counted already.
        for (name, amount) in
            self.claims.iter().filter(|_| self.claims_used > 0).flat_map(|it| &it.1)
        {
            add(&mut amounts, name, *amount);
        }
        amounts
    }

    fn average_requests(&self, from: Time, to: Time) -> Amounts {
        if self.earlier.is_empty() || to <= from {
            return self.requests.clone();
        }
        let (mut sums, mut since) = (Amounts::new(), from);
        let earlier = self.earlier.iter().map(|(amounts, until)| (amounts, *until));
        for (amounts, until) in earlier.chain([(&self.requests, to)]) {
            let until = until.clamp(since, to);
            for (name, amount) in amounts {
                add(&mut sums, name, amount * until.since(since).as_secs_f64());
            }
            since = until;
        }
        sums.iter_mut().for_each(|(_, sum)| *sum /= to.since(from).as_secs_f64());
        sums
    }
}
