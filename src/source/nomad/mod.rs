//! Nomad: follows the event stream of allocations and evaluations.

mod events;
mod frame;
mod namespaces;
mod queue;
mod resources;
mod stream;
mod vetoes;

use serde::{Deserialize, Serialize};

use self::events::Events;
use self::frame::Frame;
use self::namespaces::{Namespace, Namespaces};
use self::queue::Queue;
use self::stream::Stream;
use super::client::{Client, Token};
use super::watcher::Watcher;
use super::{BoundedTaskMap, Sink, Stored};
use crate::config::source::Nomad;
use crate::health::SourceHealth;

const REMEMBERED_ENDS: usize = 100_000;
const MINUTE_IN_NANOSECONDS: u64 = 60_000_000_000;
const POSITION: &[u8] = b"position";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Position {
    /// Of the last frame that was counted, or 0.
    index: u64,
    /// The latest time in any frame so far.
    time: u64,
    /// Namespaces that were made after this index may have been missing from those frames.
    newest_namespace: Option<u64>,
}

impl Stored for Position {}

pub struct Agent {
    settings: Nomad,
    ended: BoundedTaskMap<()>,
}

impl Watcher for Agent {
    async fn watch(&self, sink: &Sink, health: &SourceHealth) -> anyhow::Result<()> {
        health.update(|status| status.address = Some(self.settings.server.address(0)));
        let client = Client::new(&self.settings.server, Token::Nomad, 0)?;
        let region = Vec::from_iter(self.settings.region.as_deref().map(|name| ("region", name)));
        let start = sink.get::<Position>(POSITION)?.unwrap_or_default();
        // A stream whose token is revoked can hang for 45 s, which is more than the buffer holds.
        let token_change = client.token_change();
        // Listed first, so that the stream covers at least these.
        let listed = Namespaces::list(&client, &region).await;
        let late: Vec<&Namespace> = (listed.iter().flat_map(|listed| &listed.all))
            .filter(|it| start.newest_namespace.is_some_and(|newest| it.create_index > newest))
            .filter(|it| it.create_index < start.index)
            .collect();

        // Also before the stream, which then brings whatever has changed since.
        let blocked = queue::list_blocked(&client, &region).await;

        // The Job topic is left out: it holds command lines and environment values.
        let mut query = vec![("topic", "Allocation"), ("topic", "Evaluation"), ("namespace", "*")];
        // With no index, all that Nomad has kept is sent.
        let index = start.index.to_string();
        query.extend((start.index > 0 && late.is_empty()).then_some(("index", index.as_str())));
        query.extend(&region);
        let stream = Stream::accept(client.get("/v1/event/stream", &query).await?).await?;
        if let Err(error) = &listed {
            let (source, error) = (sink.name(), format!("{error:#}"));
            tracing::warn!(source, error, "cannot list namespaces; a new one is noticed late");
        }
        let mut queue = Queue::load(&self.settings.server.scheduler, sink)?;
        if let Ok(blocked) = &blocked {
            let mut update = sink.update();
            queue.reconcile(blocked, &mut update);
            queue.push_levels(&mut update);
            sink.store(update).await?;
        }
        let missed = |error| format!("a wait that began or ended unseen is not known: {error:#}");
        health.set_shortfall("evaluations", blocked.err().map(missed));
        health.reading();

        let newest_namespace = listed.as_ref().ok().map(Namespaces::newest);
        let reading = Reading { agent: self, sink, health, start, late, newest_namespace };
        let outdated = async {
            tokio::select! {
                () = token_change => {}
                () = Namespaces::outdated(listed.as_ref().ok(), &client, &region) => {}
            }
        };
        reading.follow(stream, queue, outdated).await
    }
}

impl Agent {
    pub fn new(settings: Nomad) -> Agent {
        Agent { settings, ended: BoundedTaskMap::new(REMEMBERED_ENDS) }
    }
}

/// One connection.
struct Reading<'a> {
    agent: &'a Agent,
    sink: &'a Sink,
    health: &'a SourceHealth,
    start: Position,
    /// Namespaces whose part of the frames up to `start` is still to be counted.
    late: Vec<&'a Namespace>,
    newest_namespace: Option<u64>,
}

impl Reading<'_> {
    /// Returns `Ok` when a new connection is needed, as it is once `outdated` is ready.
    async fn follow(
        &self,
        mut stream: Stream,
        mut queue: Queue<'_>,
        outdated: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (Reading { agent, sink, health, start, late, .. }, mut position) = (self, self.start);
        let mut outdated = std::pin::pin!(outdated);
        // Nomad skips indexes all the time, so a jump says nothing. Frames were lost only if the
        // first one that it sends is later than the one that we asked for.
        let wanted = late.iter().map(|it| it.create_index).fold(start.index, u64::min);
        let mut wanted = Some(wanted).filter(|index| *index > 0);
        loop {
            // Only this wait is interrupted. A store runs to its end, since the next connection
            // starts from the position that it wrote.
            let frames = tokio::select! {
                frames = stream.frames(sink) => frames?,
                () = &mut outdated => return Ok(()),
            };
            let stored = position;
            let mut events = Events::new(&agent.settings.server.scheduler, sink, &agent.ended);
            for frame in frames {
                if wanted.take().is_some_and(|wanted| frame.index > wanted) {
                    health.gap("Nomad no longer has the events at our position");
                }
                if self.is_of_another_history(&frame) {
                    return self.start_over().await;
                }
                // One commit can make two frames with the same index, so an index that this
                // connection has just seen is read again. Event ids drop any true repeat.
                let is_new = frame.index > start.index && frame.index >= position.index;
                let is_late = |namespace: &str| late.iter().any(|it| it.name == namespace);
                let is_unread = |namespace: &str| is_new || is_late(namespace);
                events.add(&frame, is_unread)?;
                queue.add(&frame, is_unread, &mut events.update);
                position.index = position.index.max(frame.index);
                position.time = position.time.max(frame.time());
                if frame.index >= start.index {
                    position.newest_namespace =
                        position.newest_namespace.max(self.newest_namespace);
                }
            }
            queue.push_levels(&mut events.update);
            if position != stored {
                events.update.put(POSITION, &position);
            }
            sink.store(events.update).await?;
        }
    }

    /// A frame with an old index but a new time shows that the cluster was rebuilt or restored,
    /// and numbers its commits anew. A server that only lags sends old indexes with old times.
    fn is_of_another_history(&self, frame: &Frame) -> bool {
        // Times are not quite in order, so a frame of a late namespace, which we never saw, can be
        // a little newer than all that we did see.
        let leeway = if self.late.is_empty() { 0 } else { MINUTE_IN_NANOSECONDS };
        frame.index < self.start.index && frame.time().saturating_sub(leeway) > self.start.time
    }

    async fn start_over(&self) -> anyhow::Result<()> {
        let mut update = self.sink.update();
        update.remove(POSITION);
        self.sink.store(update).await?;
        self.health.gap("Nomad's index has gone back, so its cluster was rebuilt or restored");
        Ok(())
    }
}
