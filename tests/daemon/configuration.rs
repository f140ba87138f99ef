//! Flags, variables, the file, rewrite rules and reloading.

use rustix::process::Signal;
use serde_json::json;

use crate::support::events::{VALIDATIONS, lines, validation};
use crate::support::{Setup, assert_contains, program, repo};

const RELOADED: &str = "sched_exporter_config_last_reload_successful";

#[test]
fn a_flag_beats_its_variable_which_beats_the_file() {
    let limit = |setup: &Setup| setup.start().scrape().one("sched_exporter_series_limit");
    let setup = Setup::new();
    assert_eq!(limit(&setup), 200_000.0);
    let setup = setup.config("\u{feff}[limits]\r\nmax-series = 3_000\r\njob-ttl = 0");
    assert_eq!(limit(&setup), 3000.0);
    let setup = setup.env("SCHED_EXPORTER_LIMITS_MAX_SERIES", 2000);
    assert_eq!(limit(&setup), 2000.0);
    assert_eq!(limit(&setup.flag("--limits.max-series", 1000)), 1000.0);
}

#[test]
fn a_path_in_the_file_starts_from_the_files_folder() {
    let setup = Setup::new().flag("--config.file", "etc/config.toml");
    std::fs::create_dir(setup.folder().join("etc")).unwrap();
    setup.write("etc/config.toml", "storage.path = 'counts'");
    let _daemon = setup.start();
    assert!(setup.folder().join("etc/counts").is_dir() && !setup.storage().exists());
}

#[test]
fn a_bad_file_is_one_line_that_names_the_place_and_the_cause() {
    let cases = [
        (
            "[limits]\n\nmax_serie = 5",
            "config.toml, line 3 column 1: unknown field `max_serie`, expected one of `max-series`",
        ),
        ("[wbe]", "line 1 column 2: unknown field `wbe`"),
        ("[limits]\njob-ttl = 60", "line 2 column 11: `60` is not a duration"),
        ("web.new-series-hold = '2M'", "`2M` is not a duration"),
        ("limits.max-series = -1", "`-1` is not a whole number from 1 to"),
        ("web.listen-address = 10477", "`10477` is not an address such as"),
        ("log.level = 'loud'", "unknown value `loud`, expected one of debug, info, warn, error"),
        ("[log]\nlevel =\u{a0}'info'", "(at U+00A0)"),
        ("[log]\nlevel = info", "line 2 column 9"),
        (
            "[buckets]\nsched_vetoes_total = [1]",
            "line 2 column 1: unknown histogram `sched_vetoes_total`",
        ),
        ("buckets.sched_offers_per_attempt = [2, 1]", "each above the last"),
        (
            "[[rewrite]]\npattern = '(a'\nreplacement = ''",
            "line 2 column 11: the pattern is not a regular expression: unclosed group",
        ),
        (
            "[[rewrite]]\npattern = '(a)'\nreplacement = '$1_x'",
            "the group `1_x`, which the pattern does not have",
        ),
        ("web.tls-cert-file = 'a.pem'", "must be given together"),
        ("web.ingest-token-file = 'absent'", "cannot read the token file absent"),
    ];
    for (toml, message) in cases {
        let setup = Setup::new().config(toml);
        let refusal = setup.refusal();
        assert_contains(&refusal, message);
        let check = program()
            .current_dir(setup.folder())
            .args(["check-config", "config.toml"])
            .output()
            .unwrap();
        assert_eq!(
            (check.status.code(), String::from_utf8(check.stderr).unwrap()),
            (Some(1), refusal)
        );
        assert!(!setup.storage().exists());
    }
    assert_contains(
        &Setup::new().flag("--config.file", "absent.toml").refusal(),
        "cannot read the config file absent.toml",
    );
}

#[test]
fn the_example_file_is_valid_with_its_settings_commented_out_or_not() {
    let example = std::fs::read_to_string(repo("config/example.toml")).unwrap();
    let is_setting = |line: &&str| !line.starts_with([' ', '#']) && !line.contains("-file");
    let uncommented = lines(
        example.lines().map(|line| line.strip_prefix('#').filter(is_setting).unwrap_or(line)),
    );
    assert_ne!(uncommented, example);
    for toml in [example.as_str(), &uncommented] {
        let check = Setup::new().config(toml);
        check.write("slurm.token", "secret");
        let output = check.command().arg("check-config").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "config.toml is valid\n", "{output:?}");
    }
}

#[test]
fn rules_rewrite_the_names_of_jobs_and_victims_in_turn() {
    let rules = r"
        [[rewrite]]
        pattern = '-\d+$'
        replacement = ''
        [[rewrite]]
        pattern = '^tmp\.(\w+)$'
        replacement = '${1}_scratch'
    ";
    let daemon = Setup::new().config(rules).start();
    daemon.count(lines(["etl-1", "etl-22", "tmp.ada-3", "-4", "web"].map(validation)));
    daemon.count(json!({"type": "preemption", "tenant": "team-1", "job": "etl-5", "victims": [{"job": "train-9"}]}));
    let scrape = daemon.scrape();
    assert_eq!(
        json!(scrape.sum_by(VALIDATIONS, &["job_name"])),
        json!({"etl": 2.0, "ada_scratch": 1.0, "-4": 1.0, "web": 1.0})
    );
    assert_eq!(scrape.one(r#"sched_preemptor_tasks_total{tenant="team-1",job_name="etl"}"#), 1.0);
    assert_eq!(scrape.one(r#"sched_preempted_tasks_total{job_name="train"}"#), 1.0);
}

#[test]
fn sighup_takes_new_rules_and_keeps_the_old_ones_if_the_file_is_bad() {
    let daemon = Setup::new().config("").start();
    daemon.count(validation("run-1"));
    daemon.setup.write("config.toml", "[[rewrite]]\npattern = '-.*'\nreplacement = ''");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    daemon.count(validation("run-2"));

    daemon.setup.write("config.toml", "[[rewrite]]\npattern = '('");
    daemon.signal(Signal::HUP);
    daemon.wait_for_sum(RELOADED, 0.0);
    daemon.wait_for_log("config.toml, line 2");
    daemon.count(validation("run-3"));
    assert_eq!(
        json!(daemon.scrape().sum_by(VALIDATIONS, &["job_name"])),
        json!({"run-1": 1.0, "run": 2.0})
    );

    daemon.setup.write("config.toml", "");
    daemon.signal(Signal::HUP);
    daemon.wait_for_sum(RELOADED, 1.0);
}
