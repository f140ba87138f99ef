//! Making reports off the async threads, a few at a time, and stopping those that nobody awaits.

use std::io::{self, Write};

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::history::{self, Cancel};
use crate::http::{App, Reason, Refusal};
use crate::report::{self, Context, Period, Query};

/// Reports made at once. However many people ask, the other cores are left to count events.
static REPORTS: Semaphore = Semaphore::const_new(2);
/// A CSV lasts as long as its reader likes, so CSVs take turns of their own.
static DOWNLOADS: Semaphore = Semaphore::const_new(4);

/// Why no report was made.
pub(super) enum Failure {
    Refused(Refusal),
    Report(report::Error),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}

impl From<report::Error> for Failure {
    fn from(error: report::Error) -> Failure {
        Failure::Report(error)
    }
}

impl Failure {
    fn into_refusal(self, app: &App) -> Refusal {
        match self {
            Failure::Refused(refusal) => refusal,
            Failure::Report(report::Error::BadQuery(fault)) => Reason::BadParameter.because(fault),
            Failure::Report(
                report::Error::Output(_) | report::Error::History(history::Error::Abandoned),
            ) => {
                tracing::debug!("a report was abandoned, and has stopped");
                cut_short()
            }
            Failure::Report(report::Error::History(error)) => {
                app.readers.history.note_error(&error);
                Reason::StoreFailed.because(error)
            }
        }
    }
}

fn cut_short() -> Refusal {
    Reason::Overloaded.because("the report was cut short; ask again")
}

/// A report that is being made. Dropping this stops it, as happens when the client leaves.
struct Running<T> {
    thread: JoinHandle<Result<T, Refusal>>,
    cancel: Cancel,
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl<T: Send + 'static> Running<T> {
    /// Waits until the history has all that was acknowledged so far, and then for a turn.
    async fn start(
        app: App,
        turns: &'static Semaphore,
        make: impl FnOnce(&Context<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Running<T>, Refusal> {
        app.readers.history.caught_up().await.map_err(|why| Reason::StoreFailed.because(why))?;
        let turn = tokio::time::timeout(app.timeout, turns.acquire()).await.map_err(|_| {
            Reason::Overloaded.because("too many reports are being asked for at once; ask again")
        })?;
        let cancel = Cancel::default();
        let cancelled = cancel.clone();
        let thread = tokio::task::spawn_blocking(move || {
            let (_turn, readers) = (turn, &app.readers);
            let settings = &app.report_settings.read().clone();
            let snapshot = readers.history.snapshot(cancelled).map_err(report::Error::from);
            let made = snapshot.map_err(Failure::from).and_then(|history| {
                let now = readers.clock.now().wall;
                make(&Context { history: &history, state: &readers.state, settings, now })
            });
            made.map_err(|failure| failure.into_refusal(&app))
        });
        Ok(Running { thread, cancel })
    }

    async fn finish(mut self) -> Result<T, Refusal> {
        (&mut self.thread).await.map_err(|_| cut_short())?
    }
}

pub(super) async fn in_turn(
    app: App,
    respond: impl FnOnce(&Context<'_>) -> Result<Response, Failure> + Send + 'static,
) -> Result<Response, Refusal> {
    Running::start(app, &REPORTS, respond).await?.finish().await
}

/// Streams a CSV as fast as the client reads it. A failure before its first piece is a refusal.
/// A later one breaks the connection, so that a part is never taken for the whole.
pub(super) async fn download(
    app: App,
    name: &'static str,
    query: Query,
    write: fn(&Context<'_>, &Query, &mut dyn Write) -> report::Result<()>,
) -> Result<Response, Refusal> {
    let ((pieces, mut receiver), (tell_period, period)) = (mpsc::channel(2), oneshot::channel());
    let running = Running::start(app, &DOWNLOADS, move |context| {
        let _ = tell_period.send(Period::of(context, &query)?.label());
        Ok(write(context, &query, &mut Pieces(pieces))?)
    });
    let running = running.await?;
    let (Some(first), Ok(period)) = (receiver.recv().await, period.await) else {
        return Err(running.finish().await.err().unwrap_or_else(cut_short));
    };
    let pieces = stream::iter([first]).chain(stream::poll_fn(move |it| receiver.poll_recv(it)));
    let failure = stream::once(running.finish()).filter_map(async |end| end.err());
    let body = pieces.map(Ok).chain(failure.map(|refusal| Err(io::Error::other(refusal.message))));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}_{period}.csv\"")),
    ];
    Ok((headers, Body::from_stream(body)).into_response())
}

struct Pieces(mpsc::Sender<Bytes>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Bytes::copy_from_slice(bytes));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
