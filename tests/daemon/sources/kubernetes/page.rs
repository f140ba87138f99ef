//! Kueue's recording on the web page, in Chromium.

use super::batch::{Recording, WITH_KUEUE, cluster_with, decided};
use super::cluster::{Mood, WORKLOADS};
use super::recordings::play;
use super::{impatient, start};
use crate::support::browser::Browser;
use crate::support::{assert_contains, wait_until};

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn kueues_preemptions_can_be_followed_to_their_pods() {
    let (browser, server) = (Browser::start(), cluster_with(WITH_KUEUE));
    let daemon = start(&impatient(&server.mock.url).flag("--history.retention", 0));
    play(&server.scheduler, &Recording::read("kueue-A").changes);
    decided(&server.scheduler, &daemon);
    browser.tour(&daemon, "/?window=all", "kueue");

    browser.open(&daemon, "/policy?window=all");
    browser.click("#causes a[href*=reclaim]");
    assert_contains(&browser.text("#preemptions"), "ranker serving");
    browser.click("#preemptions a:has(time)");
    let victims = browser.text("#victims");
    for node in ["a100-0", "a100-1", "a100-3"] {
        assert_contains(&victims, node);
    }
    assert_eq!(victims.matches("sweep vision").count(), 3, "{victims}");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_cluster_that_withholds_a_right_and_then_goes_down_is_named_on_every_view() {
    let (browser, server) = (Browser::start(), cluster_with(&[(WORKLOADS, Mood::Forbidding)]));
    let address = server.mock.url.replace("http://", "");
    let daemon = start(&impatient(&server.mock.url).flag("--history.retention", 0));
    play(&server.scheduler, &Recording::read("kueue-A").changes);
    decided(&server.scheduler, &daemon);
    browser.open(&daemon, "/statement?window=all");
    assert_contains(&browser.text(".notice"), "Some figures of the source kubernetes are too low.");
    assert_contains(&browser.text(".notice"), "may not list and watch workloads");

    drop(server);
    wait_until("the source to be down", || daemon.get("/").text.contains("is not being read"));
    for view in ["statement", "policy", ""] {
        browser.open(&daemon, &format!("/{view}?window=all"));
        let down = format!(
            "The source kubernetes at {address} is not being read. These figures may be behind. At 2"
        );
        assert_contains(&browser.text(".notice.bad"), &down);
    }
    assert_contains(&browser.text("#sources"), "Last error, at 2");
    browser.inspect("kueue-down");
}
