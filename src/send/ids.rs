//! Events' ids, as far as a sender needs to know them.

use serde::Deserialize;
use serde_json::value::RawValue;

/// Like the exporter, it takes `null` and `""` for no id.
pub(super) fn has_id(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(borrow)]
        id: Option<&'a RawValue>,
    }
    let id = serde_json::from_slice::<Event>(json).ok().and_then(|event| event.id);
    json.starts_with(b"{") && id.is_some_and(|id| id.get() != r#""""#)
}
