//! Additions and attempts, packed by hand because they are most of what is written. Numbers are
//! little-endian.
//!
//! An addition starts with a series id, as a `u32`. If its top bit is set, 1 is added to a counter
//! and nothing follows. Otherwise a byte counts the cells that follow, each as a byte for its
//! position and an `f64`. A count of 0 makes the entry a date instead: the `u32` that follows is
//! the Unix second of the events in the next additions. Until one comes, it is that of the commit.
//!
//! An attempt is the id of any series of its job, as a `u32` whose top bit is set if the job was
//! placed. If all its bits are set it is a date instead: the `u64` that follows is the time of the
//! next attempts.

use super::{Attempt, AttemptOutcome, BadChange, SeriesId};
use crate::time::Time;

const PLUS_ONE: u32 = 1 << 31;
const PLACED: u32 = 1 << 31;
const NEW_TIME: u32 = u32::MAX;

/// What is added to one cell of a series.
#[derive(Clone, Copy)]
pub struct Addition {
    pub id: u32,
    pub cell: usize,
    pub delta: f64,
    /// When the latest of its events happened.
    pub second: u32,
}

/// Packed entries, and the date of the last one.
#[derive(Default)]
pub(super) struct Packer<Date> {
    pub bytes: Vec<u8>,
    date: Option<Date>,
}

impl<Date: Copy + PartialEq> Packer<Date> {
    pub fn with_capacity(bytes: usize) -> Self {
        Packer { bytes: Vec::with_capacity(bytes), date: None }
    }

    /// Returns whether it differs from the last.
    #[inline(always)]
    fn set_date(&mut self, date: Date) -> bool {
        self.date.replace(date) != Some(date)
    }

    pub fn clear(&mut self) {
        self.date = None;
        self.bytes.clear();
        // One huge commit should not keep its memory for good.
        self.bytes.shrink_to(1 << 20);
    }
}

impl Packer<u32> {
    #[inline(always)]
    pub fn push_addition(&mut self, id: SeriesId, deltas: &[f64], second: u32) {
        let is_new_date = self.set_date(second);
        let out = &mut self.bytes;
        if is_new_date {
            out.extend_from_slice(&[0; 5]);
            out.extend_from_slice(&second.to_le_bytes());
        }
        if deltas == [1.0] {
            return out.extend_from_slice(&(id.to_bits() | PLUS_ONE).to_le_bytes());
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
}

impl Packer<Time> {
    #[inline(always)]
    pub fn push_attempt(&mut self, id: SeriesId, Attempt { time, outcome }: Attempt) {
        if self.set_date(time) {
            self.bytes.extend_from_slice(&NEW_TIME.to_le_bytes());
            self.bytes.extend_from_slice(&time.0.to_le_bytes());
        }
        let placed = if outcome == AttemptOutcome::Placed { PLACED } else { 0 };
        self.bytes.extend_from_slice(&(id.to_bits() | placed).to_le_bytes());
    }
}

/// `second` is that of the commit.
#[inline(always)]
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

/// `note` is given each attempt with its series id.
#[inline(always)]
pub(super) fn unpack_attempts(
    mut packed: &[u8],
    mut note: impl FnMut(u32, Attempt) -> Result<(), BadChange>,
) -> Result<(), BadChange> {
    let mut time = None;
    while !packed.is_empty() {
        match u32::from_le_bytes(take(&mut packed)?) {
            NEW_TIME => time = Some(Time(u64::from_le_bytes(take(&mut packed)?))),
            id => {
                let Some(time) = time else {
                    return Err(BadChange::Damaged("an attempt has no date"));
                };
                let is_placed = id & PLACED != 0;
                let outcome =
                    if is_placed { AttemptOutcome::Placed } else { AttemptOutcome::Refused };
                note(id & !PLACED, Attempt { time, outcome })?;
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn take<const N: usize>(packed: &mut &[u8]) -> Result<[u8; N], BadChange> {
    let Some((bytes, rest)) = packed.split_first_chunk() else {
        return Err(BadChange::Damaged("an addition or an attempt is cut short"));
    };
    *packed = rest;
    Ok(*bytes)
}
