//! The running daemon: start, reload and stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Origin};
use crate::http::{self, Access, App};
use crate::ingest::{Ingest, Storage};
use crate::telemetry::Telemetry;
use crate::{logging, source};

const NOTHING_LOST: &str = "all that was acknowledged is stored";

pub fn run(origin: Origin) -> anyhow::Result<()> {
    let config = origin.load()?;
    let _log = logging::start(&config.log);
    // The usual soft limit of 1,024 files would let idle connections keep the store from its own.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(serve(&origin, config));
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

async fn serve(origin: &Origin, config: Config) -> anyhow::Result<()> {
    let started = Instant::now();
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    // Caught, so that a limit on file size fails a write instead of ending the process.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;

    let access = Access::load(&config)?;
    let address = &config.web.listen_address;
    let listener = http::listen(address).with_context(|| format!("cannot listen on {address}"))?;
    let telemetry = Arc::new(Telemetry::new()?);
    note_panics(&telemetry);
    let path = config.storage.path();
    let storage =
        Storage::open(path, &config.state_settings(), config.history.retention.0, telemetry)?;
    let readers = storage.readers.clone();
    let (ingest, committing) = Ingest::start(storage);
    let mut committing = tokio::spawn(committing);
    ingest.set_rules(config.rules());

    let stopping = CancellationToken::new();
    let mut sources = source::start(&config.source, &ingest, &readers, &stopping)?;
    let app = App::new(ingest.clone(), readers.clone(), access, &config);
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        url = format!("{}://{}", app.access().scheme(), listener.local_addr()?),
        storage = %path.display(),
        series = readers.state.read().table.lines(),
        start_up_ms = started.elapsed().as_millis() as u64,
        "listening"
    );
    let mut server = tokio::spawn(http::serve(listener, app.clone(), stopping.clone()));
    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => reload(origin, &app),
            _ = &mut committing => bail!("the committer failed; {NOTHING_LOST}"),
            _ = &mut server => bail!("the HTTP server failed; {NOTHING_LOST}"),
            Some(_) = sources.join_next() => bail!("a source failed; {NOTHING_LOST}"),
        }
    }

    tracing::info!("stopping once the requests in flight are done");
    stopping.cancel();
    tokio::select! {
        _ = async { tokio::join!(server, sources.join_all()) } => {}
        () = tokio::time::sleep(config.web.timeout.0) => tracing::warn!("gave up on slow requests"),
        _ = interrupt.recv() => {}
    }
    ingest.stop();
    committing.await??;
    tracing::info!("stopped");
    Ok(())
}

/// Changes everything, or nothing.
fn reload(origin: &Origin, app: &App) {
    let reloaded = origin.load().and_then(|config| {
        app.replace_access(Access::load(&config)?)?;
        app.ingest.set_rules(config.rules());
        app.replace_report_settings(&config);
        Ok(())
    });
    match reloaded.map_err(|error| format!("{error:#}")) {
        Ok(()) => {
            app.readers.health.reload.recover();
            tracing::info!("reloaded tokens, certificates and rewrite rules");
        }
        Err(error) => {
            app.readers.health.reload.fail(&error);
            tracing::error!(error, "cannot reload; the old settings stay in force");
        }
    }
}

/// The runtime catches the panic of a task, such as a connection's, and carries on without a word.
fn note_panics(telemetry: &Telemetry) {
    let panics = telemetry.panics.clone();
    std::panic::set_hook(Box::new(move |panic| {
        panics.inc();
        // Its message is left out, since that could quote a scheduler's document.
        let at = panic.location().map(ToString::to_string);
        tracing::error!(at, "the exporter panicked; please report this bug");
    }));
}
