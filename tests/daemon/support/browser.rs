//! Chromium, driven as a reader would. `SCREENSHOTS=FOLDER` keeps a picture of each view.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Daemon, Process, Response, client, wait_until};

/// Scripts that find what is wrong with a page's layout, and list it.
const FLAWS: [(&str, &str); 2] = [
    (
        "is too wide",
        "[...document.querySelectorAll('html, section, .tiles a')].filter(box => box.scrollWidth > box.clientWidth)",
    ),
    (
        "has a name that is cut",
        "[...document.querySelectorAll('main bdi')].filter(name => name.textContent && name.checkVisibility() && (!name.offsetWidth || name.scrollWidth > name.clientWidth + 1))",
    ),
];
const SMALL_TARGETS: &str = "[...document.querySelectorAll('a, summary, button')].filter(it => it.checkVisibility() && it.offsetHeight < 40)";

/// Name, width and colour scheme.
const VIEWS: [(&str, u32, &str); 2] = [("desktop", 1280, "light"), ("phone", 360, "dark")];

/// A WebDriver session.
pub struct Browser {
    session: String,
    client: reqwest::blocking::Client,
    _driver: Process,
    _profile: TempDir,
}

/// Returns it with its port.
fn start_driver() -> Option<(Process, String)> {
    let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
    let mut driver = Process(driver.expect("chromedriver must be on PATH"));
    let mut lines = BufReader::new(driver.0.stdout.as_mut()?).lines().map_while(Result::ok);
    let port = lines
        .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))?;
    Some((driver, port))
}

impl Browser {
    pub fn start() -> Browser {
        // It picks a port that is free in one family of addresses, and gives up if it is taken in
        // the other.
        let (driver, port) = (0..3).find_map(|_| start_driver()).expect("chromedriver must start");
        let profile = TempDir::new().unwrap();
        let mut flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                         --disable-background-networking --disable-component-update"
            .split(' ')
            .map(String::from)
            .collect::<Vec<_>>();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));

        let session = format!("http://127.0.0.1:{port}/session");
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

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub fn open(&self, daemon: &Daemon, route: &str) {
        self.open_url(&format!("{}{route}", daemon.url));
    }

    pub fn open_url(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{element}/{action}"), body);
    }

    #[track_caller]
    fn go_on(&self, selector: &str, action: &str, body: Value) {
        let before = self.evaluate("location.href");
        self.act(selector, action, body);
        wait_until("the next page", || {
            self.evaluate("location.href") != before
                && self.evaluate("document.readyState") == "complete"
        });
    }

    /// Waits for the page that follows.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.go_on(selector, "click", json!({}));
    }

    /// Types, presses Enter, and waits for the page that follows.
    #[track_caller]
    pub fn enter(&self, selector: &str, text: &str) {
        self.go_on(selector, "value", json!({ "text": format!("{text}\n") }));
    }

    /// Opens a menu, and clicks something in it.
    #[track_caller]
    pub fn choose(&self, menu: &str, selector: &str) {
        self.act(&format!("#{menu}-menu summary"), "click", json!({}));
        self.click(&format!("#{menu}-menu {selector}"));
    }

    /// With single spaces between its words.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let text = self.evaluate(&format!("document.querySelector('{selector}').innerText"));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    /// Checks the open page in every view.
    pub fn inspect(&self, name: &str) {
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
            let on_a_phone =
                (view == "phone").then_some(("has a link too small to tap", SMALL_TARGETS));
            for (flaw, script) in FLAWS.into_iter().chain(on_a_phone) {
                let found =
                    self.evaluate(&format!("{script}.map(it => it.outerHTML.slice(0, 200))"));
                assert_eq!(found, json!([]), "{name} {flaw} in the {view} view");
            }
        }
        assert_ne!(backgrounds[0], backgrounds[1], "{name} has no dark colours");
        assert_eq!(self.evaluate("document.querySelectorAll('script, main img').length"), 0);
        // A breach of the content policy would show here, and so would a missing file.
        assert_eq!(self.call("/se/log", json!({ "type": "browser" })), json!([]), "{name}");
    }

    /// Goes from the overview through every other view, by clicking, and checks each.
    pub fn tour(&self, daemon: &Daemon, route: &str, name: &str) {
        self.open(daemon, route);
        self.inspect(&format!("{name}-overview"));
        for (view, link) in [
            ("tenant", ".matrix thead a"),
            ("job", "#lost .label"),
            ("preemptions", ".tiles a"),
            ("preemption", "#preemptions a:has(time)"),
            ("jobs", "header a[href^=jobs]"),
            ("pending", "header a[href^=pending]"),
            ("statement", "header a[href^=statement]"),
            ("policy", "header a[href^=policy]"),
            ("losses", "#timeline .links a"),
        ] {
            self.click(link);
            self.inspect(&format!("{name}-{view}"));
        }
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
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(format!("{folder}/{name}.png"), png).unwrap();
    }
}

impl Drop for Browser {
    /// Chromium would outlive a driver that was only killed.
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
    }
}
