//! The counting core: from a batch of events to series, and from series to Prometheus text.
//!
//! Nothing here does I/O, waits or reads a clock.

mod buckets;
mod catalogue;
mod column;
mod expiry;
mod exposition;
mod fold;
mod hold;
mod label;
mod names;
mod room;
mod rules;
mod saved;
mod table;
mod tally;
mod view;

pub use buckets::{Bounds, Buckets};
pub use catalogue::{Family, Scope, Spec};
pub use column::SeriesId;
pub use exposition::Scrape;
pub use hold::{Holds, Showing};
pub use label::{Label, OTHER, UNKNOWN, USUAL_RESOURCES};
pub use saved::{Mismatch, SavedSeries};
pub use table::{Limits, Table};
pub use tally::{Locked, count};
pub use view::{RowView, SeriesView};
