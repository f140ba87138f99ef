//! Offers are refused for the same few reasons again and again. So a list of vetoes that has been
//! read once is known by its text, and need not be parsed, checked and packed again.

use foldhash::HashMap;

use super::json::Json;

const LONGEST_JSON: usize = 256;
const MOST_LISTS: usize = 512;

#[derive(Default)]
pub(super) struct KnownVetoes(HashMap<Box<[u8]>, List>);

pub(super) struct List {
    pub vetoes: usize,
    pub packed: Box<[u8]>,
}

impl KnownVetoes {
    /// Steps over the list that is next, if it is known.
    #[inline]
    pub fn recognize(&self, json: &mut Json<'_>) -> Option<&List> {
        let text = json.up_to(b']', LONGEST_JSON)?;
        let list = self.0.get(text)?;
        json.take(text.len());
        Some(list)
    }

    pub fn remember(&mut self, json: &str, vetoes: usize, packed: &[u8]) {
        if self.0.len() == MOST_LISTS {
            self.0.clear();
        }
        if json.len() <= LONGEST_JSON {
            self.0.insert(json.as_bytes().into(), List { vetoes, packed: packed.into() });
        }
    }
}
