//! Answers to an operator's questions, as plain types that the API and the web page both show.
//!
//! All that a report says of preemptions and lost work comes from one snapshot of the history.
//! What it says of placement comes from the series, at their true values whatever scrapers are
//! shown. A report blocks its thread, holds the lock on the series for a slice at a time, and
//! takes bounded memory however large the history is.

mod allocator;
mod census;
mod csv;
mod directory;
mod filter;
mod flows;
mod groups;
mod health;
mod job;
mod jobs;
mod losses;
mod offers;
mod overview;
mod paging;
mod pending;
mod period;
mod placement;
mod preemptions;
mod query;
mod rank;
mod reasons;
mod scan;
mod standing;
mod statement;
mod when;
pub mod words;
mod work;

use jiff::tz::TimeZone;

pub use allocator::Allocator;
pub use census::{JobName, JobTotals};
pub use directory::{Directory, Names, directory};
pub use filter::{filed_tenant, listed_tenant};
pub use flows::{Flow, Flows};
pub use health::Health;
pub use job::{Counterparts, Job, job};
pub use jobs::{Jobs, jobs, jobs_csv};
pub use losses::{Key, LossRow, Losses, Sum, losses, losses_csv};
pub use offers::{Bucket, Offers};
pub use overview::{Overview, overview};
pub use pending::Pending;
pub use period::{MissingCause, Period};
pub use placement::{Status, VetoedOffers};
pub use preemptions::{Preemption, Preemptions, preemptions, preemptions_csv};
pub use query::{Query, Sort};
pub use statement::{Account, Statement, cost, statement};
pub use when::{When, parse_time};
pub use work::{Loss, Work, in_hours, order};

use crate::config::{Config, Prices};
use crate::history::{self, Snapshot, Window};
use crate::state::Reader;
use crate::time::Time;

/// The settings that reports use. A reload replaces them.
pub struct Settings {
    pub timezone: TimeZone,
    pub prices: Prices,
}

impl Settings {
    pub fn of(config: &Config) -> Settings {
        Settings { timezone: config.history.timezone.0.clone(), prices: config.prices.clone() }
    }
}

/// What a report is made from. Reports made from the same one agree with each other.
pub struct Context<'a> {
    pub history: &'a Snapshot,
    pub state: &'a Reader,
    pub settings: &'a Settings,
    pub now: Time,
}

impl Context<'_> {
    pub fn zone<'z>(&'z self, query: &'z Query) -> &'z TimeZone {
        query.when.tz.as_ref().unwrap_or(&self.settings.timezone)
    }

    fn window(&self, query: &Query) -> Result<Window> {
        query.when.resolve(self.now, self.zone(query)).map_err(Error::BadQuery)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadQuery(String),
    #[error(transparent)]
    History(#[from] history::Error),
    /// Whoever was reading a CSV has gone.
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
