//! Relative links between the pages.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::http::reports::parameters::Parameter;
use crate::metrics::UNKNOWN;
use crate::report::{JobName, Query, Sort};

pub(super) struct Link {
    path: &'static str,
    parameters: BTreeMap<&'static str, String>,
}

impl Link {
    /// With all that the query asks for.
    pub fn to(path: &'static str, query: &Query) -> Link {
        let sort = Some(query.sort).filter(|sort| *sort != Sort::default());
        let given = [
            (Parameter::Window, query.when.window.clone()),
            (Parameter::From, query.when.from.clone()),
            (Parameter::To, query.when.to.clone()),
            (
                Parameter::Tz,
                query.when.tz.as_ref().and_then(|tz| tz.iana_name()).map(str::to_owned),
            ),
            (Parameter::Scheduler, query.scheduler.clone()),
            (Parameter::Tenant, query.tenant.clone()),
            (Parameter::Job, query.job.clone()),
            (Parameter::Search, query.search.clone()),
            (Parameter::Status, query.status.map(|status| status.name().to_owned())),
            (Parameter::Sort, sort.map(|sort| sort.name().to_owned())),
            (Parameter::Resource, query.resource.clone()),
            (Parameter::Limit, query.limit.map(|limit| limit.to_string())),
        ];
        let given = given.into_iter().filter_map(|(name, value)| Some((name.name(), value?)));
        Link { path, parameters: given.collect() }
    }

    /// A job's page, in the resource that the reader has chosen.
    pub fn job(name: &JobName, query: &Query) -> Link {
        let [scheduler, tenant, job] = [&name.scheduler, &name.tenant, &name.job]
            .map(|name| Some(name.clone()).filter(|name| !name.is_empty()));
        let (when, resource) = (query.when.clone(), query.resource.clone());
        Link::to("job", &Query { when, scheduler, tenant, job, resource, ..Query::default() })
    }

    /// The jobs behind a row of the matrix. Unnamed preemptors have no tenant, but a job of theirs.
    pub fn preemptors(tenant: &str, query: &Query) -> Link {
        let filter = if tenant == UNKNOWN { Parameter::Job } else { Parameter::Tenant };
        Link::to("jobs", &Query { sort: Sort::Caused, ..query.clone() }).with(filter.name(), tenant)
    }

    pub fn with(mut self, parameter: &'static str, value: impl ToString) -> Link {
        self.parameters.insert(parameter, value.to_string());
        self
    }

    pub fn without(mut self, parameter: &str) -> Link {
        self.parameters.remove(parameter);
        self
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = serde_urlencoded::to_string(&self.parameters).unwrap_or_default();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}
