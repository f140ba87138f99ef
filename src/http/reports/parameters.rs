//! The reports' query parameters, declared once for the parser, its refusals and OpenAPI.

use axum::http::Uri;
use serde_json::{Value, json};

use crate::event::{Keyword, MAX_NAME_BYTES, one_of};
use crate::http::{Reason, Refusal};
use crate::report::{Query, Sort, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Scheduler,
    Tenant,
    Job,
    Search,
    Status,
    Sort,
    Resource,
    Limit,
}

impl Keyword for Parameter {
    const WORDS: &[(&str, Self)] = &[
        ("scheduler", Parameter::Scheduler),
        ("tenant", Parameter::Tenant),
        ("job", Parameter::Job),
        ("search", Parameter::Search),
        ("status", Parameter::Status),
        ("sort", Parameter::Sort),
        ("resource", Parameter::Resource),
        ("limit", Parameter::Limit),
    ];
}

/// What one report takes.
pub(super) struct Parameters {
    pub taken: &'static [Parameter],
    pub required: Option<Parameter>,
}

impl Parameters {
    pub const OVERVIEW: Parameters =
        Parameters { taken: &[Parameter::Scheduler, Parameter::Resource], required: None };
    pub const JOBS: Parameters = {
        use Parameter::*;
        Parameters {
            taken: &[Sort, Resource, Scheduler, Tenant, Job, Search, Status, Limit],
            required: None,
        }
    };
    pub const JOB: Parameters = {
        use Parameter::*;
        Parameters { taken: &[Scheduler, Tenant, Job, Resource, Limit], required: Some(Job) }
    };
    pub const PREEMPTIONS: Parameters = {
        use Parameter::*;
        Parameters { taken: &[Scheduler, Tenant, Job, Limit], required: None }
    };

    pub fn parse(&self, uri: &Uri) -> Result<Query, Refusal> {
        self.read(uri.query().unwrap_or("")).map_err(|fault| Reason::BadParameter.because(fault))
    }

    fn read(&self, text: &str) -> Result<Query, String> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(text).map_err(|error| error.to_string())?;
        let (mut query, mut given) = (Query::default(), Vec::new());
        for (name, value) in pairs {
            let Some(&parameter) = self.taken.iter().find(|known| known.name() == name) else {
                let known: Vec<_> = self.taken.iter().map(|known| known.name()).collect();
                let (name, known) = (quoted(&name), known.join(", "));
                return Err(format!("there is no parameter {name}; the parameters are: {known}"));
            };
            if given.contains(&parameter) {
                return Err(format!(
                    "{name} is given twice; give it once, as {}",
                    parameter.may_be()
                ));
            }
            given.push(parameter);
            parameter.set(&mut query, &value).ok_or_else(|| parameter.fault(&quoted(&value)))?;
        }
        match self.required.filter(|required| !given.contains(required)) {
            Some(missing) => Err(missing.fault("missing")),
            None => Ok(query),
        }
    }
}

/// The start of a caller's text, so that a refusal stays short.
pub(super) fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(64);
    format!("{:?}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

fn words<K: Keyword>() -> Vec<&'static str> {
    K::WORDS.iter().map(|(word, _)| *word).collect()
}

impl Parameter {
    /// `None` if the value is not one that it may have.
    fn set(self, query: &mut Query, value: &str) -> Option<()> {
        let lengths = self.shortest()..=MAX_NAME_BYTES;
        let text = || lengths.contains(&value.len()).then(|| value.to_owned());
        match self {
            Parameter::Scheduler => query.scheduler = Some(text()?),
            Parameter::Tenant => query.tenant = Some(text()?),
            Parameter::Job => query.job = Some(text()?),
            Parameter::Search => query.search = Some(text()?),
            Parameter::Resource => query.resource = Some(text()?),
            Parameter::Status => query.status = Some(Status::parse(value)?),
            Parameter::Sort => query.sort = Sort::parse(value)?,
            Parameter::Limit => {
                let is_allowed = |limit: &usize| (1..=Query::MAX_LIMIT).contains(limit);
                query.limit = Some(value.parse().ok().filter(is_allowed)?);
            }
        }
        Some(())
    }

    /// A scheduler or a tenant may have the empty name.
    fn shortest(self) -> usize {
        match self {
            Parameter::Job | Parameter::Resource => 1,
            _ => 0,
        }
    }

    fn fault(self, found: &str) -> String {
        format!("{} is {found}; it must be {}", self.name(), self.may_be())
    }

    fn may_be(self) -> String {
        match self {
            Parameter::Status => one_of(words::<Status>().into_iter()),
            Parameter::Sort => one_of(words::<Sort>().into_iter()),
            Parameter::Limit => format!("a whole number from 1 to {}", Query::MAX_LIMIT),
            _ => format!("text of {} to {MAX_NAME_BYTES} bytes", self.shortest()),
        }
    }

    pub fn schema(self) -> Value {
        match self {
            Parameter::Status => json!({ "enum": words::<Status>() }),
            Parameter::Sort => json!({ "enum": words::<Sort>(), "default": Sort::default() }),
            Parameter::Limit => json!({
                "type": "integer",
                "minimum": 1,
                "maximum": Query::MAX_LIMIT,
                "default": Query::DEFAULT_LIMIT,
            }),
            _ => {
                json!({ "type": "string", "minLength": self.shortest(), "maxLength": MAX_NAME_BYTES })
            }
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Parameter::Scheduler => "A scheduler's exact name. Empty means events that gave none.",
            Parameter::Tenant => "A tenant's exact name. Empty means events that gave none.",
            Parameter::Job => "A job's exact name.",
            Parameter::Search => "Text in the job's or the tenant's name, in any letter case.",
            Parameter::Sort => {
                "What to rank by: work lost, work caused to be lost, tasks lost, or offers vetoed."
            }
            Parameter::Resource => {
                "The resource to measure work in. The default is the first in which work was \
                 lost, of cpu, cpu_mhz, gpu, memory_bytes, disk_bytes and then the rest by name."
            }
            Parameter::Status => "What last happened to the job's tasks.",
            Parameter::Limit => "The most entries in each list.",
        }
    }
}
