//! What the schedulers that post their own documents share.

use std::sync::OnceLock;

use super::{Sink, Unreadable, Update};
use crate::ingest::{Ingest, NotCounted, Receipt};

pub trait Posted: Default + Send + Sync + 'static {
    /// Its route, and its `source` label whatever schedulers post there.
    const NAME: &str;
    /// Only the fields that are used.
    type Document: Send + 'static;

    fn read(body: &[u8]) -> Result<Self::Document, Unreadable>;

    /// Adds the document's events to `update`, and stores it. `scheduler` is the path's.
    fn count(
        &self,
        document: Self::Document,
        scheduler: &str,
        update: Update,
        sink: &Sink,
    ) -> impl Future<Output = Result<Receipt, NotCounted>> + Send;
}

/// Every exporter has these routes, used or not. One that was never used has no time of its last
/// event, so that no alert takes it for a source that fell silent.
pub struct Route<P> {
    pub source: P,
    ingest: Ingest,
    sink: OnceLock<Sink>,
}

impl<P: Posted> Route<P> {
    pub fn new(ingest: &Ingest) -> Route<P> {
        // Its counters start at 0 in any case, so that increase() sees the first drop.
        let (sink, last_event) = (Sink::new(ingest, P::NAME), &ingest.telemetry.last_event);
        let sink = if last_event.with_label_values(&[P::NAME]).get() > 0 {
            OnceLock::from(sink)
        } else {
            let _ = last_event.remove_label_values(&[P::NAME]);
            OnceLock::new()
        };
        Route { source: P::default(), ingest: ingest.clone(), sink }
    }

    pub fn sink(&self) -> &Sink {
        self.sink.get_or_init(|| Sink::new(&self.ingest, P::NAME))
    }
}
