//! Ids for events that have none.
//!
//! The id is a hash of the event, and its number among the equal events in the file. So equal lines
//! each count, and each has the same id in any other file that covers the same time. The history
//! stores these ids, so the recipe must stay.

use std::collections::HashMap;

use crate::event::{self, Batch, RawEvent};

#[derive(Default)]
pub(super) struct Ids {
    /// By the event's time and the hash of its content.
    copies: HashMap<(u64, u64), u32>,
}

impl Ids {
    /// The event with an id, or `None` if it needs none or is for the exporter to refuse.
    pub fn add_to(&mut self, json: &[u8]) -> Option<Vec<u8>> {
        let mut raw =
            serde_json::from_slice::<RawEvent>(json).ok().filter(|it| it.get("id").is_none())?;
        let mut batch = Batch::default();
        event::decode(json, &mut batch, &mut |_| true).ok()?;
        let event = batch.events().first()?;
        let (time, hash) = (event.time?, event.content_hash()?);
        let copy = self.copies.entry((time.0, hash)).or_default();
        *copy += 1;
        raw.set("id", format_args!("import/{hash:x}-{copy}"));
        serde_json::to_vec(&raw).ok()
    }
}
