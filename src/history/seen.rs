//! Telling an event that the history has from a new one, however late it comes again.
//!
//! This goes for events with a time of their own. Each is noted under its id or, if it has none,
//! under its content:
//!
//! | The event is | It is new |
//! |---|---|
//! | posted, with an id | if the id is |
//! | posted, with none | always, since equal events may really have happened |
//! | imported, with none | if the import has had more of them than the history |
//! | imported, with an id | if the id is, unless it can claim an equal event that came with none |

use foldhash::HashMap;
use rusqlite::{CachedStatement, Connection};

use super::facts::Identity;
use super::filing::Origin;
use super::{NameId, Result};

pub(super) struct Seen<'t> {
    add_copy: CachedStatement<'t>,
    raise_copies: CachedStatement<'t>,
    claim_copy: CachedStatement<'t>,
    /// How often this import has had each event that has no id.
    occurrences: HashMap<Identity, u32>,
}

impl<'t> Seen<'t> {
    pub fn new(database: &'t Connection) -> Result<Seen<'t>> {
        Ok(Seen {
            add_copy: database.prepare_cached(
                "INSERT INTO seen VALUES (?, ?, ?, 1, 0)
                 ON CONFLICT DO UPDATE SET copies = copies + 1",
            )?,
            raise_copies: database.prepare_cached(
                "INSERT INTO seen VALUES (?1, ?2, ?3, ?4, 0)
                 ON CONFLICT DO UPDATE SET copies = ?4 WHERE copies < ?4",
            )?,
            claim_copy: database.prepare_cached(
                "UPDATE seen SET claimed = claimed + 1
                 WHERE second = ? AND hash = ? AND claimed < copies",
            )?,
            occurrences: HashMap::default(),
        })
    }

    /// Notes the event as well.
    pub fn is_new(&mut self, event: Identity, scheduler: NameId, origin: Origin) -> Result<bool> {
        let (second, content) = (event.second as i64, event.content);
        let mut raise = |hash, copies| self.raise_copies.execute((second, hash, scheduler, copies));
        Ok(match (origin, event.id) {
            (Origin::Commit(_), Some(id)) => raise(id, 1)? > 0,
            (Origin::Commit(_), None) => self.add_copy.execute((second, content, scheduler))? > 0,
            (Origin::Import, None) => {
                let copies = self.occurrences.entry(event).or_default();
                *copies += 1;
                raise(content, *copies)? > 0
            }
            (Origin::Import, Some(id)) => {
                raise(id, 1)? > 0 && self.claim_copy.execute((second, content))? == 0
            }
        })
    }
}
