//! Idle series leave. The rules of expiry have unit tests, in which days go by.

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation};
use crate::support::{Setup, wait_until};

const SERIES: &str = "sched_exporter_series";

fn expiring() -> Setup {
    Setup::new().flag("--limits.job-ttl", "1s")
}

#[test]
fn all_idle_series_leave_for_good_with_nobody_asking_and_come_back_as_new() {
    let daemon = expiring().start();
    daemon.count(EXAMPLE);
    daemon.count(lines((0..10_000).map(validation)));
    let scrape = daemon.scrape();
    let series = scrape.one(SERIES) - 2.0 * scrape.select("sched_pending_tasks").count() as f64;
    let size = || daemon.setup.newest_file().1.len();
    let before = size();
    wait_until("the store to note the expiry", || size() > before + 20_000);
    daemon.wait_for_sum("sched_exporter_expired_series_total", series);

    let daemon = daemon.stop().flag("--limits.job-ttl", "1h").start();
    assert_eq!(daemon.scrape().of_schedulers().samples.len(), 0);
    daemon.count(validation(7));
    assert_eq!(
        (daemon.scrape().one(VALIDATIONS), daemon.scrape_as_prometheus().one(VALIDATIONS)),
        (1.0, 0.0)
    );
    assert_eq!(
        daemon.crash_and_restart().scrape().one(r#"sched_slot_validations_total{job_name="7"}"#),
        1.0
    );
}
