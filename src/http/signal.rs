//! A signal to one connection's task. A `CancellationToken` would do, but it takes three locks each
//! time the task is polled.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};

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
        let (mut work, mut registered) = (pin!(work), None::<Waker>);
        poll_fn(|context| {
            if !registered.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
                self.task.register(registered.insert(context.waker().clone()));
            }
            match work.as_mut().poll(context) {
                Poll::Pending if self.is_given() => Poll::Ready(None),
                polled => polled.map(Some),
            }
        })
        .await
    }
}
