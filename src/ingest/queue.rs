//! The loop that feeds the keeper: it gathers requests into groups and answers them.
//!
//! It is a task, and only the commit itself goes to a thread. So a whole group crosses between
//! threads once, and its replies wake their connections without a system call.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, sleep_until};

use super::{Keeper, Request};
use crate::time::Time;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Between the steps of a checkpoint or of a large expiry.
const BUSY_INTERVAL: Duration = Duration::from_millis(5);
/// Bounds the wait of a group's first request, when others never stop coming.
const MOST_TURNS: usize = 6;

pub(super) async fn run(
    keeper: Keeper,
    mut queue: UnboundedReceiver<Request>,
) -> Result<(), JoinError> {
    // What expired while the exporter was down leaves before anything is added to it.
    let (mut keeper, _) = on_thread(Box::new(keeper), |keeper| keeper.upkeep(Time::now())).await?;
    let mut upkeep_due = std::pin::pin!(sleep_until(Instant::now()));
    let mut requests = Vec::new();
    let mut is_stopping = false;
    while !is_stopping {
        tokio::select! {
            biased;
            () = &mut upkeep_due => {
                let has_more;
                (keeper, has_more) = on_thread(keeper, |keeper| keeper.upkeep(Time::now())).await?;
                upkeep_due.as_mut().reset(Instant::now() + if has_more { BUSY_INTERVAL } else { UPKEEP_INTERVAL });
                continue;
            }
            received = queue.recv_many(&mut requests, usize::MAX) => is_stopping = received == 0,
        }
        gather(&mut queue, &mut requests).await;

        let (mut submissions, mut replies, mut showing, mut scrapes) =
            (vec![], vec![], None, vec![]);
        for request in requests.drain(..) {
            match request {
                Request::Count(submission, reply) => {
                    submissions.push(submission);
                    replies.push(reply);
                }
                Request::Show(shown, reply) => {
                    showing =
                        showing.into_iter().chain([shown]).max_by_key(|showing| showing.below);
                    scrapes.push(reply);
                }
                Request::Stop => is_stopping = true,
            }
        }
        let commit = move |keeper: &mut Keeper| {
            (keeper.commit(&submissions, showing, Time::now()), submissions)
        };
        let results;
        (keeper, (results, _)) = on_thread(keeper, commit).await?;
        for (reply, result) in replies.into_iter().zip(results) {
            let _ = reply.send(result);
        }
        scrapes.into_iter().for_each(|reply| _ = reply.send(()));
        // Commits carry a checkpoint along. It needs writes of its own only when they pause.
        if keeper.is_checkpointing() {
            upkeep_due.as_mut().reset(Instant::now() + BUSY_INTERVAL);
        }
    }
    on_thread(keeper, |keeper| keeper.close(Time::now())).await.map(drop)
}

/// A sync costs as much as a dozen small posts, so the connections that are readable now get to
/// join the group. It never sleeps: a turn is one look at the sockets, and it takes a request two
/// turns to get here.
async fn gather(queue: &mut UnboundedReceiver<Request>, requests: &mut Vec<Request>) {
    let mut empty_turns = 0;
    for _ in 0..MOST_TURNS {
        tokio::task::yield_now().await;
        let before = requests.len();
        requests.extend(std::iter::from_fn(|| queue.try_recv().ok()));
        empty_turns = if requests.len() == before { empty_turns + 1 } else { 0 };
        if empty_turns == 2 {
            break;
        }
    }
}

async fn on_thread<T: Send + 'static>(
    mut keeper: Box<Keeper>,
    work: impl FnOnce(&mut Keeper) -> T + Send + 'static,
) -> Result<(Box<Keeper>, T), JoinError> {
    spawn_blocking(move || {
        let result = work(&mut keeper);
        (keeper, result)
    })
    .await
}
