//! A played API server: its collections, with pages, watches, bookmarks and a history that expires.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::objects::Pod;
use crate::sources::conformance::SECRET;
use crate::sources::mock::{Reply, Request};

pub const PODS: usize = 0;
pub const EVENTS: usize = 1;
pub const WORKLOADS: usize = 2;
pub const CLAIMS: usize = 3;
pub const NAMESPACES: usize = 4;
pub const OLD_WORKLOADS: usize = 5;
const PATHS: [&str; 6] = [
    "/api/v1/pods",
    "/apis/events.k8s.io/v1/events",
    "/apis/kueue.x-k8s.io/v1beta2/workloads",
    "/apis/resource.k8s.io/v1/resourceclaims",
    "/api/v1/namespaces",
    "/apis/kueue.x-k8s.io/v1beta1/workloads",
];
/// The server may give fewer than were asked for, and this makes every list take several pages.
const PAGE_SIZE: usize = 3;
/// It may also end a watch early, and the exporter's waits end only with a new watch.
const HASTE: u32 = 5;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Well,
    Forbidding,
    /// The cluster has no such collection.
    Absent,
    Broken,
    /// Watches are busy with old news, and never get to the present.
    Lagging,
    /// The watches that are open fall silent for good; later ones work.
    CutOff(Instant),
}

impl Mood {
    fn refusal(self) -> Option<u16> {
        match self {
            Mood::Forbidding => Some(403),
            Mood::Absent => Some(404),
            Mood::Broken => Some(500),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Collection {
    objects: BTreeMap<String, Value>,
    history: Vec<(u64, String)>,
    /// No watch can start before this.
    oldest: u64,
    mood: Mood,
}

struct State {
    collections: [Collection; PATHS.len()],
    version: u64,
}

impl Default for State {
    fn default() -> State {
        let mut collections: [Collection; PATHS.len()] = Default::default();
        for optional in [WORKLOADS, CLAIMS, OLD_WORKLOADS] {
            collections[optional].mood = Mood::Absent;
        }
        State { collections, version: 0 }
    }
}

#[derive(Default)]
pub struct Cluster(Mutex<State>);

fn status(code: u16, cause: &str) -> Value {
    json!({"kind": "Status", "code": code, "message": SECRET, "details": {"causes": [{"reason": cause}]}})
}

fn line(r#type: &str, object: &Value) -> String {
    format!("{}\n", json!({"type": r#type, "object": object}))
}

/// It can be read as an object of any collection, and changes no count.
fn old_news() -> String {
    let metadata = json!({"name": "old", "uid": "old"});
    line("DELETED", &json!({"metadata": metadata, "spec": {"active": false}}))
}

impl Cluster {
    pub fn version(&self) -> u64 {
        self.0.lock().version
    }

    /// Gives the object the next resource version.
    pub fn change(&self, collection: usize, is_deleted: bool, mut object: Value) {
        let mut state = self.0.lock();
        state.version += 1;
        let version = state.version;
        object["metadata"]["resourceVersion"] = json!(version.to_string());
        let Collection { objects, history, .. } = &mut state.collections[collection];
        let uid = object["metadata"]["uid"].to_string();
        let r#type = match objects.remove(&uid) {
            _ if is_deleted => "DELETED",
            Some(_) => "MODIFIED",
            None => "ADDED",
        };
        history.push((version, line(r#type, &object)));
        objects.extend((!is_deleted).then_some((uid, object)));
    }

    pub fn put_pod(&self, pod: &Pod) {
        self.change(PODS, false, pod.0.clone());
    }

    pub fn remove_pod(&self, pod: &Pod) {
        self.change(PODS, true, pod.0.clone());
    }

    pub fn put_event(&self, event: Value) {
        self.change(EVENTS, false, event);
    }

    pub fn put_line(&self, collection: usize, text: &str) {
        let mut state = self.0.lock();
        state.version += 1;
        let version = state.version;
        state.collections[collection].history.push((version, format!("{text}\n")));
    }

    pub fn set_mood(&self, collection: usize, mood: Mood) {
        self.0.lock().collections[collection].mood = mood;
    }

    pub fn skip(&self, versions: u64) {
        self.0.lock().version += versions;
    }

    pub fn forget_history(&self, collection: usize) {
        let mut state = self.0.lock();
        state.version += 1;
        state.collections[collection].oldest = state.version;
    }

    pub fn compact(&self) {
        (0..PATHS.len()).for_each(|collection| self.forget_history(collection));
    }

    pub fn serve(&self, request: &Request, reply: &mut Reply) -> io::Result<()> {
        let Some(collection) = PATHS.iter().position(|path| *path == request.path) else {
            return reply.send(404, "404 page not found");
        };
        let number = |name| request.parameter(name).map(|text| text.parse::<u64>().unwrap());
        let version = number("resourceVersion").unwrap_or(0);
        let refusal = self.0.lock().collections[collection].mood.refusal();
        if let Some(code) = refusal {
            reply.send(code, status(code, "").to_string())
        } else if request.parameter("watch").is_some() {
            let timeout = Duration::from_secs(number("timeoutSeconds").unwrap());
            self.watch(collection, version, timeout / HASTE, reply)
        } else if version > self.version() {
            reply.send(504, status(504, "ResourceVersionTooLarge").to_string())
        } else {
            reply.send(200, self.page(collection, request.parameter("continue")).to_string())
        }
    }

    /// A token holds the version of the first page, and the last uid that was given.
    fn page(&self, collection: usize, token: Option<&str>) -> Value {
        let state = self.0.lock();
        let now = state.version.to_string();
        let (version, after) = token.map_or((&*now, ""), |token| token.split_once(' ').unwrap());
        let rest =
            state.collections[collection].objects.iter().filter(|(uid, _)| uid.as_str() > after);
        let (uids, items): (Vec<_>, Vec<_>) = rest.take(PAGE_SIZE).unzip();
        let token = uids.get(PAGE_SIZE - 1).map(|uid| format!("{version} {uid}"));
        let metadata = json!({"resourceVersion": version, "continue": token.unwrap_or_default()});
        json!({"metadata": metadata, "items": items})
    }

    fn watch(
        &self,
        collection: usize,
        mut version: u64,
        timeout: Duration,
        reply: &mut Reply,
    ) -> io::Result<()> {
        let opened = Instant::now();
        reply.begin(200, &[])?;
        if version < self.0.lock().collections[collection].oldest {
            return reply.write(line("ERROR", &status(410, "")));
        }
        loop {
            let state = self.0.lock();
            let Collection { history, mood, .. } = &state.collections[collection];
            let is_over = opened.elapsed() > timeout;
            let text = match *mood {
                _ if mood.refusal().is_some() => return Ok(()),
                Mood::CutOff(since) if opened < since => String::new(),
                Mood::Lagging if is_over => return reply.write(old_news()),
                Mood::Lagging => old_news(),
                _ => {
                    let news = history.iter().filter(|(at, _)| *at > version);
                    let mut text: String = news.map(|(_, line)| line.as_str()).collect();
                    version = version.max(state.version);
                    if is_over {
                        // As on a real server, Events have no bookmarks.
                        let mark = json!({"metadata": {"resourceVersion": version.to_string()}});
                        text.extend((collection != EVENTS).then(|| line("BOOKMARK", &mark)));
                        drop(state);
                        return reply.write(text);
                    }
                    text
                }
            };
            drop(state);
            reply.write(text)?;
            reply.pause()?;
        }
    }
}
