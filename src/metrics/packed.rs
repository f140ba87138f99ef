//! Additions and job statuses, packed by hand because they are most of what is written. Numbers
//! are little-endian.
//!
//! An addition starts with a series id, as a `u32`. If its top bit is set, 1 is added to a counter
//! and nothing follows. Otherwise a byte counts the cells that follow, each as a byte for its
//! position and an `f64`. A count of 0 makes the entry a date instead: the `u32` that follows is
//! the Unix second of the events in the next additions, which starts as that of the commit.
//!
//! A status is the id of any series of its job (`u32`), when the job last folded (`u32`), and a
//! `u64` with the time of its last attempt above a byte for the outcome, which is 0 for none.

use super::{Attempt, AttemptOutcome, BadChange, JobStatus, SeriesId};
use crate::time::Time;

const PLUS_ONE: u32 = 1 << 31;

type PackedStatus = [u8; 16];

/// What is added to one cell of a series.
#[derive(Clone, Copy)]
pub struct Addition {
    pub id: u32,
    pub cell: usize,
    pub delta: f64,
    /// When the latest of its events happened.
    pub second: u32,
}

pub(super) fn pack_additions<'a>(
    additions: impl ExactSizeIterator<Item = (SeriesId, &'a [f64], u32)>,
    mut current_second: u32,
) -> Vec<u8> {
    let mut out = Vec::with_capacity(8 * additions.len());
    for (id, deltas, second) in additions {
        if second != current_second {
            current_second = second;
            out.extend_from_slice(&[0; 5]);
            out.extend_from_slice(&second.to_le_bytes());
        }
        if deltas == [1.0] {
            out.extend_from_slice(&(id.to_bits() | PLUS_ONE).to_le_bytes());
            continue;
        }
        out.extend_from_slice(&id.to_bits().to_le_bytes());
        let count = out.len();
        out.push(0);
        // The last cell is always written, since adding 0 still keeps a series from expiring.
        for (cell, delta) in deltas.iter().enumerate() {
            if *delta != 0.0 || cell + 1 == deltas.len() {
                out[count] += 1;
                out.push(cell as u8);
                out.extend_from_slice(&delta.to_le_bytes());
            }
        }
    }
    out
}

/// `second` is that of the commit.
#[inline]
pub fn unpack_additions(
    mut packed: &[u8],
    mut second: u32,
    mut add: impl FnMut(Addition) -> Result<(), BadChange>,
) -> Result<(), BadChange> {
    while !packed.is_empty() {
        let id = u32::from_le_bytes(take(&mut packed)?);
        if id & PLUS_ONE != 0 {
            add(Addition { id: id & !PLUS_ONE, cell: 0, delta: 1.0, second })?;
            continue;
        }
        let [cells] = take(&mut packed)?;
        if cells == 0 {
            second = u32::from_le_bytes(take(&mut packed)?);
        }
        for _ in 0..cells {
            let ([cell], delta) = (take(&mut packed)?, f64::from_le_bytes(take(&mut packed)?));
            add(Addition { id, cell: cell.into(), delta, second })?;
        }
    }
    Ok(())
}

#[inline]
pub(super) fn pack_status(id: SeriesId, status: &JobStatus) -> PackedStatus {
    let attempt = status.last_attempt.map_or(0, |last| last.time.0 << 8 | last.outcome as u64);
    let first_half = u64::from(status.last_folded) << 32 | u64::from(id.to_bits());
    (u128::from(attempt) << 64 | u128::from(first_half)).to_le_bytes()
}

pub(super) fn statuses(packed: &[u8]) -> Result<&[PackedStatus], BadChange> {
    match packed.as_chunks() {
        (statuses, []) => Ok(statuses),
        _ => Err(BadChange::Damaged("a status is cut short")),
    }
}

#[inline]
pub(super) fn status_id(status: &PackedStatus) -> u32 {
    u128::from_le_bytes(*status) as u32
}

#[inline]
pub(super) fn unpack_status(status: &PackedStatus) -> JobStatus {
    let bits = u128::from_le_bytes(*status);
    let (last_folded, attempt) = ((bits >> 32) as u32, (bits >> 64) as u64);
    let outcome = AttemptOutcome::from_repr(attempt as u8);
    let last_attempt = outcome.map(|outcome| Attempt { time: Time(attempt >> 8), outcome });
    JobStatus { last_attempt, last_folded }
}

#[inline]
fn take<const N: usize>(packed: &mut &[u8]) -> Result<[u8; N], BadChange> {
    let Some((bytes, rest)) = packed.split_first_chunk() else {
        return Err(BadChange::Damaged("an addition is cut short"));
    };
    *packed = rest;
    Ok(*bytes)
}
