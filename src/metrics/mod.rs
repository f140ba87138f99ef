//! The counting core: from a batch of events to series, and from series to Prometheus text.
//!
//! Nothing here does I/O, waits or reads a clock.

mod buckets;
mod catalogue;
mod column;
mod encode;
mod exemplars;
mod expiry;
mod fold;
mod hold;
mod interner;
mod label;
mod lookahead;
pub mod packed;
mod pending;
mod prefetch;
mod quota;
mod row;
mod rules;
mod saved;
mod scrape;
mod staged;
mod status;
mod table;
mod tally;
mod view;

pub use buckets::{Bounds, Buckets};
pub use catalogue::{Family, Scope, Spec};
pub use column::{Activity, SeriesId};
pub use encode::Format;
pub use hold::{HoldStart, Holds};
pub use label::{Label, OTHER, UNKNOWN};
pub use pending::{GAUGES, JobLevel, PendingChange, PendingLevels};
pub use saved::{BadChange, SavedSeries, TableChange};
pub use scrape::Scrape;
pub use status::{Attempt, AttemptOutcome, JobStatus};
pub use table::{Limits, Table};
pub use tally::{Locked, count};
pub use view::{RowView, SeriesView};
