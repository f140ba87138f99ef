//! The page in Chromium. `SCREENSHOTS=FOLDER` keeps a picture of each view.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{awkward_names, example};
use crate::support::{
    Daemon, Process, Response, Setup, assert_contains, client, shared, wait_until,
};

/// Name, width and colour scheme.
const VIEWS: [(&str, u32, &str); 3] =
    [("light", 1280, "light"), ("dark", 1280, "dark"), ("phone", 360, "light")];

/// A WebDriver session.
struct Browser {
    session: String,
    client: reqwest::blocking::Client,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    fn start() -> Browser {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = Process(driver.expect("chromedriver must be on PATH"));
        let mut lines =
            BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let profile = TempDir::new().unwrap();
        let mut flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                         --disable-background-networking --disable-component-update"
            .split(' ')
            .map(String::from)
            .collect::<Vec<_>>();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));

        let session = format!("http://127.0.0.1:{}/session", port.unwrap());
        let client = client().build().unwrap();
        let mut browser = Browser { session, client, _driver: driver, _profile: profile };
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let started = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.session)).json(&body);
        Response::of(request).expect(200).json()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    fn open(&self, daemon: &Daemon, route: &str) {
        self.call("/url", json!({ "url": format!("{}{route}", daemon.url) }));
    }

    /// Clicks or types, and waits for the page that follows.
    fn act(&self, selector: &str, action: &str, body: Value) {
        let before = self.evaluate("location.href");
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{element}/{action}"), body);
        wait_until("the next page", || {
            self.evaluate("location.href") != before
                && self.evaluate("document.readyState") == "complete"
        });
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn text(&self, selector: &str) -> String {
        let text = self.evaluate(&format!("document.querySelector('{selector}').innerText"));
        text.as_str().unwrap().to_owned()
    }

    /// Checks the open page in every view.
    fn inspect(&self, name: &str) {
        let mut backgrounds = Vec::new();
        for (view, width, scheme) in VIEWS {
            let screen =
                json!({ "width": width, "height": 600, "deviceScaleFactor": 1, "mobile": false });
            self.devtools("Emulation.setDeviceMetricsOverride", screen);
            self.devtools("Emulation.setScrollbarsHidden", json!({ "hidden": true }));
            let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
            self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
            self.keep_picture(&format!("{name}-{view}"), width);

            backgrounds.push(self.evaluate("getComputedStyle(document.body).backgroundColor"));
            let overflowing = self.evaluate(
                "[...document.querySelectorAll('html, section, .tiles li')]
                    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.id || box.tagName)",
            );
            assert_eq!(overflowing, json!([]), "{name} is too wide in the {view} view");
        }
        assert_ne!(backgrounds[0], backgrounds[1], "{name} has no dark colours");
        assert_eq!(self.evaluate("document.querySelectorAll('script, main img').length"), 0);
        // A breach of the content policy would show here, and so would a missing file.
        assert_eq!(self.call("/se/log", json!({ "type": "browser" })), json!([]), "{name}");
    }

    fn keep_picture(&self, name: &str, width: u32) {
        let Ok(folder) = std::env::var("SCREENSHOTS") else { return };
        let height = self.evaluate("document.documentElement.scrollHeight");
        let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
        let picture = self.devtools(
            "Page.captureScreenshot",
            json!({ "captureBeyondViewport": true, "clip": clip }),
        );
        let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{folder}/{name}.png"), png).unwrap();
    }

    /// The overview, the job that lost the most, and the list of jobs.
    fn tour(&self, daemon: &Daemon, route: &str, name: &str) {
        self.open(daemon, route);
        self.inspect(&format!("{name}-overview"));
        self.click("#lost td a");
        self.inspect(&format!("{name}-job"));
        self.click("header a[href=jobs]");
        self.inspect(&format!("{name}-jobs"));
    }
}

impl Drop for Browser {
    /// Chromium would outlive a driver that was only killed.
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_reader_goes_from_an_empty_page_to_the_reason_a_job_waits() {
    let (browser, daemon) =
        (Browser::start(), Setup::new().flag("--web.new-series-hold", 0).start());
    browser.open(&daemon, "/");
    assert_eq!(browser.text("h1"), "No events yet");
    browser.inspect("empty");

    daemon.count(example::events());
    browser.tour(&daemon, "/?resource=gpu", "example");
    browser.act("input", "value", json!({ "text": "LLM\n" }));
    browser.click("tbody a");
    assert_contains(&browser.text("h1"), "train-llm");
    assert_contains(&browser.text("#pending"), "gpu_model");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn names_stay_text_and_in_their_place() {
    let (browser, daemon) = (Browser::start(), Daemon::start());
    for (name, seconds) in awkward_names().iter().zip(1..) {
        let resources = json!({ name: 1, "cpu": 1 });
        let victim = json!({ "tenant": name, "job": name, "runtime_seconds": seconds, "resources": resources });
        let vetoes = json!([{ "kind": name, "reason": name }]);
        daemon.count(json!([
            { "type": "preemption", "scheduler": name, "tenant": name, "job": name, "victims": [victim] },
            { "type": "veto", "scheduler": name, "tenant": name, "job": name, "vetoes": vetoes },
            { "type": "sort", "scheduler": name, "sorter": name, "duration_seconds": seconds },
        ]));
    }
    browser.tour(&daemon, "/", "names");
    let listed = browser.text("table");
    for shown in [&awkward_names()[0], r"two\r\nlines\u{0}", r"\u{202e}txt.exe", "&amp; {{ it }}"] {
        assert_contains(&listed, shown);
    }
    browser.open(&daemon, &format!("/?resource={}", "W".repeat(512)));
    browser.inspect("names-resource");
}

#[test]
#[ignore = "needs Chromium, chromedriver and the Borg trace in ../shared"]
fn the_borg_trace_fits_the_page() {
    let (browser, daemon) = (Browser::start(), Daemon::start());
    let trace = std::fs::read(shared("borg/events.ndjson.gz")).unwrap();
    daemon.post_with(&[("Content-Encoding", "gzip")], trace).expect(200);
    browser.tour(&daemon, "/", "borg");
    assert_eq!(browser.text("tbody a"), "6218406404");
}
