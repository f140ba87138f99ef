//! The ids and keys that were counted lately, so that a retry counts once.

mod window;

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use window::Run;
pub use window::{DedupWindow, Lookup};

use super::{Changes, Component, Settings};
use crate::metrics::BadChange;
use crate::time::Now;

/// Each has its own window, so that a flood of posted ids cannot push out the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum DedupScope {
    PostedIds,
    IdempotencyKeys,
    SourceIds,
}

impl DedupScope {
    pub const ALL: [DedupScope; 3] =
        [DedupScope::PostedIds, DedupScope::IdempotencyKeys, DedupScope::SourceIds];
}

pub struct DedupSets([DedupWindow; DedupScope::ALL.len()]);

#[derive(Debug, Serialize, Deserialize)]
pub struct DedupChange<'a>(DedupScope, #[serde(borrow)] pub Run<'a>);

impl DedupSets {
    /// Needs no change in the journal: a replay is followed by the same expiry.
    pub fn expire(&mut self, now: Now) {
        self.0.iter_mut().for_each(|window| window.expire(now.steady));
    }
}

impl Index<DedupScope> for DedupSets {
    type Output = DedupWindow;

    fn index(&self, scope: DedupScope) -> &DedupWindow {
        &self.0[scope as usize]
    }
}

impl IndexMut<DedupScope> for DedupSets {
    fn index_mut(&mut self, scope: DedupScope) -> &mut DedupWindow {
        &mut self.0[scope as usize]
    }
}

impl Component for DedupSets {
    type Change<'a> = DedupChange<'a>;
    /// For each scope, the number from which on its ids are in the new file.
    type Cursor = [u64; DedupScope::ALL.len()];

    fn new(settings: &Settings) -> DedupSets {
        DedupSets(DedupScope::ALL.map(|_| DedupWindow::new(settings.max_ids)))
    }

    fn apply(&mut self, DedupChange(scope, run): DedupChange<'_>, _: Now) -> Result<(), BadChange> {
        self[scope].apply(&run);
        Ok(())
    }

    fn save_first(&self, saved_from: &mut Self::Cursor, out: &mut Changes) {
        for scope in DedupScope::ALL {
            let anchor = self[scope].anchor();
            saved_from[scope as usize] = anchor.first;
            out.push(DedupChange(scope, anchor));
        }
    }

    fn save_next(&self, saved_from: &mut Self::Cursor, out: &mut Changes) -> bool {
        let next = |scope| Some((scope, self[scope].run_before(saved_from[scope as usize])?));
        let Some((scope, run)) = DedupScope::ALL.into_iter().find_map(next) else { return false };
        saved_from[scope as usize] = run.first;
        out.push(DedupChange(scope, run));
        true
    }

    fn save_staged(&self, now: Now, out: &mut Changes) {
        for scope in DedupScope::ALL {
            if let Some(run) = self[scope].staged(now.steady) {
                out.push(DedupChange(scope, run));
            }
        }
    }

    fn clear_staged(&mut self) {
        self.0.iter_mut().for_each(DedupWindow::clear_staged);
    }

    fn finish_replay(&mut self, _: &Settings, now: Now) -> Result<(), BadChange> {
        self.0.iter_mut().for_each(|window| window.finish_replay(now.steady));
        Ok(())
    }
}
