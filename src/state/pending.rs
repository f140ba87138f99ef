//! The levels of what waits, as a component. `metrics/pending/update.rs` does the work.

use super::{Changes, Component, Settings};
use crate::metrics::{BadChange, PendingChange, PendingLevels};
use crate::time::Now;

impl Component for PendingLevels {
    type Change<'a> = PendingChange<'a>;
    /// The origin of the last level that was saved.
    type Cursor = Option<u64>;

    fn new(settings: &Settings) -> PendingLevels {
        PendingLevels::new(settings.limits)
    }

    fn apply(&mut self, change: PendingChange<'_>, _: Now) -> Result<(), BadChange> {
        PendingLevels::apply(self, change)
    }

    fn save_next(&self, origin: &mut Option<u64>, out: &mut Changes) -> bool {
        *origin = self.save_after(*origin, |change| out.push(change));
        origin.is_some()
    }

    fn save_staged(&self, now: Now, out: &mut Changes) {
        self.staged(now).for_each(|change| out.push(change));
    }

    fn clear_staged(&mut self) {
        PendingLevels::clear_staged(self);
    }

    fn finish_replay(&mut self, _: &Settings, now: Now) -> Result<(), BadChange> {
        PendingLevels::finish_replay(self, now);
        Ok(())
    }
}
