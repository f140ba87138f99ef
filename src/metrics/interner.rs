//! Label sets, each kept once, numbered, and escaped once.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::key;

/// Finds a label set by all of its bytes, never by a hash alone.
#[derive(Default)]
pub(super) struct Interner<T> {
    index: HashTable<u32>,
    slots: Vec<Interned<T>>,
    vacant: Vec<u32>,
    hasher: RandomState,
}

#[derive(Default)]
pub(super) struct Interned<T> {
    /// Tells apart equal keys that mean different things.
    tag: u32,
    key_length: u32,
    /// The key, then its labels as the exposition writes them.
    bytes: Box<[u8]>,
    pub data: T,
}

impl<T> Interned<T> {
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length as usize]
    }

    /// `name="value",` for each label that is not empty.
    #[inline]
    pub fn rendered(&self) -> &[u8] {
        &self.bytes[self.key_length as usize..]
    }
}

#[inline]
fn hash(hasher: &RandomState, tag: u32, key: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    hasher.write_u32(tag);
    hasher.finish()
}

impl<T: Default> Interner<T> {
    #[inline(always)]
    pub fn find(&self, tag: u32, key: &[u8]) -> Option<u32> {
        let matches =
            |number: &u32| self[*number].tag == tag && key::same(self[*number].key(), key);
        self.index.find(hash(&self.hasher, tag, key), matches).copied()
    }

    /// Brings what `find` needs for these keys into the cache. A lookup is a chain of three misses,
    /// and in loops that each take one link, those of many keys overlap.
    pub fn prefetch<'a>(
        &self,
        tag: u32,
        keys: impl Iterator<Item = &'a [u8]>,
        read: impl Fn(&T) -> usize,
    ) {
        let likely = |key| self.index.find(hash(&self.hasher, tag, key), |_| true).copied();
        let numbers: Vec<u32> = keys.filter_map(likely).collect();
        let touch = |number: &u32| {
            self[*number].bytes.first().map_or(0, |byte| usize::from(*byte))
                ^ read(&self[*number].data)
        };
        std::hint::black_box(numbers.iter().map(touch).fold(0, |all, one| all ^ one));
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
