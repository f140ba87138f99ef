//! The history: every victim of a preemption under the time it happened, kept in SQLite.
//!
//! A commit encodes its events as [`Facts`], the one [`Writer`] files them, and each report reads a
//! [`Snapshot`]. All of it is synchronous, and none of it reads a clock.
//!
//! The file holds the same victims at three grains, which one transaction changes together:
//!
//! - A row of `victims` is one victim, whole. Lists and other people's tools read these.
//! - A [`Pack`] holds the figures of about a thousand victims of one day, column by column. It
//!   serves as the index on time, and is read some thirty times as fast as the rows.
//! - A row of `tenant_days` holds one tenant's sums for one day. Statements read these.
//!
//! SQLite does not check what its pages hold, so every record has a checksum, and every record is
//! counted by the one above it: days by `meta`, packs and sums by their day, and rows by their
//! pack. So damage gives [`Error::Damaged`], and never a smaller figure.

mod column;
mod copy;
mod database;
mod day;
mod error;
mod facts;
mod filing;
mod gaps;
mod inserter;
mod names;
mod opening;
mod pack;
mod removal;
mod seen;
mod snapshot;
mod sums;
#[cfg(test)]
mod tests;
mod victims;
mod window;
mod writer;

pub use copy::copy;
pub use database::FILE;
pub use error::Error;
pub use facts::{Facts, Kind};
pub use filing::Filed;
pub use gaps::Gap;
pub use names::{Dimension, NameId, UNKNOWN};
pub use opening::{Account, Measure, Opening};
pub use pack::Pack;
pub use snapshot::{Cancel, Coverage, Snapshot};
pub use sums::{ResourceSums, TenantSums};
pub use victims::{DecisionId, Victim};
pub use window::Window;
pub use writer::Writer;

pub type Result<T, E = Error> = std::result::Result<T, E>;
