//! What is stored about an application while it is listed, and for a while after.

use serde::{Deserialize, Serialize};

use super::totals::{CPU, Counted, MEMORY, Total};
use crate::source::{Stored, stored};
use crate::time::Time;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    pub counted: Counted,
    /// On the ResourceManager's clock.
    pub ended_at: Option<u64>,
    /// On the steady clock, if it vanished before its end was seen.
    pub missed_since: Option<Time>,
}

impl Stored for Followed {
    const VERSION: u8 = 2;

    /// Version 1 had these six totals and no others.
    fn upgrade(_: u8, bytes: &[u8]) -> Option<Followed> {
        let (values, ended_at, missed_since): ([Option<u64>; 6], _, _) = stored::decode(bytes)?;
        let totals = [
            Total::Workers,
            Total::Masters,
            Total::Lost(CPU.into()),
            Total::Lost(MEMORY.into()),
            Total::Used(CPU.into()),
            Total::Used(MEMORY.into()),
        ];
        let told =
            totals.into_iter().zip(values).filter_map(|(total, value)| Some((total, value?)));
        Some(Followed { counted: Counted::up_to(told), ended_at, missed_since })
    }
}
