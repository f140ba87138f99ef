//! Label sets, each kept once, numbered, and escaped once.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::prefetch::prefetch;
use crate::key;

const HINTS: usize = 4096;
const VACANT_TAG: u32 = u32::MAX;

/// Finds a label set by all of its bytes, never by a hash alone.
pub(super) struct Interner<T> {
    index: HashTable<u32>,
    /// What [`Interner::find_frequent`] last found.
    hints: Box<[u32; HINTS]>,
    slots: Vec<Interned<T>>,
    vacant: Vec<u32>,
    hasher: RandomState,
}

/// A row takes 64 bytes, so it is one cache line in a large allocation of jemalloc's.
#[repr(align(32))]
pub(super) struct Interned<T> {
    /// Tells apart equal keys that mean different things.
    tag: u32,
    key_length: u32,
    /// The key, then its labels as the exposition writes them.
    bytes: Box<[u8]>,
    pub data: T,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        let (index, slots, vacant, hasher) = Default::default();
        Interner { index, hints: Box::new([0; _]), slots, vacant, hasher }
    }
}

impl<T: Default> Default for Interned<T> {
    fn default() -> Self {
        Interned { tag: VACANT_TAG, key_length: 0, bytes: Box::default(), data: T::default() }
    }
}

impl<T> Interned<T> {
    #[inline(always)]
    fn is(&self, tag: u32, key: &[u8]) -> bool {
        self.tag == tag && self.key_length as usize == key.len() && key::same(self.key(), key)
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length as usize]
    }

    #[inline(always)]
    pub fn prefetch_key(&self) {
        prefetch(&self.bytes, 0);
        prefetch(&self.bytes, self.key_length as usize);
    }

    /// `name="value",` for each label that is not empty.
    #[inline]
    pub fn rendered(&self) -> &[u8] {
        &self.bytes[self.key_length as usize..]
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, tag: u32, key: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    match (key.first_chunk(), key.last_chunk()) {
        // Most keys of jobs are this long, and two words that may overlap cover them.
        (Some(start), Some(end)) if key.len() <= 32 => {
            hasher.write_u128(u128::from_le_bytes(*start));
            hasher.write_u128(u128::from_le_bytes(*end) ^ key.len() as u128);
        }
        _ => hasher.write(key),
    }
    hasher.write_u32(tag);
    hasher.finish()
}

/// A poor hash but a quick one. Keys that share a hint only take longer to find.
#[inline(always)]
fn hint_position(tag: u32, key: &[u8]) -> usize {
    let end = match key.last_chunk() {
        Some(end) => u32::from_le_bytes(*end),
        None => key.first().copied().unwrap_or(0).into(),
    };
    let bits = u64::from(end) << 32 | u64::from(tag << 8) | u64::from(key.len() as u8);
    (bits.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - HINTS.ilog2())) as usize
}

impl<T: Default> Interner<T> {
    #[inline(always)]
    pub fn find(&self, tag: u32, key: &[u8]) -> Option<u32> {
        self.confirm(self.guess(tag, key)?, tag, key)
    }

    /// Quicker than `find` for the few keys that come again and again, and slower for others.
    #[inline(always)]
    pub fn find_frequent(&mut self, tag: u32, key: &[u8]) -> Option<u32> {
        let position = hint_position(tag, key);
        let hint = self.hints[position];
        match self.slots.get(hint as usize).is_some_and(|slot| slot.is(tag, key)) {
            true => Some(hint),
            false => self.find_and_hint(position, tag, key),
        }
    }

    #[inline(never)]
    fn find_and_hint(&mut self, position: usize, tag: u32, key: &[u8]) -> Option<u32> {
        self.find(tag, key).inspect(|number| self.hints[position] = *number)
    }

    /// Finds the number that a key probably has, by its hash alone. `None` is certain. To look up
    /// many keys, guess them all, and then prefetch and confirm them in turn.
    #[inline(always)]
    pub fn guess(&self, tag: u32, key: &[u8]) -> Option<u32> {
        self.index.find(hash(&self.hasher, tag, key), |_| true).copied()
    }

    #[inline(always)]
    pub fn confirm(&self, guess: u32, tag: u32, key: &[u8]) -> Option<u32> {
        if self[guess].is(tag, key) { Some(guess) } else { self.search(tag, key) }
    }

    #[cold]
    fn search(&self, tag: u32, key: &[u8]) -> Option<u32> {
        self.index.find(hash(&self.hasher, tag, key), |number| self[*number].is(tag, key)).copied()
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, number: u32) {
        prefetch(&self.slots, number as usize);
    }

    /// The key must be new.
    pub fn insert<'a>(
        &mut self,
        tag: u32,
        key: &[u8],
        labels: impl Iterator<Item = (super::Label, &'a [u8])>,
        data: T,
    ) -> u32 {
        let mut bytes = Vec::with_capacity(2 * key.len() + 64);
        bytes.extend_from_slice(key);
        labels
            .for_each(|(label, value)| super::encode::write_label(&mut bytes, label.name(), value));
        let number = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Interned::default());
            self.slots.len() as u32 - 1
        });
        self[number] =
            Interned { tag, key_length: key.len() as u32, bytes: bytes[..].into(), data };
        let (slots, hasher) = (&self.slots, &self.hasher);
        let rehash = |number: &u32| {
            let name = &slots[*number as usize];
            hash(hasher, name.tag, name.key())
        };
        self.index.insert_unique(rehash(&number), number, rehash);
        number
    }

    pub fn remove(&mut self, number: u32) -> Interned<T> {
        let name = std::mem::take(&mut self[number]);
        let hash = hash(&self.hasher, name.tag, name.key());
        if let Ok(entry) = self.index.find_entry(hash, |found| *found == number) {
            entry.remove();
        }
        self.vacant.push(number);
        name
    }

    /// Vacant slots hold default data.
    pub fn slots(&self) -> &[Interned<T>] {
        &self.slots
    }
}

impl<T> std::ops::Index<u32> for Interner<T> {
    type Output = Interned<T>;

    #[inline]
    fn index(&self, number: u32) -> &Interned<T> {
        &self.slots[number as usize]
    }
}

impl<T> std::ops::IndexMut<u32> for Interner<T> {
    #[inline]
    fn index_mut(&mut self, number: u32) -> &mut Interned<T> {
        &mut self.slots[number as usize]
    }
}
