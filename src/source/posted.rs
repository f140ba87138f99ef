//! What the schedulers that post their own documents share.

use super::{Sink, Unreadable, Update};
use crate::ingest::{Ingest, NotCounted, Readers, Receipt};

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

/// Every exporter has these routes, used or not. The counters of an unused one start at 0 all the
/// same, so that `increase()` sees its first drop.
pub struct Route<P> {
    pub source: P,
    sink: Sink,
}

impl<P: Posted> Route<P> {
    pub fn new(ingest: &Ingest, readers: &Readers) -> Route<P> {
        let sink = Sink::new(ingest, readers, P::NAME);
        sink.health().update(|status| {
            status.is_unused = status.last_event.is_none();
            status.address = Some(format!("/api/v1/{}", P::NAME));
        });
        Route { source: P::default(), sink }
    }

    /// A scheduler shows nobody the reply, so only this tells its operator why nothing arrives.
    pub fn note_refusal(&self, why: &str) {
        self.sink.warn("a post is refused", why);
    }

    /// For a post that has come, which marks the route as used.
    pub fn sink(&self) -> &Sink {
        self.sink.health().update(|status| status.is_unused = false);
        &self.sink
    }
}
