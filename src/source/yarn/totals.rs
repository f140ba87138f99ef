//! An application's running totals, and how much of a change in them is new.
//!
//! Totals fall when a ResourceManager takes over, and what happens next differs:
//!
//! | Total | After a failover | So growth counts from |
//! |---|---|---|
//! | seconds used | those of running containers come back, as NodeManagers register again | its peak |
//! | masters lost | restored | its peak |
//! | workers lost, and their sizes | start again from 0 | its last value |
//! | seconds lost | restored, but for the attempt that still runs | its last value if there are new victims, else its peak |

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::event::Resources;
use crate::source::MIB;
use crate::time::Time;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory_bytes";
/// YARN gives up on a NodeManager after ten minutes, so what is not back by then never will be.
const RETURNS_WITHIN: Duration = Duration::from_mins(15);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Total {
    Workers,
    Masters,
    /// The summed memory of the containers that were lost.
    VictimsMebibytes,
    /// Resource-seconds by our name for the resource. Those of memory are MiB-seconds.
    Lost(String),
    Used(String),
}

/// A total that was not told is absent.
pub type Totals = BTreeMap<Total, u64>;

/// How far an application's totals have been counted.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    marks: BTreeMap<Total, Mark>,
    /// Whether a total that has no mark was 0. Otherwise its first value is its baseline.
    is_complete: bool,
    /// On the steady clock, while any total is below its peak.
    fell_at: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Mark {
    last: u64,
    peak: u64,
}

impl Counted {
    /// For an application that began after the first poll.
    pub fn from_zero() -> Counted {
        Counted { is_complete: true, ..Counted::default() }
    }

    /// Takes these totals as counted, and knows nothing of the others.
    pub fn up_to(totals: impl Iterator<Item = (Total, u64)>) -> Counted {
        let marks = totals.map(|(total, value)| (total, Mark { last: value, peak: value }));
        Counted { marks: marks.collect(), ..Counted::default() }
    }

    pub fn advance(&mut self, told: Totals, now: Time) -> Growth {
        let tells_work = told.contains_key(&Total::Used(CPU.into()));
        let mut growth = Growth::default();
        // In the map's order, the victims come before the seconds that they lost.
        for (total, value) in told {
            let unmarked = if self.is_complete { 0 } else { value };
            let mark =
                self.marks.entry(total.clone()).or_insert(Mark { last: unmarked, peak: unmarked });
            let starts_again = match total {
                Total::Workers | Total::VictimsMebibytes => true,
                Total::Lost(_) => growth.victims() > 0,
                Total::Masters | Total::Used(_) => false,
            };
            let from = if starts_again { mark.last } else { mark.peak };
            *mark = Mark { last: value, peak: if starts_again { value } else { value.max(from) } };
            growth.0.extend(value.checked_sub(from).map(|grown| (total, grown)));
        }
        self.is_complete |= tells_work;

        let is_down = self.marks.values().any(|mark| mark.last < mark.peak);
        self.fell_at = is_down.then(|| self.fell_at.unwrap_or(now));
        if self.fell_at.take_if(|fell_at| now.since(*fell_at) > RETURNS_WITHIN).is_some() {
            self.marks.values_mut().for_each(|mark| mark.peak = mark.last);
        }
        growth
    }
}

/// What is new since the last poll. A total that fell, or was not told, is absent.
#[derive(Default)]
pub struct Growth(Totals);

impl Growth {
    pub fn victims(&self) -> u32 {
        let [workers, masters] = [Total::Workers, Total::Masters].map(|total| self.of(&total));
        workers.saturating_add(masters).try_into().unwrap_or(u32::MAX)
    }

    pub fn tells_loss(&self) -> bool {
        self.0.keys().any(|total| matches!(total, Total::Lost(_)))
    }

    pub fn lost(&self) -> Resources<'_> {
        self.seconds(|total| if let Total::Lost(name) = total { Some(name) } else { None })
    }

    pub fn used(&self) -> Resources<'_> {
        self.seconds(|total| if let Total::Used(name) = total { Some(name) } else { None })
    }

    /// How long the victims had run, weighted by their memory.
    pub fn mean_runtime(&self) -> Option<f64> {
        let [seconds, size] =
            [Total::Lost(MEMORY.into()), Total::VictimsMebibytes].map(|it| self.of(&it));
        (size > 0).then(|| seconds as f64 / size as f64)
    }

    fn of(&self, total: &Total) -> u64 {
        self.0.get(total).copied().unwrap_or(0)
    }

    fn seconds(&self, resource: fn(&Total) -> Option<&String>) -> Resources<'_> {
        let grown = self.0.iter().filter(|(_, seconds)| **seconds > 0);
        let amount = |(total, seconds): (_, &u64)| {
            let name = resource(total)?;
            Some((name.into(), *seconds as f64 * if name == MEMORY { MIB } else { 1.0 }))
        };
        grown.filter_map(amount).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The core-seconds that a poll at this minute adds to the work that has ended.
    fn used(counted: &mut Counted, minute: u64, seconds: u64) -> u64 {
        let total = Total::Used(CPU.into());
        counted.advance([(total.clone(), seconds)].into(), Time(minute * 60_000)).of(&total)
    }

    #[test]
    fn seconds_that_do_not_come_back_are_given_up_after_a_while() {
        let mut counted = Counted::from_zero();
        let polls = [(0, 9000), (1, 0), (2, 4000), (16, 4100), (17, 4200), (18, 4300)];
        let added = polls.map(|(minute, seconds)| used(&mut counted, minute, seconds));
        assert_eq!(added, [9000, 0, 0, 0, 0, 100]);
    }

    #[test]
    fn seconds_that_came_back_during_a_long_outage_are_not_counted_again() {
        let mut counted = Counted::from_zero();
        let polls = [(0, 9000), (1, 0), (600, 9500)];
        assert_eq!(
            polls.map(|(minute, seconds)| used(&mut counted, minute, seconds)),
            [9000, 0, 500]
        );
    }
}
