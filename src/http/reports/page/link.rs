//! Relative links between the pages. A link also stands for the query that it would ask, so a
//! figure and the page behind it are made from the same parameters.

use std::fmt::{self, Display};

use jiff::Timestamp;

use crate::http::Refusal;
use crate::http::reports::parameters::Parameters;
use crate::report::Query;

pub const DEFAULT_WINDOW: &str = "7d";
/// The API means this by no window at all.
pub const WHOLE_HISTORY: &str = "all";
const PERIOD: [&str; 3] = ["window", "from", "to"];

#[derive(Clone)]
pub struct Link {
    pub path: &'static str,
    pub parameters: Vec<(&'static str, String)>,
}

impl Link {
    pub fn to(path: &'static str) -> Link {
        Link { path, parameters: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    pub fn at(&self, path: &'static str) -> Link {
        Link { path, ..self.clone() }
    }

    /// Replaces the parameter's value.
    pub fn with(&self, name: &'static str, value: impl ToString) -> Link {
        self.without(name).and(name, value)
    }

    /// Adds a value beside those that the parameter has.
    pub fn and(mut self, name: &'static str, value: impl ToString) -> Link {
        self.parameters.push((name, value.to_string()));
        self
    }

    pub fn without(&self, name: &str) -> Link {
        self.keeping(|known| known != name)
    }

    pub fn keeping(&self, keep: impl Fn(&str) -> bool) -> Link {
        let parameters = self.parameters.iter().filter(|(name, _)| keep(name)).cloned();
        Link { path: self.path, parameters: parameters.collect() }
    }

    /// To another view, with what follows every link: the period, the scheduler and the resource.
    pub fn onward(&self, path: &'static str) -> Link {
        let follows = |name: &str| matches!(name, "tz" | "scheduler" | "resource");
        self.keeping(|name| PERIOD.contains(&name) || follows(name)).at(path)
    }

    /// `None` if the period is given by its ends.
    pub fn window(&self) -> Option<&str> {
        let has_ends = self.get("from").or(self.get("to")).is_some();
        self.get("window").or((!has_ends).then_some(DEFAULT_WINDOW))
    }

    pub fn without_period(&self) -> Link {
        self.keeping(|name| !PERIOD.contains(&name))
    }

    pub fn in_window(&self, window: impl ToString) -> Link {
        self.without_period().and("window", window)
    }

    pub fn between(&self, from: Timestamp, to: Timestamp) -> Link {
        self.without_period().and("from", from).and("to", to)
    }

    /// The same question, as a route of the API takes it.
    pub fn for_api(&self, path: &'static str, parameters: &Parameters) -> Link {
        let link = self.keeping(|name| parameters.taken().any(|taken| taken.name() == name));
        match self.window() {
            Some(WHOLE_HISTORY) => link.without("window").at(path),
            Some(window) => link.with("window", window).at(path),
            None => link.at(path),
        }
    }

    pub fn query(&self, parameters: &Parameters) -> Result<Query, Refusal> {
        parameters.read(self.for_api(self.path, parameters).parameters)
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = serde_urlencoded::to_string(&self.parameters).unwrap_or_default();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

/// A link with its words.
pub struct Choice {
    pub text: String,
    pub link: Link,
    pub is_current: bool,
}

impl Choice {
    pub fn new(text: impl ToString, link: Link) -> Choice {
        Choice { text: text.to_string(), link, is_current: false }
    }

    pub fn current_if(self, is_current: bool) -> Choice {
        Choice { is_current, ..self }
    }
}
