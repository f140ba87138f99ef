//! Answers to an operator's questions, as plain types that the API and the web page both show.
//!
//! A report reads true values, whatever scrapers are shown. It blocks its thread, holds the lock
//! for a slice of the table at a time, and is bounded in size however large the table is.

mod allocator;
mod flows;
mod health;
mod job;
mod jobs;
mod offers;
mod overview;
mod period;
mod placement;
mod preemptions;
mod query;
mod rank;
mod scan;
mod totals;
mod work;

pub use flows::Flows;
pub use health::Health;
pub use job::{Counterparts, Job, job};
pub use jobs::{Jobs, jobs};
pub use offers::{Bucket, Offers};
pub use overview::{Overview, overview};
pub use placement::Status;
pub use preemptions::{Preemption, Preemptions, preemptions};
pub use query::{Query, Sort};
pub use totals::{JobName, JobTotals};
pub use work::Loss;
