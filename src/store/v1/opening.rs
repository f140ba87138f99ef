//! What format 1 kept for its reports, which the history takes over: the latest preemptions, the
//! totals of each pair of jobs, and the totals in the series.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Entry;
use crate::history::{Account, Facts, Measure, Opening};
use crate::key;
use crate::metrics::{BadChange, Family, Label, SeriesId, Table, packed};
use crate::time::Time;

const PAIR_FAMILIES: [&str; 2] = ["pair_tasks", "pair_resource_seconds"];
const LATEST_KEPT: usize = 1000;

#[derive(Default)]
pub struct OldReports {
    /// By position in the catalogue: whether the family is one of the two for pairs.
    is_pair_family: Vec<bool>,
    /// By series id.
    pairs: HashMap<u32, Pair>,
    /// By number, as they were stored.
    latest: BTreeMap<u64, Vec<u8>>,
}

struct Pair {
    /// The scheduler, the victim's tenant and job, and the preemptor's.
    key: Vec<u8>,
    /// Empty for the count of tasks.
    resource: String,
    value: f64,
    created: Time,
}

impl OldReports {
    /// It blanks the names of the pairs' families in a catalogue, so that the table passes over
    /// their series. `row_key` is that of the last `Row` entry.
    pub(super) fn read(&mut self, entry: &mut Entry<'_>, row_key: &[u8]) -> Result<(), BadChange> {
        match entry {
            Entry::Catalogue(families) => {
                let names = families.iter_mut().map(|(name, _)| name);
                let take =
                    |name: &mut &str| PAIR_FAMILIES.contains(name).then(|| *name = "").is_some();
                self.is_pair_family = names.map(take).collect();
            }
            Entry::Series(series)
                if self.is_pair_family.get(SeriesId::split_bits(series.id).1) == Some(&true) =>
            {
                let pair = Pair {
                    key: row_key.to_vec(),
                    resource: key::text(series.suffix_key).to_owned(),
                    value: series.cells.iter().sum(),
                    created: Time::from_seconds(series.created),
                };
                self.pairs.insert(series.id, pair);
            }
            Entry::Additions { packed, .. } => packed::unpack_additions(packed, 0, |addition| {
                self.pairs.entry(addition.id).and_modify(|pair| pair.value += addition.delta);
                Ok(())
            })?,
            Entry::Expired(id) => _ = self.pairs.remove(id),
            Entry::Preemption { number, encoded } => {
                self.latest.insert(*number, encoded.to_vec());
                if self.latest.len() > LATEST_KEPT {
                    self.latest.pop_first();
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `oldest` is the earliest time that the retention keeps.
    pub fn into_facts(self, table: &Table, now: Time, oldest: Time) -> Facts {
        let mut opening = Opening::new(now, oldest);
        for (row, _) in table.rows_from(0) {
            for series in row.series() {
                let (names, resource) = (key::names(row.key()), series.label(Label::Resource));
                let (account, measure) = match series.family() {
                    Family::PreemptedTasks => (Account::Lost(names), Measure::Tasks),
                    Family::PreemptedResourceSeconds => {
                        (Account::Lost(names), Measure::Work(resource))
                    }
                    Family::PreemptedUncostedTasks => (Account::Lost(names), Measure::Uncosted),
                    Family::EndedResourceSeconds => {
                        (Account::Lost(names), Measure::Ended(resource))
                    }
                    Family::PreemptorDecisions => (Account::Caused(names), Measure::Decisions),
                    Family::PreemptorTasks => (Account::Caused(names), Measure::Tasks),
                    Family::PreemptorResourceSeconds => {
                        (Account::Caused(names), Measure::Work(resource))
                    }
                    Family::FlowTasks => (Account::Flow(names), Measure::Tasks),
                    Family::FlowResourceSeconds => (Account::Flow(names), Measure::Work(resource)),
                    _ => continue,
                };
                opening.total(account, measure, series.value(), series.created());
            }
        }
        for Pair { key, resource, value, created } in self.pairs.values() {
            let measure =
                if resource.is_empty() { Measure::Tasks } else { Measure::Work(resource) };
            opening.total(Account::Pair(key::names(key)), measure, *value, *created);
        }
        self.latest.values().for_each(|encoded| opening.preemption(encoded));
        opening.into_facts()
    }
}
