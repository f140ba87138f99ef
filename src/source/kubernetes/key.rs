//! Short, fixed-size names for the cluster's objects.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The hash of an object's uid or name. Stores hold these, so the recipes must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub [u8; 8]);

impl Key {
    /// For a uid, or any other text that is unique in the cluster.
    pub fn of(text: impl AsRef<[u8]>) -> Key {
        Key(xxh3_64(text.as_ref()).to_le_bytes())
    }

    /// For an object that others refer to by name.
    pub fn named(kind: &str, namespace: &str, name: &str) -> Key {
        Key::of(crate::key::join([kind, namespace, name]))
    }

    /// A later pod can have the same name.
    pub fn pod_name(namespace: &str, name: &str) -> Key {
        Key::named("Pod", namespace, name)
    }

    pub fn pod_group(namespace: &str, name: &str) -> Key {
        Key::named("PodGroup", namespace, name)
    }

    pub fn workload(namespace: &str, name: &str) -> Key {
        Key::named("Workload", namespace, name)
    }

    pub fn namespace(name: &str) -> Key {
        Key::named("Namespace", "", name)
    }
}
