//! Long lists, a page at a time. A cursor holds the last entry of its page, so a page does not
//! shift when entries are added before it.

use std::cmp::Ordering;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rank::Top;
use super::{Error, Query, Result};

/// What an entry is ranked by, and what settles a tie.
pub(super) type Score = (f64, f64);

/// `list` names the list and its order, so that the cursor is refused by any other.
pub(super) fn cursor(list: &str, last: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(postcard::to_stdvec(&(list, last)).unwrap_or_default())
}

pub(super) fn read_cursor<T: DeserializeOwned>(list: &str, query: &Query) -> Result<Option<T>> {
    let Some(cursor) = &query.cursor else { return Ok(None) };
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    match postcard::from_bytes::<(&str, T)>(&bytes) {
        Ok((of_list, last)) if of_list == list => Ok(Some(last)),
        _ => Err(Error::BadQuery(
            "cursor must be the `next` of an earlier reply with the same parameters".into(),
        )),
    }
}

/// The order of every ranking: largest first, and equal scores by name.
pub(super) fn in_order(a: &(Score, [String; 3]), b: &(Score, [String; 3])) -> Ordering {
    b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal).then_with(|| a.1.cmp(&b.1))
}

/// One page of a ranking.
pub(super) struct Page<Item> {
    list: String,
    limit: usize,
    after: Option<(Score, [String; 3])>,
    /// It holds one more than the limit, to tell whether there is a next page.
    top: Top<3, Score, Item>,
    /// The entries of all pages.
    pub matched: u64,
}

impl<Item> Page<Item> {
    pub fn first(limit: usize) -> Page<Item> {
        Page { list: String::new(), limit, after: None, top: Top::new(limit + 1), matched: 0 }
    }

    pub fn new(list: String, query: &Query) -> Result<Page<Item>> {
        Ok(Page { after: read_cursor(&list, query)?, list, ..Page::first(query.limit()) })
    }

    /// Names have to be looked up, so `names` is called only if the score stands a chance.
    pub fn offer(
        &mut self,
        score: Score,
        names: impl FnOnce() -> Result<[String; 3]>,
        item: Item,
    ) -> Result<()> {
        self.matched += 1;
        if self.top.is_beyond(&score) || self.after.as_ref().is_some_and(|after| score > after.0) {
            return Ok(());
        }
        let entry = (score, names()?);
        if self.after.as_ref().is_none_or(|after| in_order(after, &entry).is_lt()) {
            self.top.offer(score, entry.1.each_ref().map(String::as_str), || item);
        }
        Ok(())
    }

    /// The entries, and the cursor of the next page if there is one.
    pub fn finish(self) -> (Vec<([String; 3], Item)>, Option<String>) {
        let mut entries: Vec<_> = self.top.ranked().collect();
        let has_more = entries.len() > self.limit;
        entries.truncate(self.limit);
        let last = entries.last().filter(|_| has_more);
        let next = last.map(|(score, names, _)| cursor(&self.list, &(score, names)));
        (entries.into_iter().map(|(_, names, item)| (names, item)).collect(), next)
    }
}
