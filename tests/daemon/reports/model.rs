//! Every report, held against a plain list of victims. All numbers are whole, so all sums are exact.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{all_pages, keeping_for_ever, report, table};
use crate::support::Daemon;

const ZONES: [&str; 5] =
    ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"];
/// Berlin changes its clocks on the first and the last. Santiago skips midnight on the second, and
/// Lord Howe moves by half an hour on the third.
const DAYS: [&str; 4] = ["2025-03-30", "2025-09-07", "2025-10-05", "2025-10-26"];
const KEYS: [&str; 11] = [
    "scheduler",
    "tenant",
    "job",
    "tier",
    "node",
    "cause",
    "preemptor_tenant",
    "preemptor_job",
    "preemptor_tier",
    "day",
    "hour",
];
const QUARTER: i64 = 900_000;

struct Victim {
    time: Timestamp,
    /// By the first nine of `KEYS`.
    names: BTreeMap<&'static str, String>,
    tasks: u64,
    gpus: Option<u64>,
    runtime: u64,
    lost: u64,
}

impl Victim {
    fn work(&self, seconds: u64) -> u64 {
        self.gpus.unwrap_or(0) * seconds * self.tasks
    }

    fn key(&self, key: &str, zone: &str) -> String {
        match key {
            "day" => self.time.in_tz(zone).unwrap().date().to_string(),
            "hour" => self.time.in_tz(zone).unwrap().hour().to_string(),
            _ => self.names[key].clone(),
        }
    }
}

#[derive(Default)]
struct Model {
    victims: Vec<Victim>,
    /// When, whose and how many GPU-seconds.
    finished: Vec<(Timestamp, String, u64)>,
    /// The events that may be sent again.
    with_ids: Vec<Value>,
}

/// Within three days of a change of clocks, and often on a boundary or just before one.
fn random_time(random: &mut Rng) -> Timestamp {
    let day: Timestamp = format!("{}T00:00:00Z", random.choice(DAYS).unwrap()).parse().unwrap();
    let quarter = day.as_millisecond() + QUARTER * random.i64(-300..300);
    let offset = [0, -1, random.i64(0..QUARTER)][random.usize(..3)];
    Timestamp::from_millisecond(quarter + offset).unwrap()
}

impl Model {
    fn add_event(&mut self, random: &mut Rng) -> Value {
        if let Some(again) = random.choice(&self.with_ids).filter(|_| random.u8(..6) == 0) {
            return again.clone();
        }
        let (time, tasks) = (random_time(random), [1, 1, 1, 7][random.usize(..4)]);
        let name =
            |random: &mut Rng, prefix: &str, choices| format!("{prefix}{}", random.u8(..choices));
        let [scheduler, tenant, job] =
            [("s", 2), ("t", 9), ("j", 4)].map(|it| name(random, it.0, it.1));
        let mut event = json!({ "scheduler": scheduler, "time": time, "count": tasks });
        let mut set = |fields: Value| {
            event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone())
        };
        if random.u8(..4) == 0 {
            let (gpus, runtime) = (random.u64(1..9), random.u64(1..9000));
            set(json!({ "type": "task_finished", "tenant": tenant, "job": job,
                "resources": { "gpu": gpus }, "runtime_seconds": runtime }));
            self.finished.push((time, tenant, gpus * runtime * tasks));
        } else {
            let (cause, tier) =
                (random.choice(["priority", "gang"]).unwrap(), name(random, "p", 2));
            let mut preemptor = ["(unknown)".to_owned(), "(unknown)".to_owned()];
            if random.u8(..5) > 0 {
                set(json!({ "tenant": tenant, "job": job }));
                preemptor = [tenant, job];
            }
            let victims = (0..random.u8(1..4)).map(|_| {
                let own = [("t", 9), ("j", 4), ("p", 2), ("n", 5)].map(|it| name(random, it.0, it.1));
                let (gpus, runtime) = (Some(random.u64(..9)).filter(|it| *it > 0), random.u64(1..9000));
                let lost = if random.bool() { runtime } else { random.u64(..=runtime) };
                let victim = json!({ "tenant": own[0], "job": own[1], "tier": own[2], "node": own[3],
                    "resources": gpus.map(|gpus| json!({ "gpu": gpus })),
                    "runtime_seconds": runtime, "lost_seconds": lost });
                let rest = [cause.into(), preemptor[0].clone(), preemptor[1].clone(), tier.clone()];
                let names = [scheduler.clone()].into_iter().chain(own).chain(rest);
                let names = KEYS.into_iter().zip(names).collect();
                self.victims.push(Victim { time, names, tasks, gpus, runtime, lost });
                victim
            });
            let victims = Value::from_iter(victims);
            set(json!({ "type": "preemption", "cause": cause, "tier": tier, "victims": victims }));
        }
        if random.bool() {
            event["id"] = self.with_ids.len().into();
            self.with_ids.push(event.clone());
        }
        event
    }
}

