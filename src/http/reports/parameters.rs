//! The reports' query parameters, declared once for the parser, its refusals and OpenAPI.

use std::time::Duration;

use axum::http::Uri;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use strum::VariantNames;

use crate::config::{Interval, Zone};
use crate::event::{MAX_NAME_BYTES, one_of};
use crate::http::{Reason, Refusal};
use crate::report::{self, Key, Query, When};

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Parameter {
    Window,
    From,
    To,
    Tz,
    Format,
    Scheduler,
    Tenant,
    Job,
    VictimTenant,
    VictimJob,
    Tier,
    Node,
    Cause,
    PreemptorTenant,
    PreemptorJob,
    PreemptorTier,
    ExceptVictimTenant,
    ExceptPreemptorTenant,
    Hour,
    Id,
    By,
    RuntimeBelow,
    CheckpointEvery,
    Search,
    Status,
    Pending,
    Sort,
    Resource,
    Limit,
    Cursor,
}

use Parameter::*;

/// Every report takes these.
const PERIOD: &[Parameter] = &[Window, From, To, Tz];
const FILTERS: &[Parameter] = &[
    Scheduler,
    Tenant,
    Job,
    VictimTenant,
    VictimJob,
    Tier,
    Node,
    Cause,
    PreemptorTenant,
    PreemptorJob,
    PreemptorTier,
    ExceptVictimTenant,
    ExceptPreemptorTenant,
    Hour,
    RuntimeBelow,
];
/// The most tenants that a query may leave out on one side.
const MOST_EXCEPTED: usize = 16;
const FORMATS: &[&str] = &["json", "csv"];

/// What one report takes.
pub(super) struct Parameters {
    own: &'static [&'static [Parameter]],
    pub required: Option<Parameter>,
}

impl Parameters {
    pub const OVERVIEW: Parameters = Parameters { own: &[&[Scheduler, Resource]], required: None };
    pub const STATEMENT: Parameters = Parameters { own: &[&[Scheduler, Tenant]], required: None };
    pub const LOSSES: Parameters = Parameters {
        own: &[&[By, Resource], FILTERS, &[CheckpointEvery, Limit, Cursor]],
        required: None,
    };
    pub const PREEMPTIONS: Parameters =
        Parameters { own: &[FILTERS, &[Id, Limit, Cursor]], required: None };
    pub const JOBS: Parameters = Parameters {
        own: &[&[Sort, Resource, Scheduler, Tenant, Job, Search, Status, Pending, Limit, Cursor]],
        required: None,
    };
    pub const JOB: Parameters =
        Parameters { own: &[&[Scheduler, Tenant, Job, Resource, Limit]], required: Some(Job) };

    /// All that its route of the API takes.
    pub fn taken(&self) -> impl Iterator<Item = Parameter> + Clone {
        self.own.iter().copied().chain([PERIOD, &[Format]]).flatten().copied()
    }

    pub fn parse(&self, uri: &Uri) -> Result<Query, Refusal> {
        let pairs = serde_urlencoded::from_str(uri.query().unwrap_or(""));
        self.read::<String>(pairs.map_err(|error| Reason::BadParameter.because(error))?)
    }

    pub fn read<Name: AsRef<str>>(&self, pairs: Vec<(Name, String)>) -> Result<Query, Refusal> {
        let (refuse, taken) = (|fault: String| Reason::BadParameter.because(fault), self.taken());
        let (mut query, mut given) = (Query::default(), Vec::new());
        for (name, value) in pairs {
            let name = name.as_ref();
            let Some(parameter) = taken.clone().find(|known| known.name() == name) else {
                let (name, known) = (quoted(name), Vec::from_iter(taken.map(Parameter::name)));
                let known = known.join(", ");
                return Err(refuse(format!(
                    "there is no parameter {name}; the parameters are: {known}"
                )));
            };
            if given.contains(&parameter) && !parameter.is_list() {
                let may_be = parameter.may_be();
                return Err(refuse(format!("{name} is given twice; give it once, as {may_be}")));
            }
            given.push(parameter);
            let is_valid = parameter.set(&mut query, &value);
            is_valid.ok_or_else(|| refuse(parameter.fault(&quoted(&value))))?;
        }
        match self.required.filter(|required| !given.contains(required)) {
            Some(missing) => Err(refuse(missing.fault("missing"))),
            None => Ok(query),
        }
    }
}

