//! Additions to series, packed by hand because they are most of what is written.
//!
//! Each starts with a series id, as a little-endian `u32`. If its top bit is set, 1 is added to a
//! counter and nothing follows. Otherwise a byte counts the cells that follow, each as a byte for
//! its position and a little-endian `f64`.

use crate::metrics::{Mismatch, SeriesId};

const PLUS_ONE: u32 = 1 << 31;

pub(super) fn pack<'a>(changes: impl Iterator<Item = (SeriesId, &'a [f64])>, out: &mut Vec<u8>) {
    out.clear();
    for (id, deltas) in changes {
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
}

/// Calls `add` with a series id's bits, a cell and what to add to it.
pub(super) fn unpack<E: From<Mismatch>>(
    mut packed: &[u8],
    mut add: impl FnMut(u32, usize, f64) -> Result<(), E>,
) -> Result<(), E> {
    while !packed.is_empty() {
        let id = u32::from_le_bytes(take(&mut packed)?);
        if id & PLUS_ONE != 0 {
            add(id & !PLUS_ONE, 0, 1.0)?;
            continue;
        }
        for _ in 0..u8::from_le_bytes(take(&mut packed)?) {
            let [cell] = take(&mut packed)?;
            add(id, cell.into(), f64::from_le_bytes(take(&mut packed)?))?;
        }
    }
    Ok(())
}

fn take<const N: usize>(packed: &mut &[u8]) -> Result<[u8; N], Mismatch> {
    let (bytes, rest) = packed.split_first_chunk().ok_or(Mismatch("an addition is cut short"))?;
    *packed = rest;
    Ok(*bytes)
}