/// GPU-seconds and tasks, by some key. Keys with neither are left out.
#[derive(Debug, Default, PartialEq)]
struct Sums(BTreeMap<String, (u64, u64)>);

impl<Key: ToString> FromIterator<(Key, u64, u64)> for Sums {
    fn from_iter<I: IntoIterator<Item = (Key, u64, u64)>>(entries: I) -> Sums {
        let mut sums = Sums::default();
        for (key, work, tasks) in entries.into_iter().filter(|entry| entry.1 + entry.2 > 0) {
            let sum = sums.0.entry(key.to_string()).or_default();
            *sum = (sum.0 + work, sum.1 + tasks);
        }
        sums
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What is absent or empty is 0.
fn whole(value: &Value) -> u64 {
    text(value).parse::<f64>().map_or(0, |number| number as u64)
}

fn joined(entry: &Value, keys: &[&str]) -> String {
    Vec::from_iter(keys.iter().map(|key| text(&entry[key]))).join("/")
}

struct Check<'a> {
    daemon: &'a Daemon,
    zone: &'a str,
    /// The parameters of the window.
    window: String,
    victims: Vec<&'a Victim>,
}

impl Check<'_> {
    fn key(&self, victim: &Victim, keys: &[&str]) -> String {
        Vec::from_iter(keys.iter().map(|key| victim.key(key, self.zone))).join("/")
    }

    fn expected(&self, keys: &[&str]) -> Sums {
        self.victims.iter().map(|it| (self.key(it, keys), it.work(it.lost), it.tasks)).collect()
    }

    fn statement(&self, finished: impl Iterator<Item = (String, u64, u64)>) {
        let statement = report(self.daemon, &format!("statement?{}", self.window));
        let found = |work: &str, tasks: &str| -> Sums {
            let rows = statement["rows"].as_array().unwrap().iter();
            rows.map(|row| (text(&row["tenant"]), whole(&row[work]["gpu"]), whole(&row[tasks])))
                .collect()
        };
        assert_eq!(found("lost", "lost_tasks"), self.expected(&["tenant"]));
        assert_eq!(found("caused", "caused_tasks"), self.expected(&["preemptor_tenant"]));
        let ended = self.victims.iter().map(|it| {
            (
                it.names["tenant"].clone(),
                it.work(it.runtime),
                it.tasks * u64::from(it.gpus.is_none()),
            )
        });
        assert_eq!(found("ended", "uncosted_tasks"), ended.chain(finished).collect());
    }

    fn losses(&self, random: &mut Rng) {
        let count = random.usize(1..=3);
        let keys = random.choose_multiple(KEYS, count);
        let (filter, below, every) =
            (KEYS[random.usize(..9)], random.u64(1..18_000), random.u64(1..9000));
        let wanted = random.choice(&self.victims).map_or("none", |victim| &victim.names[filter]);
        let route = format!("losses?{}&by={}&limit=200", self.window, keys.join(","));
        let what_ifs =
            format!("{filter}={wanted}&runtime_below={below}s&checkpoint_every={every}s");
        let found = |route: &str| -> Sums {
            let rows = all_pages(self.daemon, route, "rows");
            assert!(rows.is_sorted_by(|a, b| whole(&a["work"]) >= whole(&b["work"])));
            rows.iter()
                .map(|row| (joined(row, &keys), whole(&row["work"]), whole(&row["tasks"])))
                .collect()
        };
        assert_eq!(found(&route), self.expected(&keys));
        let kept =
            self.victims.iter().filter(|it| it.names[filter] == wanted && it.runtime < below);
        let costed = kept
            .map(|it| (self.key(it, &keys), it.work(it.lost.min(it.runtime % every)), it.tasks));
        assert_eq!(found(&format!("{route}&{what_ifs}")), costed.collect());
    }

    fn rankings(&self) {
        let jobs = all_pages(self.daemon, &format!("jobs?{}&limit=30", self.window), "jobs");
        let found = |side: &str| -> Sums {
            let name =
                |job| joined(job, &["scheduler", "tenant", "job"]).replace("//", "/(unknown)/");
            jobs.iter()
                .map(|job| (name(job), whole(&job[side]["work"]), whole(&job[side]["tasks"])))
                .collect()
        };
        assert_eq!(found("lost"), self.expected(&["scheduler", "tenant", "job"]));
        assert_eq!(
            found("caused"),
            self.expected(&["scheduler", "preemptor_tenant", "preemptor_job"])
        );

        let job =
            self.daemon.get(&format!("/api/v1/job?{}&scheduler=s0&tenant=t0&job=j0", self.window));
        let own = self.victims.iter().filter(|it| self.key(it, &KEYS[..3]) == "s0/t0/j0");
        let job = job.json();
        let others = job["preempted_by"]["jobs"].as_array().into_iter().flatten();
        assert_eq!(
            Sums::from_iter(others.map(|it| (
                text(&it["job"]),
                whole(&it["work"]),
                whole(&it["tasks"])
            ))),
            own.map(|it| (&it.names["preemptor_job"], it.work(it.lost), it.tasks)).collect()
        );
    }

