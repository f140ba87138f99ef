//! The form in which sources' state is stored: a byte for its version, then postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ingest::NotCounted;

/// A value that a source keeps across restarts.
///
/// Postcard names no fields, so any change to the type needs the next `VERSION`, and an `upgrade`
/// from each earlier one.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u8 = 1;

    /// Reads what an earlier `version` stored, usually with [`decode`] and a copy of the old type.
    fn upgrade(_version: u8, _bytes: &[u8]) -> Option<Self> {
        None
    }
}

impl Stored for () {}
impl Stored for u64 {}

/// State that cannot be read stops its source. Going on without it would count things twice.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StateError {
    #[error(
        "the source's stored state is version {0}, from a newer sched-exporter; run that one again"
    )]
    Newer(u8),
    #[error("the source's stored state (version {0}) is unreadable; restore a backup")]
    Unreadable(u8),
}

impl From<StateError> for NotCounted {
    fn from(error: StateError) -> NotCounted {
        NotCounted::UnreadableState(error.to_string())
    }
}

/// `None` unless the bytes are just one `T`.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(value)
}

pub(super) fn to_bytes<T: Stored>(value: &T) -> Vec<u8> {
    let mut bytes = vec![T::VERSION];
    crate::record::append(&mut bytes, value);
    bytes
}

pub(super) fn from_bytes<T: Stored>(bytes: &[u8]) -> Result<T, StateError> {
    let (&version, bytes) = bytes.split_first().ok_or(StateError::Unreadable(0))?;
    match version.cmp(&T::VERSION) {
        std::cmp::Ordering::Greater => return Err(StateError::Newer(version)),
        std::cmp::Ordering::Equal => decode(bytes),
        std::cmp::Ordering::Less => T::upgrade(version, bytes),
    }
    .ok_or(StateError::Unreadable(version))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Position(u64, bool);

    impl Stored for Position {
        const VERSION: u8 = 2;

        fn upgrade(_: u8, bytes: &[u8]) -> Option<Position> {
            decode(bytes).map(|index| Position(index, false))
        }
    }

    #[test]
    fn an_older_version_is_upgraded_and_a_newer_or_unreadable_one_is_an_error() {
        assert_eq!(from_bytes::<Position>(&to_bytes(&7_u64)).unwrap(), Position(7, false));
        let current = to_bytes(&Position(7, true));
        assert_eq!(from_bytes::<Position>(&current).unwrap(), Position(7, true));
        assert!(matches!(from_bytes::<u64>(&current), Err(StateError::Newer(2))));
        let with_another_field = [&current[..], &[0]].concat();
        let read = from_bytes::<Position>(&with_another_field);
        assert!(matches!(read, Err(StateError::Unreadable(2))));
    }
}
