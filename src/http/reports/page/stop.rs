//! Why a view is not shown, and where its reader might go instead.

use super::link::Choice;
use crate::http::reports::turn::Failure;
use crate::http::{Reason, Refusal};
use crate::report;

pub type Result<T> = std::result::Result<T, Stop>;

pub enum Stop {
    /// The address names something that does not exist.
    NotFound {
        title: String,
        text: String,
        choices: Vec<Choice>,
    },
    Failed(Failure),
}

impl Stop {
    pub fn not_found(title: impl ToString, text: impl ToString) -> Stop {
        Stop::NotFound { title: title.to_string(), text: text.to_string(), choices: Vec::new() }
    }

    pub fn offering(mut self, more: impl IntoIterator<Item = Choice>) -> Stop {
        if let Stop::NotFound { choices, .. } = &mut self {
            choices.extend(more);
        }
        self
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Stop {
        Stop::Failed(refusal.into())
    }
}

impl From<report::Error> for Stop {
    fn from(error: report::Error) -> Stop {
        Stop::Failed(error.into())
    }
}

/// The heading of the page that a refusal is shown as.
pub fn title(reason: Reason) -> &'static str {
    match reason {
        Reason::BadToken => "Sign in to see this page",
        Reason::Forbidden => "This page is not open to you",
        Reason::BadParameter => "This address has a mistake",
        Reason::NotFound => "No such page",
        _ => "This page cannot be shown just now",
    }
}
