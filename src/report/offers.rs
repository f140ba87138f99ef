//! How many offers a placement takes.

use schemars::JsonSchema;
use serde::Serialize;

use super::work::add_saturating;
use crate::event::Outcome;
use crate::metrics::{Label, SeriesView};

/// Attempts in the scheduling phase that said how many offers they looked at.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Offers {
    pub assigned: Attempts,
    pub unassigned: Attempts,
    /// The assigned ones, in the buckets of `sched_offers_per_attempt`.
    pub spread: Vec<Bucket>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Attempts {
    pub attempts: u64,
    /// Their offers, all told.
    pub offers: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Bucket {
    /// The fewest offers that an attempt in it took.
    pub least: u64,
    /// The most. Null in the last bucket.
    pub most: Option<u64>,
    pub attempts: u64,
}

impl Offers {
    pub(super) fn new(bounds: &[f64]) -> Offers {
        let mut spread = Vec::new();
        let mut least = 0;
        for bound in bounds {
            let most = *bound as u64;
            spread.push(Bucket { least, most: Some(most), attempts: 0 });
            least = most.saturating_add(1);
        }
        spread.push(Bucket { least, most: None, attempts: 0 });
        Offers { assigned: Attempts::default(), unassigned: Attempts::default(), spread }
    }

    pub(super) fn add(&mut self, series: SeriesView<'_>) {
        let outcome = if series.label(Label::Outcome) == Outcome::Assigned.name() {
            for (bucket, attempts) in self.spread.iter_mut().zip(series.buckets()) {
                add_saturating(&mut bucket.attempts, *attempts);
            }
            &mut self.assigned
        } else {
            &mut self.unassigned
        };
        add_saturating(&mut outcome.attempts, series.buckets().iter().sum());
        add_saturating(&mut outcome.offers, series.value());
    }

    /// The first bucket by whose end this share of the placements is counted.
    pub fn quantile(&self, share: f64) -> Option<&Bucket> {
        let mut left = share * self.assigned.attempts as f64;
        self.spread.iter().filter(|bucket| bucket.attempts > 0).find(|bucket| {
            left -= bucket.attempts as f64;
            left <= 0.0
        })
    }
}
