//! The loop that feeds the committer: it gathers requests into groups and answers them.
//!
//! It is a task, and only the commit itself goes to a thread. So a whole group crosses between
//! threads once, and its replies wake their connections without a system call.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout};

use super::archive::{Archiver, HistoryHandle};
use super::{Committer, Request};
use crate::background;
use crate::time::Now;

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);
/// Between the steps of a checkpoint or of a large expiry.
const BUSY_INTERVAL: Duration = Duration::from_millis(5);
const BACKLOG_PATIENCE: Duration = Duration::from_secs(10);
/// Bounds the wait of a group's first request, when others never stop coming.
const MOST_YIELDS: usize = 6;

pub(super) async fn run(
    committer: Committer,
    archiver: Archiver,
    mut queue: UnboundedReceiver<Request>,
) -> Result<(), JoinError> {
    let _stop_archiver = StopOnDrop(committer.readers.history.clone());
    let mut archiving = spawn_blocking(|| archiver.run());
    let (mut committer, _) = on_thread(Box::new(committer), Committer::maintain).await?;
    let mut maintenance_due = Instant::now();
    let mut maintenance = std::pin::pin!(sleep_until(maintenance_due));
    let mut requests = Vec::new();
    let mut is_stopping = false;
    while !is_stopping {
        tokio::select! {
            biased;
            () = &mut maintenance => {
                let has_more;
                (committer, has_more) = on_thread(committer, Committer::maintain).await?;
                maintenance_due = Instant::now() + MAINTENANCE_INTERVAL;
                maintenance.as_mut().reset(if has_more { Instant::now() + BUSY_INTERVAL } else { maintenance_due });
                continue;
            }
            ended = &mut archiving => return ended,
            received = queue.recv_many(&mut requests, usize::MAX) => is_stopping = received == 0,
        }
        // A burst that outruns the history is slowed down before it is refused.
        if committer.is_backlog_full() && committer.readers.health.history.is_ok() {
            let _ = timeout(BACKLOG_PATIENCE, committer.readers.history.caught_up()).await;
        }
        gather(&mut queue, &mut requests).await;

        let (mut submissions, mut replies, mut scrapes) = (vec![], vec![], vec![]);
        for request in requests.drain(..) {
            match request {
                Request::Count(submission, reply) => {
                    submissions.push(submission);
                    replies.push(reply);
                }
                Request::Scrape(reply) => scrapes.push(reply),
                Request::Stop => is_stopping = true,
            }
        }
        let (has_posts, is_scraped) = (!submissions.is_empty(), !scrapes.is_empty());
        // The submissions come back, to be freed on a thread like those that allocated them.
        let commit = move |committer: &mut Committer, now| {
            (committer.commit(&submissions, is_scraped, now), submissions)
        };
        let results;
        let noted = has_posts.then(background::Commit::begin);
        (committer, (results, _)) = on_thread(committer, commit).await?;
        drop(noted);
        for (reply, result) in replies.into_iter().zip(results) {
            let _ = reply.send(result);
        }
        scrapes.into_iter().for_each(|reply| _ = reply.send(()));
        if committer.is_backlog_large() {
            committer.readers.history.hurry();
        }
        // Commits carry a checkpoint along. It needs writes of its own only when they pause.
        if committer.journal.store.is_checkpointing() {
            maintenance.as_mut().reset(maintenance_due.min(Instant::now() + BUSY_INTERVAL));
        }
    }
    (committer, _) = on_thread(committer, Committer::maintain).await?;
    committer.readers.history.stop();
    archiving.await?;
    on_thread(committer, Committer::close).await.map(drop)
}

/// However the loop ends, or the runtime would wait for the archiver for ever.
struct StopOnDrop(HistoryHandle);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Lets requests that have reached their sockets join the group, since a sync costs as much as a
/// dozen small posts. Each yield has the runtime poll the sockets once, and a request needs two
/// polls to get here. So two yields in a row that bring nothing mean that nothing is on its way.
async fn gather(queue: &mut UnboundedReceiver<Request>, requests: &mut Vec<Request>) {
    let mut empty_yields = 0;
    for _ in 0..MOST_YIELDS {
        tokio::task::yield_now().await;
        let before = requests.len();
        requests.extend(std::iter::from_fn(|| queue.try_recv().ok()));
        empty_yields = if requests.len() == before { empty_yields + 1 } else { 0 };
        if empty_yields == 2 {
            break;
        }
    }
}

/// This is where the committer is told the time.
async fn on_thread<T: Send + 'static>(
    mut committer: Box<Committer>,
    work: impl FnOnce(&mut Committer, Now) -> T + Send + 'static,
) -> Result<(Box<Committer>, T), JoinError> {
    spawn_blocking(move || {
        let now = committer.readers.clock.now();
        let result = work(&mut committer, now);
        (committer, result)
    })
    .await
}
