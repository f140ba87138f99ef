//! The views, one for each address.

mod api;
mod job;
mod jobs;
mod losses;
mod overview;
mod pending;
mod policy;
mod preemptions;
mod sources;
mod statement;
mod tenant;

use askama::Template;

pub use self::api::api;
use super::Visit;
use super::frame::Frame;
use super::layout::Page;
use super::link::{Choice, Link};
use super::stop::Result;
use crate::http::reports::parameters::Parameters;

/// The keys of `losses` that tell jobs apart.
const VICTIM_JOBS: &str = "scheduler,tenant,job";
const PREEMPTOR_JOBS: &str = "scheduler,preemptor_tenant,preemptor_job";

pub struct View {
    /// As a link spells it.
    pub path: &'static str,
    /// It takes those of this report, and `resource`.
    pub parameters: &'static Parameters,
    pub make: fn(&mut Frame<'_>, &Visit) -> Result<Page>,
}

pub static VIEWS: [View; 9] = [
    View { path: "./", parameters: &Parameters::OVERVIEW, make: overview::view },
    View { path: "jobs", parameters: &Parameters::JOBS, make: jobs::view },
    View { path: "job", parameters: &Parameters::JOB, make: job::view },
    View { path: "tenant", parameters: &Parameters::STATEMENT, make: tenant::view },
    View { path: "pending", parameters: &Parameters::JOBS, make: pending::view },
    View { path: "preemptions", parameters: &Parameters::PREEMPTIONS, make: preemptions::view },
    View { path: "losses", parameters: &Parameters::LOSSES, make: losses::view },
    View { path: "statement", parameters: &Parameters::STATEMENT, make: statement::view },
    View { path: "policy", parameters: &Parameters::LOSSES, make: policy::view },
];

/// What the link shows, from a route of the API.
fn downloads(link: &Link, route: &'static str, parameters: &Parameters) -> Vec<Choice> {
    let json = link.for_api(route, parameters);
    vec![Choice::new("Download CSV", json.with("format", "csv")), Choice::new("JSON", json)]
}

/// Links that split these victims' work by each key.
fn breakdowns(victims: &Link, current: Option<&str>) -> Vec<Choice> {
    let keys = [
        ("tenant", "Tenant"),
        (VICTIM_JOBS, "Job"),
        ("preemptor_tenant", "Preempting tenant"),
        (PREEMPTOR_JOBS, "Preempting job"),
        ("node", "Node"),
        ("tier", "Tier"),
        ("cause", "Cause"),
        ("scheduler", "Scheduler"),
        ("day", "Day"),
        ("hour", "Hour"),
    ];
    let choice = |(by, text)| {
        Choice::new(text, victims.at("losses").with("by", by)).current_if(current == Some(by))
    };
    keys.into_iter().map(choice).collect()
}

#[derive(Template)]
#[template(path = "views/message.html", config = "src/http/reports/page/askama.toml")]
struct Message {
    text: String,
    choices: Vec<Choice>,
}

/// A page that only says something, and offers ways on.
pub fn message(title: impl ToString, text: String, choices: Vec<Choice>) -> Page {
    Page { is_bare: true, ..Page::new(title, Message { text, choices }) }
}
