//! Several names as one run of bytes, so that a label set is hashed and compared in one go.

/// No UTF-8 text holds this byte, so ("ab", "c") and ("a", "bc") can never be the same key.
pub const SEPARATOR: u8 = 0xFF;

#[inline(always)]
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

/// The first names of a key. Those that it lacks are empty.
pub fn names<const N: usize>(key: &[u8]) -> [&str; N] {
    let mut names = split(key);
    std::array::from_fn(|_| names.next().map_or("", text))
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

/// Like `==`, which calls `memcmp`. Most names are short, and two words that may overlap cover
/// them. `memcmp` is also a hundred times as slow on an empty slice, which may point at no memory.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}
