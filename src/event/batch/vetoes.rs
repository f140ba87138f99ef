//! An event's vetoes as one run of bytes, which can be copied as it is from batch to batch.
//!
//! The first byte has the flags of all the vetoes together. Each veto is then a byte of flags, the
//! lengths of its kind and of its key as `u16`s, and the key of its kind and reason.

use std::borrow::Cow;

use super::pack::{for_each_repeat, lower_case};
use super::{Batch, Span};
use crate::event::check::{self, Checked};
use crate::event::{self, Field, VetoKind};
use crate::key;

const STATIC: u8 = 1;
const DYNAMIC: u8 = 2;
const FIRST_OF_KIND: u8 = 4;

pub struct Vetoes<'a> {
    pub any_static: bool,
    pub any_dynamic: bool,
    packed: &'a [u8],
}

pub struct Veto<'a> {
    pub kind: &'a [u8],
    /// The key of the two.
    pub kind_and_reason: &'a [u8],
    pub first_of_kind: bool,
}

impl Batch {
    pub(in crate::event) fn pack_vetoes(&mut self, vetoes: &[event::Veto<'_>]) -> Checked<Span> {
        let mut kinds = Vec::with_capacity(vetoes.len());
        for (position, veto) in vetoes.iter().enumerate() {
            let kind =
                checked_kind(veto).map_err(|fault| fault.in_item(Field::Vetoes, position))?;
            let dynamic = veto.dynamic.unwrap_or(kind == VetoKind::LimitNotSatisfied.name());
            kinds.push((kind, dynamic));
        }
        let mut flags = Vec::from_iter(kinds.iter().map(|(kind, dynamic)| {
            (kind.as_bytes(), FIRST_OF_KIND | if *dynamic { DYNAMIC } else { STATIC })
        }));
        for_each_repeat(&mut flags, |(kind, _)| kind, |(_, flags)| *flags &= !FIRST_OF_KIND);

        let start = self.text.len();
        self.text.push(flags.iter().fold(0, |all, (_, flags)| all | flags));
        for ((kind, flags), veto) in flags.into_iter().zip(vetoes) {
            let lengths = [kind.len(), kind.len() + 1 + veto.reason.len()];
            self.text.push(flags);
            self.text.extend(lengths.map(|length| (length as u16).to_le_bytes()).as_flattened());
            key::push(&mut self.text, [kind, veto.reason.as_bytes()]);
        }
        Ok(Span::new(start, self.text.len()))
    }

    /// Takes the text of what [`Batch::pack_vetoes`] gave, in this batch or another.
    #[inline]
    pub(in crate::event) fn copy_vetoes(&mut self, packed: &[u8]) -> Span {
        self.text.extend_from_slice(packed);
        Span::new(self.text.len() - packed.len(), self.text.len())
    }

    #[inline(always)]
    pub fn vetoes(&self, span: Span) -> Vetoes<'_> {
        let (flags, packed) = self.text(span).split_first().unwrap_or((&0, &[]));
        Vetoes { any_static: flags & STATIC != 0, any_dynamic: flags & DYNAMIC != 0, packed }
    }
}

impl<'a> Iterator for Vetoes<'a> {
    type Item = Veto<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Veto<'a>> {
        let (&[flags, kind @ .., low, high], rest) = self.packed.split_first_chunk::<5>()?;
        let kind_and_reason;
        (kind_and_reason, self.packed) = rest.split_at(u16::from_le_bytes([low, high]).into());
        let kind = &kind_and_reason[..u16::from_le_bytes(kind).into()];
        Some(Veto { kind, kind_and_reason, first_of_kind: flags & FIRST_OF_KIND != 0 })
    }
}

fn checked_kind<'a>(veto: &'a event::Veto<'_>) -> Checked<Cow<'a, str>> {
    let kind = check::required_name(Field::Kind, &veto.kind)?;
    check::name(Field::Reason, &veto.reason).map(|_| lower_case(kind))
}