    fn matrix(&self) {
        let flows = report(self.daemon, &format!("overview?{}", self.window))["flows"].take();
        let [rows, columns] = ["preemptors", "victims"].map(|axis| flows[axis].as_array().unwrap());
        let place =
            |axis: &[Value], tenant: &str| axis.iter().position(|it| it == tenant || it.is_null());
        let cell = |it: &Victim| {
            format!(
                "{:?}",
                (place(rows, &it.names["preemptor_tenant"]), place(columns, &it.names["tenant"]))
            )
        };
        let places =
            (0..rows.len()).flat_map(|row| (0..columns.len()).map(move |column| (row, column)));
        let found = places.map(|(row, column)| {
            let loss = &flows["cells"][row][column];
            (
                format!("{:?}", (Some(row), Some(column))),
                whole(&loss["work"]),
                whole(&loss["tasks"]),
            )
        });
        let expected = self.victims.iter().map(|it| (cell(it), it.work(it.lost), it.tasks));
        assert_eq!(Sums::from_iter(found), expected.collect());
    }

    fn list(&self) {
        let route = format!("preemptions?{}&limit=150", self.window);
        let decisions = all_pages(self.daemon, &route, "preemptions");
        let time = |entry: &Value| text(&entry["time"]).parse::<Timestamp>().unwrap();
        assert!(decisions.is_sorted_by(|a, b| time(a) >= time(b)));
        let expected = self.victims.iter().map(|it| (it.time, it.work(it.lost), it.tasks));
        let listed = decisions.iter().flat_map(|decision| {
            let victims = decision["victims"].as_array().unwrap().iter();
            victims.map(|it| (time(decision), whole(&it["lost"]["gpu"]), whole(&decision["count"])))
        });
        assert_eq!(Sums::from_iter(listed), expected.collect());

        let lines = table(self.daemon, &route);
        let lines = lines.as_array().unwrap().iter().map(|line| {
            let hours = text(&line["lost_gpu_hours"]).parse().unwrap_or(0.0_f64);
            (joined(line, &KEYS[..9]), (hours * 3600.0).round() as u64, whole(&line["tasks"]))
        });
        assert_eq!(Sums::from_iter(lines), self.expected(&KEYS[..9]));
    }
}

fn check_a_window(daemon: &Daemon, model: &Model, random: &mut Rng) {
    let zone = random.choice(ZONES).unwrap();
    let local = |time: Timestamp| time.in_tz(zone).unwrap().date().to_string();
    let mut ends = [random_time(random), random_time(random)];
    ends.sort();
    let (day, [from, to]) = (random.choice(DAYS).unwrap(), ends);
    let (window, holds): (String, &dyn Fn(Timestamp) -> bool) = match random.u8(..5) {
        0 => (format!("window={day}"), &|time| local(time) == day),
        1 => (format!("window={}", &day[..7]), &|time| local(time)[..7] == day[..7]),
        2 => (format!("from={}", local(from)), &|time| local(time) >= local(from)),
        _ => (format!("from={from}&to={to}"), &|time| (from..to).contains(&time)),
    };
    println!("{window}&tz={zone}");
    let victims = model.victims.iter().filter(|victim| holds(victim.time)).collect();
    let check = Check { daemon, zone, window: format!("{window}&tz={zone}"), victims };
    let quarter = |time: &Timestamp| {
        Timestamp::from_millisecond(time.as_millisecond() / QUARTER * QUARTER).unwrap()
    };
    let finished = model.finished.iter().filter(|(time, ..)| holds(quarter(time)));
    check.statement(finished.map(|(_, tenant, work)| (tenant.clone(), *work, 0)));
    check.losses(random);
    check.rankings();
    check.matrix();
    check.list();
}

/// Events come in no order and some come again, long after their ids have left the window for
/// retries. The series limit is so low that most names are folded.
#[test]
fn every_report_agrees_with_the_model_through_late_events_and_crashes() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let (random, mut model) = (&mut Rng::with_seed(seed), Model::default());
        let setup = keeping_for_ever().flag("--limits.max-ids", 5).flag("--limits.max-series", 200);
        let mut daemon = setup.start();
        for _ in 0..8 {
            for _ in 0..random.u8(1..6) {
                let events = (0..random.u8(1..40)).map(|_| model.add_event(&mut random.fork()));
                daemon.post(Value::from_iter(events)).expect(200);
            }
            if random.bool() {
                daemon = daemon.crash_and_restart();
            }
            (0..3).for_each(|_| check_a_window(&daemon, &model, random));
        }
    }
}
