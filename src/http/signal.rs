//! A signal to one connection's task. A `CancellationToken` would do, but it takes three locks each
//! time the task is polled.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;

use futures_util::task::AtomicWaker;

#[derive(Default)]
pub(super) struct Signal {
    is_given: AtomicBool,
    task: AtomicWaker,
}

impl Signal {
    pub fn give(&self) {
        self.is_given.store(true, SeqCst);
        self.task.wake();
    }

    pub fn is_given(&self) -> bool {
        self.is_given.load(SeqCst)
    }

    /// Does the work, or gives `None` if it has to wait once the signal is given.
    pub async fn unless_given<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.task.register(context.waker());
            match work.as_mut().poll(context) {
                Poll::Pending if self.is_given() => Poll::Ready(None),
                polled => polled.map(Some),
            }
        })
        .await
    }
}
