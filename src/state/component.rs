//! What every kind of stored state does, and the code that does it for all of them.

use crate::metrics::{BadChange, Buckets, Limits};
use crate::record;
use crate::state::Change;
use crate::time::Now;

/// The limits that the state is kept within.
#[derive(Clone, Debug)]
pub struct Settings {
    pub limits: Limits,
    pub max_ids: usize,
    pub buckets: Buckets,
}

pub trait Component {
    /// What the journal says about it. This is stored in postcard's format, which numbers variants
    /// and leaves fields unnamed: add variants at the end with a new format version, and change none.
    type Change<'a>;
    /// How far a checkpoint has saved it.
    type Cursor: Clone + Default;

    fn new(settings: &Settings) -> Self;

    /// `now` is the time of the commit that stored the change.
    fn apply(&mut self, change: Self::Change<'_>, now: Now) -> Result<(), BadChange>;

    /// Writes the next small piece of it for a checkpoint, and returns whether there is more.
    ///
    /// Commits go on between the pieces. So `apply` must cope with a change to a piece that is
    /// saved only later, and with a piece that it has already from the file before.
    fn save_next(&self, cursor: &mut Self::Cursor, out: &mut Changes) -> bool;

    /// Writes what must stand in a new file before any other change to it.
    fn save_first(&self, _cursor: &mut Self::Cursor, _out: &mut Changes) {}

    /// Writes what a reader needs in order to understand the changes that this process writes.
    fn describe(&self, _out: &mut Changes) {}

    /// Writes the changes that the committer has staged in it, unseen by readers. That is how a
    /// later event in a commit can depend on an earlier one.
    fn save_staged(&self, _now: Now, _out: &mut Changes) {}

    /// Ends a commit, whether or not its changes were stored and applied.
    fn clear_staged(&mut self) {}

    /// Called once, when all of the journal has been applied.
    fn finish_replay(&mut self, _settings: &Settings, _now: Now) -> Result<(), BadChange> {
        Ok(())
    }
}

/// Changes, encoded one after another as the journal holds them.
#[derive(Default)]
pub struct Changes(pub Vec<u8>);

impl Changes {
    pub fn push<'a>(&mut self, change: impl Into<Change<'a>>) {
        record::append(&mut self.0, &change.into());
    }

    pub fn append(&mut self, others: &Changes) {
        self.0.extend_from_slice(&others.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Declares `State`, with a field for each component, and the methods that visit them all.
macro_rules! list {
    ($($field:ident: $component:ident, $change:ident;)*) => {
        /// Readers never see it run ahead of the store.
        pub struct State { $(pub $field: $component,)* }

        #[derive(Debug, serde::Serialize, serde::Deserialize)]
        pub enum Change<'a> { $($component(#[serde(borrow)] $change<'a>),)* }

        $(impl<'a> From<$change<'a>> for Change<'a> {
            fn from(change: $change<'a>) -> Change<'a> {
                Change::$component(change)
            }
        })*

        /// How far a checkpoint has saved each component; `None` once that is all saved.
        #[derive(Clone)]
        pub struct Cursor { $($field: Option<<$component as Component>::Cursor>,)* }

        impl State {
            pub fn new(settings: &Settings) -> State {
                State { $($field: <$component as Component>::new(settings),)* }
            }

            /// Applies the bytes of some [`Changes`].
            pub fn apply(
                &mut self,
                mut changes: &[u8],
                now: $crate::time::Now,
            ) -> Result<(), $crate::metrics::BadChange> {
                while !changes.is_empty() {
                    let change;
                    (change, changes) = postcard::take_from_bytes(changes)
                        .map_err(|_| $crate::metrics::BadChange::Damaged("a change is unreadable"))?;
                    match change {
                        $(Change::$component(change) => Component::apply(&mut self.$field, change, now)?,)*
                    }
                }
                Ok(())
            }

            pub fn save_first(&self, out: &mut Changes) -> Cursor {
                let mut cursor = Cursor { $($field: None,)* };
                $(self.$field.save_first(cursor.$field.insert(Default::default()), out);)*
                cursor
            }

            /// Returns false, and writes nothing, once all is saved.
            pub fn save_next(&self, cursor: &mut Cursor, out: &mut Changes) -> bool {
                $(if cursor.$field.is_some() {
                    cursor.$field.take_if(|cursor| !self.$field.save_next(cursor, out));
                    return true;
                })*
                false
            }

            pub fn describe(&self, out: &mut Changes) {
                $(self.$field.describe(out);)*
            }

            pub fn save_staged(&self, now: $crate::time::Now, out: &mut Changes) {
                $(Component::save_staged(&self.$field, now, out);)*
            }

            pub fn clear_staged(&mut self) {
                $(Component::clear_staged(&mut self.$field);)*
            }

            pub fn finish_replay(
                &mut self,
                settings: &Settings,
                now: $crate::time::Now,
            ) -> Result<(), $crate::metrics::BadChange> {
                $(Component::finish_replay(&mut self.$field, settings, now)?;)*
                Ok(())
            }
        }
    };
}

pub(super) use list;
