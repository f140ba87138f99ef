//! Where a new label set is counted: in a series of its own, or past the limit in one with some
//! labels folded into `(other)`. The labels fold one at a time, and each step may use more of the
//! overflow room than the one before, so a flood at one step leaves room for the next.

use std::cmp::Reverse;

use super::column::Series;
use super::quota::{Quota, SeriesCost};
use super::tally::{Locked, Place, SeriesSuffix, Tally};
use super::{Label, OTHER, Scope, SeriesId};
use crate::event::USUAL_RESOURCES;
use crate::key;

/// With fewer values than this, a label is not what grows.
const GROWING: usize = 8;
/// The lines that series with every label folded can come to, with the default buckets.
const FULLY_FOLDED_LINES: usize = 256;

impl<L: Locked> Tally<L> {
    /// Also returns whether any label was folded. The last step always fits, so there is always one.
    pub(super) fn place(
        &mut self,
        row_key: &[u8],
        suffix: SeriesSuffix<'_>,
    ) -> Option<(Place, bool)> {
        let limit = self.table.limits.max_series;
        match self.place_in(false, row_key, suffix, |quota, cost| quota.has_fair_room(cost, limit))
        {
            Some(place) => Some((place, false)),
            None => self.place_folded(row_key, suffix, limit / 10),
        }
    }

    fn place_folded(
        &mut self,
        row_key: &[u8],
        suffix: SeriesSuffix<'_>,
        room: usize,
    ) -> Option<(Place, bool)> {
        // Most events past the limit find their series at the first step.
        if let Some(place) = self.find_under_other_job(row_key, suffix) {
            return Some((place, true));
        }
        let spec = suffix.family.spec();
        let labels = || spec.scope.labels().iter().copied().chain(spec.free_labels());
        let variety = |label: &Label| self.table.distinct_values(*label);
        let mut order: Vec<Label> = labels().filter(|label| variety(label) >= GROWING).collect();
        order.sort_by_key(|label| Reverse(variety(label)));
        order.insert(0, Label::JobName);

        let room = room - FULLY_FOLDED_LINES.min(room / 4);
        for steps in 1..=order.len() {
            let folds = |label, value: &[u8]| !value.is_empty() && order[..steps].contains(&label);
            let place =
                self.place_with(row_key, suffix, folds, |quota, cost| match steps == order.len() {
                    true => quota.has_room(cost, room),
                    false => quota.has_fair_room(cost, room - (room >> steps)),
                });
            if place.is_some() {
                return place;
            }
        }
        self.place_with(row_key, suffix, |_, _| true, |_, _| true)
    }

    fn find_under_other_job(&mut self, row_key: &[u8], suffix: SeriesSuffix<'_>) -> Option<Place> {
        if suffix.family.spec().scope != Scope::Job {
            return None;
        }
        let tenant_key = &row_key[..memchr::memrchr(key::SEPARATOR, row_key)?];
        self.scratch.clear();
        key::push(&mut self.scratch, [tenant_key, OTHER.as_bytes()]);
        self.table.find(&self.scratch, suffix)
    }

    /// Tries the overflow room, with the labels that `folds` picks replaced.
    fn place_with(
        &mut self,
        row_key: &[u8],
        suffix: SeriesSuffix<'_>,
        folds: impl Fn(Label, &[u8]) -> bool,
        fits: impl Fn(&Quota, SeriesCost) -> bool,
    ) -> Option<(Place, bool)> {
        let spec = suffix.family.spec();
        let fold = |(label, value)| {
            let is_usual = label == Label::Resource && USUAL_RESOURCES.contains(&key::text(value));
            if folds(label, value) && !is_usual { OTHER.as_bytes() } else { value }
        };
        let mut keys = std::mem::take(&mut self.scratch);
        keys.clear();
        key::push(
            &mut keys,
            spec.scope.labels().iter().copied().zip(key::split(row_key)).map(fold),
        );
        let row_length = keys.len();
        key::push(&mut keys, spec.free_labels().zip(key::split(suffix.key)).map(fold));
        let (folded_row, folded_suffix) = keys.split_at(row_length);
        let place =
            self.place_in(true, folded_row, SeriesSuffix { key: folded_suffix, ..suffix }, fits);
        let is_folded = !key::same(folded_row, row_key) || !key::same(folded_suffix, suffix.key);
        self.scratch = keys;
        Some((place?, is_folded))
    }

    /// The series with just these labels, made now if it fits.
    fn place_in(
        &mut self,
        overflow: bool,
        row_key: &[u8],
        suffix: SeriesSuffix<'_>,
        fits: impl Fn(&Quota, SeriesCost) -> bool,
    ) -> Option<Place> {
        let table = &mut *self.table;
        if let Some(place) = table.find(row_key, suffix) {
            return Some(place);
        }
        let cost = table.cost(suffix.family, row_key, suffix.key);
        if !fits(table.quota(overflow), cost) {
            return None;
        }
        let id = SeriesId::new(suffix.family, table.columns[suffix.family as usize].next_slot());
        let (serial, created) = (table.next_serial, self.now.wall.seconds());
        let series = table.insert(
            id,
            row_key,
            suffix,
            Series { serial, created, overflow, row: 0, suffix: 0 },
        );
        table.next_serial += 1;
        table.staged.born.push(id);
        Some((series.row, series.suffix))
    }
}
