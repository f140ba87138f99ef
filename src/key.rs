//! Several names as one run of bytes, so that a label set is hashed and compared in one go.

/// No UTF-8 text holds this byte, so ("ab", "c") and ("a", "bc") can never be the same key.
pub const SEPARATOR: u8 = 0xFF;

#[inline]
pub fn push<N: AsRef<[u8]>>(key: &mut Vec<u8>, names: impl IntoIterator<Item = N>) {
    for (position, name) in names.into_iter().enumerate() {
        if position > 0 {
            key.push(SEPARATOR);
        }
        key.extend_from_slice(name.as_ref());
    }
}

pub fn join<N: AsRef<[u8]>>(names: impl IntoIterator<Item = N>) -> Vec<u8> {
    let mut key = Vec::with_capacity(128);
    push(&mut key, names);
    key
}

pub fn split(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|byte| *byte == SEPARATOR)
}

/// Whether these bytes are the key of so many names.
pub fn is_of(key: &[u8], names: usize) -> bool {
    let has_length = if names == 0 { key.is_empty() } else { split(key).count() == names };
    has_length && split(key).all(|name| str::from_utf8(name).is_ok())
}

/// One name of a key, which was text when it went in.
pub fn text(name: &[u8]) -> &str {
    str::from_utf8(name).unwrap_or_default()
}

/// Like `==`, which calls `memcmp` even on empty slices. Those may point at no memory, and the
/// masked loads of glibc's `memcmp` then take a hundred times as long.
#[inline]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && (a.is_empty() || a == b)
}