/// The start of a caller's text, so that a refusal stays short.
pub(super) fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(64);
    format!("{:?}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

fn duration(text: &str) -> Option<Duration> {
    text.parse().ok().map(|Interval(duration)| duration).filter(|duration| !duration.is_zero())
}

fn except(tenants: &mut Vec<String>, tenant: String) -> Option<()> {
    (tenants.len() < MOST_EXCEPTED).then(|| tenants.push(tenant))
}

fn keys(list: &str) -> Option<Vec<Key>> {
    let keys: Vec<Key> =
        list.split(',').map(|key| key.trim().parse().ok()).collect::<Option<_>>()?;
    let is_repeated = |position| keys[..position].contains(&keys[position]);
    (keys.len() <= Key::MOST && !(0..keys.len()).any(is_repeated)).then_some(keys)
}

impl Parameter {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `None` if the value is not one that it may have.
    fn set(self, query: &mut Query, value: &str) -> Option<()> {
        let lengths = self.shortest()..=MAX_NAME_BYTES;
        let text = || lengths.contains(&value.len()).then(|| value.to_owned());
        let time = || report::parse_time(value, &TimeZone::UTC).map(|_| value.to_owned());
        match self {
            Window => query.when.window = Some(text().filter(|it| When::is_window(it))?),
            From => query.when.from = Some(time()?),
            To => query.when.to = Some(time()?),
            Tz => query.when.tz = Some(value.parse::<Zone>().ok()?.0),
            Format => {
                query.is_csv = *FORMATS.iter().find(|it| it.eq_ignore_ascii_case(value))? == "csv";
            }
            Scheduler => query.scheduler = Some(text()?),
            Tenant => query.tenant = Some(text()?),
            Job => query.job = Some(text()?),
            VictimTenant => query.victim_tenant = Some(text()?),
            VictimJob => query.victim_job = Some(text()?),
            Tier => query.tier = Some(text()?),
            Node => query.node = Some(text()?),
            Cause => query.cause = Some(text()?.to_lowercase()),
            PreemptorTenant => query.preemptor_tenant = Some(text()?),
            PreemptorJob => query.preemptor_job = Some(text()?),
            PreemptorTier => query.preemptor_tier = Some(text()?),
            ExceptVictimTenant => except(&mut query.except_victim_tenants, text()?)?,
            ExceptPreemptorTenant => except(&mut query.except_preemptor_tenants, text()?)?,
            Hour => query.hour = Some(value.parse().ok().filter(|hour| (0..24).contains(hour))?),
            Id => query.id = Some(value.parse().ok()?),
            By => query.by = keys(value)?,
            RuntimeBelow => query.runtime_below = Some(duration(value)?),
            CheckpointEvery => query.checkpoint_every = Some(duration(value)?),
            Search => query.search = Some(text()?),
            Status => query.status = Some(value.parse().ok()?),
            Pending => query.pending = Some(value.to_ascii_lowercase().parse().ok()?),
            Sort => query.sort = value.parse().ok()?,
            Resource => query.resource = Some(text()?),
            Limit => {
                let is_allowed = |limit: &usize| (1..=Query::MAX_LIMIT).contains(limit);
                query.limit = Some(value.parse().ok().filter(is_allowed)?);
            }
            Cursor => query.cursor = Some(value.to_owned()),
        }
        Some(())
    }

    /// Whether it may be given more than once.
    fn is_list(self) -> bool {
        matches!(self, ExceptVictimTenant | ExceptPreemptorTenant)
    }

    /// Most names may be empty, which means that the event gave none.
    fn shortest(self) -> usize {
        matches!(self, Job | VictimJob | PreemptorJob | Cause | Resource).into()
    }

    fn words(self) -> Option<&'static [&'static str]> {
        match self {
            Status => Some(report::Status::VARIANTS),
            Sort => Some(report::Sort::VARIANTS),
            Format => Some(FORMATS),
            Pending => Some(&["true", "false"]),
            _ => None,
        }
    }

    /// What it must be, if that is neither a name nor one of some words.
    fn form(self) -> Option<String> {
        Some(match self {
            Window => When::WINDOWS.into(),
            From | To => When::TIMES.into(),
            Tz => "the IANA name of a time zone, such as Europe/Berlin".into(),
            ExceptVictimTenant | ExceptPreemptorTenant => {
                format!("a tenant's name, given up to {MOST_EXCEPTED} times")
            }
            Hour => "a whole number from 0 to 23".into(),
            Id => "the id of a preemption in this list".into(),
            By => {
                format!("one to three of these, with commas between: {}", Key::VARIANTS.join(", "))
            }
            RuntimeBelow | CheckpointEvery => "a duration above 0, such as 90s, 10m or 2h".into(),
            Limit => format!("a whole number from 1 to {}", Query::MAX_LIMIT),
            Cursor => "the `next` of an earlier reply".into(),
            _ => return None,
        })
    }

    fn fault(self, found: &str) -> String {
        format!("{} is {found}; it must be {}", self.name(), self.may_be())
    }

    fn may_be(self) -> String {
        let words = self.words().map(|words| one_of(words.iter().copied()));
        let text = || format!("text of {} to {MAX_NAME_BYTES} bytes", self.shortest());
        words.or_else(|| self.form()).unwrap_or_else(text)
    }

    pub fn schema(self) -> Value {
        match (self, self.words(), self.form()) {
            (Limit, ..) => json!({
                "type": "integer",
                "minimum": 1,
                "maximum": Query::MAX_LIMIT,
                "default": Query::DEFAULT_LIMIT,
            }),
            _ if self.is_list() => {
                json!({ "type": "array", "items": Tenant.schema(), "maxItems": MOST_EXCEPTED })
            }
            (Sort | Format, Some(words), _) => json!({ "enum": words, "default": words[0] }),
            (_, Some(words), _) => json!({ "enum": words }),
            (_, _, Some(form)) => {
                json!({ "type": "string", "description": format!("It is {form}.") })
            }
            _ => {
                json!({ "type": "string", "minLength": self.shortest(), "maxLength": MAX_NAME_BYTES })
            }
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Window => "The time to report on. With no window, from or to, it is the whole history.",
            From => "The first moment to report on, in place of window.",
            To => "The first moment to leave out, in place of window.",
            Tz => "The zone of dates, days and hours. The default is history.timezone.",
            Format => "CSV holds all rows, whatever the limit, with work in hours or GiB-hours.",
            Scheduler => "A scheduler's exact name. Empty means events that gave none.",
            Tenant => "A tenant's exact name. Empty means events that gave none.",
            Job => "A job's exact name.",
            VictimTenant => "The victim's tenant.",
            VictimJob => "The victim's job.",
            Tier => "The victim's priority class.",
            Node => "Where the victim ran.",
            Cause => "Why it was preempted, such as priority, reclaim or gang.",
            PreemptorTenant => "The preemptor's tenant, or (unknown) for an unnamed preemptor.",
            PreemptorJob => "The preemptor's job, or (unknown).",
            PreemptorTier => "The preemptor's priority class.",
            ExceptVictimTenant => "Leaves out this tenant's victims. It may be repeated.",
            ExceptPreemptorTenant => "Leaves out what this tenant preempted. It may be repeated.",
            Hour => "The hour of the day, in the zone tz.",
            Id => "Just this one preemption.",
            By => "The keys to break losses down by. With none there is one row.",
            RuntimeBelow => "Keeps the victims that had run for less than this.",
            CheckpointEvery => {
                "Costs each victim at the lesser of its lost time and its runtime modulo this."
            }
            Search => "Text in tenant/job, in any letter case.",
            Sort => {
                "What to rank by: work lost, work caused to be lost, tasks lost, offers vetoed, \
                 or the longest wait."
            }
            Resource => {
                "The resource to measure work in. The default is the first in which work was \
                 lost, of cpu, cpu_mhz, gpu, memory_bytes, disk_bytes and then the rest by name."
            }
            Status => "What last happened to the job's tasks.",
            Pending => "Whether any of the job's tasks wait now.",
            Limit => "The most entries in each list.",
            Cursor => "Where the page begins.",
        }
    }
}
