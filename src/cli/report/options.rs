//! The flags of `report`. Those that are serialized are a route's parameters, which the exporter
//! checks.

use std::str::FromStr;

use clap::{Args, Subcommand, ValueEnum};
use serde::Serialize;

use crate::client::{self, DEFAULT_URL, URL_VARIABLE};

#[derive(Subcommand)]
pub enum Report {
    /// What each tenant lost and caused, and what that cost
    #[command(
        after_help = "Example:\n  sched-exporter report statement --window lastmonth --format csv"
    )]
    Statement(Flags<Statement>),
    /// Lost work, broken down by up to three keys
    #[command(after_help = "Example:\n  sched-exporter report losses --window 7d --by node,day")]
    Losses(Flags<Losses>),
    /// Preemptions one by one, newest first
    #[command(
        after_help = "Example:\n  sched-exporter report preemptions --victim-tenant ml --limit all"
    )]
    Preemptions(Flags<Preemptions>),
    /// Jobs, ranked by the work that they lost or destroyed
    #[command(after_help = "Example:\n  sched-exporter report jobs --window month --sort caused")]
    Jobs(Flags<Jobs>),
    /// Jobs that wait now, longest first
    Pending(Flags<Pending>),
}

#[derive(Args)]
#[command(mut_arg("retry_for", |arg| arg.default_value("5s")))]
pub struct Flags<Parameters: Args> {
    /// How to print it. CSV has every row, and is in hours; JSON is in seconds
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub format: Format,

    /// The exporter. For a statement, repeat it to add up several
    #[arg(long, env = URL_VARIABLE, hide_env_values = true, default_value = DEFAULT_URL)]
    pub url: Vec<String>,

    #[command(flatten)]
    pub parameters: Parameters,

    #[command(flatten)]
    pub connection: client::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Args, Serialize)]
pub struct Statement {
    /// Show only this resource in the table, with its ended work
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    pub resource: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    owner: Owner,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(Args, Serialize)]
pub struct Losses {
    /// One to three of scheduler, tenant, job, tier, node, cause, preemptor_tenant, preemptor_job,
    /// preemptor_tier, day and hour, with commas between them
    #[arg(long, value_name = "KEYS")]
    by: Option<String>,
    /// The resource to measure work in, such as gpu
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// What if every job had saved its work this often?
    #[arg(long, value_name = "DURATION")]
    checkpoint_every: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    pub paging: Paging,
    #[command(flatten)]
    #[serde(flatten)]
    filters: Filters,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(Args, Serialize)]
pub struct Preemptions {
    /// The resource to show lost work in, in the table
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    pub resource: Option<String>,
    /// Only the preemption with this id
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    pub paging: Paging,
    #[command(flatten)]
    #[serde(flatten)]
    filters: Filters,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(Args, Serialize)]
pub struct Jobs {
    /// lost, caused, preempted_tasks, vetoes or waiting
    #[arg(long, value_name = "ORDER")]
    sort: Option<String>,
    /// The resource to measure work in, such as gpu
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    pub paging: Paging,
    #[command(flatten)]
    #[serde(flatten)]
    filters: JobFilters,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(Args, Serialize)]
pub struct Pending {
    #[command(flatten)]
    #[serde(skip)]
    pub paging: Paging,
    #[command(flatten)]
    #[serde(flatten)]
    filters: JobFilters,
    #[arg(skip = "waiting")]
    sort: &'static str,
    #[arg(skip = true)]
    pending: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Period (by default, the whole history)")]
struct Period {
    /// A duration up to now (24h, 7d), today, yesterday, month, lastmonth, a month (2026-12) or a
    /// day (2026-12-24)
    #[arg(long, conflicts_with_all = ["from", "to"])]
    window: Option<String>,
    /// The start: RFC 3339, a date or Unix seconds
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end, which is not included
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The zone of dates, days and hours, such as Europe/Berlin; by default the exporter's
    #[arg(long, value_name = "ZONE", alias = "timezone")]
    tz: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Filters")]
struct Owner {
    /// Only this scheduler
    #[arg(long, value_name = "NAME")]
    scheduler: Option<String>,
    /// Only this tenant
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Filters")]
struct JobFilters {
    #[command(flatten)]
    #[serde(flatten)]
    owner: Owner,
    /// Only this job
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Only jobs with this text in their own or their tenant's name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only jobs with this status, such as not_placed
    #[arg(long)]
    status: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Filters")]
struct Filters {
    #[command(flatten)]
    #[serde(flatten)]
    owner: Owner,
    /// Only this job. In a list of preemptions, this and --tenant match either side
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Only victims of this tenant
    #[arg(long, value_name = "NAME")]
    victim_tenant: Option<String>,
    /// Only victims of this job
    #[arg(long, value_name = "NAME")]
    victim_job: Option<String>,
    /// Only victims in this priority class
    #[arg(long, value_name = "NAME")]
    tier: Option<String>,
    /// Only victims that ran on this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Only victims that had run for less than this
    #[arg(long, value_name = "DURATION")]
    runtime_below: Option<String>,
    /// Only this cause, such as priority, reclaim or gang
    #[arg(long)]
    cause: Option<String>,
    /// Only preemptors of this tenant
    #[arg(long, value_name = "NAME")]
    preemptor_tenant: Option<String>,
    /// Only this preemptor
    #[arg(long, value_name = "NAME")]
    preemptor_job: Option<String>,
    /// Only preemptors in this priority class
    #[arg(long, value_name = "NAME")]
    preemptor_tier: Option<String>,
}

#[derive(Args, Clone)]
pub struct Paging {
    /// How many rows to print in a table or as JSON: any number, or "all" [default: 50]
    #[arg(long, value_name = "NUMBER")]
    pub limit: Option<Limit>,
    /// Go on from the `next` of an earlier reply in JSON
    #[arg(long, allow_hyphen_values = true)]
    pub cursor: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Limit(pub usize);

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Limit, &'static str> {
        let number = if text == "all" { Some(usize::MAX) } else { text.parse().ok() };
        number.filter(|number| *number > 0).map(Limit).ok_or("it must be a number above 0, or all")
    }
}
