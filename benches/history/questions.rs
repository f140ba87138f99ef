//! Each report, and the least SQL that gives its main figures.

use anyhow::Result;
use jiff::{Timestamp, ToSpan};

pub struct Question {
    pub name: String,
    pub route: String,
    /// The first value that these give is the one at `figure` in the report.
    pub sql: Vec<String>,
    pub figure: &'static str,
    /// The target: the most that the report may take, in multiples of DuckDB's time.
    pub most_ratio: f64,
}

const WITHOUT_A_PEER: [&str; 11] = [
    "preemptions",
    "overview",
    "jobs?search=service-50&window=lastmonth",
    "statement?window=lastmonth&format=csv",
    "jobs?window=lastmonth&format=csv",
    "losses?by=job,node,day&window=lastmonth&format=csv",
    "/",
    "/jobs",
    "/tenant?tenant=team-50",
    "/statement",
    "/policy",
];

const WORK: &str = "sum(cpu * runtime)";
const ALL_WORK: &str = "sum(cpu * runtime), sum(memory * runtime), sum(gpu * runtime)";

/// The parameters and the condition for the last whole month in a zone.
fn last_month(now: Timestamp, zone: &str) -> Result<(String, String)> {
    let end = now.in_tz(zone)?.first_of_month()?.start_of_day()?;
    let [from, to] = [&(&end - 1.month()), &end].map(|it| it.timestamp().as_millisecond());
    Ok((format!("window=lastmonth&tz={zone}"), format!("time >= {from} AND time < {to}")))
}

fn grouped(keys: &str, work: &str, condition: &str, limit: u32) -> String {
    format!(
        "SELECT {work} AS work, count(*), {keys} FROM 'victims.parquet' WHERE {condition} \
         GROUP BY ALL ORDER BY work DESC LIMIT {limit}"
    )
}

fn statement(condition: &str) -> Vec<String> {
    let by = |key, table| {
        format!(
            "SELECT {ALL_WORK}, count(*) FROM '{table}.parquet' WHERE {condition} GROUP BY {key} ORDER BY {key}"
        )
    };
    vec![by("preemptor_tenant", "victims"), by("tenant", "victims"), by("tenant", "finished")]
}

/// The routes that are only timed. `job` is one of team-50's.
pub fn without_a_peer(job: &str) -> impl Iterator<Item = String> {
    let page = format!("/job?scheduler=east&tenant=team-50&job={job}");
    WITHOUT_A_PEER.into_iter().map(String::from).chain([page])
}

pub fn all(now: Timestamp, job: &str) -> Result<Vec<Question>> {
    let (month, in_month) = &last_month(now, "UTC")?;
    let (berlin, in_berlin) = &last_month(now, "Europe/Berlin")?;
    let mut questions = Vec::new();
    let mut ask = |name: &str, route: String, sql, figure, most_ratio| {
        questions.push(Question { name: name.into(), route, sql, figure, most_ratio });
    };
    let caused = "/rows/0/caused/cpu";
    ask("a month's statement", format!("statement?{month}"), statement(in_month), caused, 0.5);
    ask("the same in Berlin", format!("statement?{berlin}"), statement(in_berlin), caused, 0.5);
    ask("the statement of all days", "statement".into(), statement("true"), caused, 20.0);

    let ranking = |condition, limit| {
        let sides = ["scheduler, tenant, job", "scheduler, preemptor_tenant, preemptor_job"];
        Vec::from(sides.map(|keys| grouped(keys, WORK, condition, limit)))
    };
    let most_lost = "/jobs/0/lost/work";
    ask("a month's job ranking", format!("jobs?{month}"), ranking(in_month, 50), most_lost, 2.0);
    let mut overview = ranking(in_month, 8);
    overview.push(grouped("preemptor_tenant, tenant", WORK, in_month, 49));
    ask("a month's overview", format!("overview?{month}"), overview, "/most_lost/0/lost/work", 2.0);
    ask("the job ranking of all days", "jobs".into(), ranking("true", 50), most_lost, 20.0);

    let (day, hour) = ("time // 86400000", "time // 3600000 % 24");
    let saved = "sum(cpu * (runtime % 1800))";
    let short = &format!("{in_month} AND runtime < 600");
    let one_tenant = &format!("{in_month} AND tenant = 'team-50'");
    for (name, parameters, keys, work, condition) in [
        ("by cause", "by=cause", "cause", WORK, in_month),
        ("by node", "by=node", "node", WORK, in_month),
        ("by hour", "by=hour", hour, WORK, in_month),
        ("by node and day", "by=node,day", &format!("node, {day}"), WORK, in_month),
        ("by both jobs", "by=job,preemptor_job", "job, preemptor_job", WORK, in_month),
        ("of one tenant by job", "by=job&tenant=team-50", "job", WORK, one_tenant),
        ("under 10 minutes by tier", "by=tier&runtime_below=10m", "tier", WORK, short),
        ("with checkpoints by tenant", "by=tenant&checkpoint_every=30m", "tenant", saved, in_month),
    ] {
        let (route, sql) =
            (format!("losses?{parameters}&{month}"), grouped(keys, work, condition, 50));
        ask(&format!("a month's losses {name}"), route, vec![sql], "/rows/0/work", 20.0);
    }
    let sql = vec![grouped("node", WORK, "true", 50)];
    ask("the losses of all days by node", "losses?by=node".into(), sql, "/rows/0/work", 20.0);
    let sql = vec![grouped("preemptor_job", WORK, &format!("job = '{job}'"), 50)];
    let route = format!("job?scheduler=east&tenant=team-50&job={job}");
    ask("one job over all days", route, sql, "/preempted_by/jobs/0/work", 20.0);
    let sql = vec![
        "SELECT count(DISTINCT time) FROM 'victims.parquet' WHERE node = 'node-7'".into(),
        "FROM 'victims.parquet' WHERE node = 'node-7' ORDER BY time DESC LIMIT 50".into(),
    ];
    ask(
        "one node's preemptions of all days",
        "preemptions?node=node-7".into(),
        sql,
        "/matched",
        20.0,
    );
    Ok(questions)
}
