//! The open connections. At their limit the stalest makes way, so idle ones shut no one out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

pub(super) const MAX_CONNECTIONS: usize = 4096;
/// A connection that has had a request this lately is in use, and a new one waits instead.
const IN_USE: Duration = Duration::from_secs(1);

/// When a connection was accepted, or last began a request.
pub(super) type LastUse = Arc<Mutex<Instant>>;

#[derive(Default)]
pub(super) struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, LastUse)>,
}

impl Connections {
    pub async fn add<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        serve: impl FnOnce(LastUse) -> F,
    ) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.open.len() >= MAX_CONNECTIONS {
            let stalest = self
                .open
                .values()
                .map(|(task, used)| (task, *used.lock()))
                .min_by_key(|(_, used)| *used);
            if let Some((task, _)) = stalest.filter(|(_, used)| used.elapsed() > IN_USE) {
                task.abort();
            }
            if let Ok(Some(ended)) =
                tokio::time::timeout(IN_USE / 10, self.tasks.join_next_with_id()).await
            {
                self.forget(ended);
            }
        }
        let last_use = Arc::new(Mutex::new(Instant::now()));
        let task = self.tasks.spawn(serve(last_use.clone()));
        self.open.insert(task.id(), (task, last_use));
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    pub async fn wait_for_all(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}
