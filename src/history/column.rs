//! A list of numbers, each in as few bits as tell it from the others. Any one can be read in place.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// A value is `base` plus its `width` bits, moved left by `shift`. So equal values take no room,
/// and neither do the zeros that end the bits of round floats.
#[derive(Default, Serialize, Deserialize)]
pub struct Column<'a> {
    base: u64,
    shift: u8,
    width: u8,
    #[serde(borrow, with = "serde_bytes")]
    bits: Cow<'a, [u8]>,
}

impl Column<'_> {
    pub(super) fn of(values: impl ExactSizeIterator<Item = u64> + Clone) -> Column<'static> {
        let base = values.clone().min().unwrap_or(0);
        let used = values.clone().fold(0, |used, value| used | (value - base));
        if used == 0 {
            return Column { base, ..Column::default() };
        }
        let shift = used.trailing_zeros();
        // A value is read with one load of 8 bytes, which may begin 7 bits before it.
        let width = match u64::BITS - (used >> shift).leading_zeros() {
            width @ ..=57 => width,
            _ => u64::BITS,
        };
        let mut bits = Vec::with_capacity(values.len() * width as usize / 8 + 24);
        let (mut pending, mut filled) = (0_u128, 0);
        for value in values {
            pending |= u128::from((value - base) >> shift) << filled;
            filled += width;
            if filled >= u64::BITS {
                bits.extend((pending as u64).to_le_bytes());
                (pending, filled) = (pending >> u64::BITS, filled - u64::BITS);
            }
        }
        bits.extend(&pending.to_le_bytes()[..filled as usize / 8 + 8]);
        Column { base, shift: shift as u8, width: width as u8, bits: bits.into() }
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        let bit = index * usize::from(self.width);
        let Some(word) = self.bits.get(bit / 8..).and_then(<[u8]>::first_chunk) else {
            return self.base;
        };
        let mask = u64::MAX.wrapping_shr(u64::BITS.wrapping_sub(self.width.into()));
        let value = (u64::from_le_bytes(*word) >> (bit % 8)) & mask;
        self.base.wrapping_add(value.wrapping_shl(self.shift.into()))
    }

    pub(super) fn highest(&self, length: usize) -> u64 {
        let length = if self.width == 0 { 1 } else { length };
        (0..length).map(|index| self.get(index)).max().unwrap_or(0)
    }

    /// False if `value` is surely not among them.
    pub(super) fn may_hold(&self, value: u64) -> bool {
        let bits = u32::from(self.width) + u32::from(self.shift);
        value.checked_sub(self.base).is_some_and(|offset| offset.unbounded_shr(bits) == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_width_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in 0..=64 {
            for length in [1, 2, 7, 8, 9, 100] {
                let (shift, base) = (random.u32(..=64 - width), random.u64(..1000));
                let value = |_| {
                    random.u64(..).unbounded_shr(64 - width).unbounded_shl(shift).wrapping_add(base)
                };
                let values: Vec<u64> = (0..length).map(value).collect();
                let column = Column::of(values.iter().copied());
                assert!((0..length).map(|index| column.get(index)).eq(values.iter().copied()));
                assert!(values.iter().all(|value| column.may_hold(*value)));
            }
        }
    }
}
