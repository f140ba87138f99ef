//! Serde visitors that step over a value of the wrong kind instead of failing.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::event::Text;

/// A reader of an object or a list.
pub(super) trait Shape<'de>: Sized {
    /// Called with a few words on a value that is not the kind wanted.
    fn unexpected(self, found: &str);

    fn null(self) {}

    fn object<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.unexpected("an object");
        IgnoredAny.visit_map(map).map(drop)
    }

    fn list<A: SeqAccess<'de>>(self, list: A) -> Result<(), A::Error> {
        self.unexpected_list(list)
    }

    fn unexpected_list<A: SeqAccess<'de>>(self, list: A) -> Result<(), A::Error> {
        self.unexpected("a list");
        IgnoredAny.visit_seq(list).map(drop)
    }
}

/// Hands any JSON value to a [`Shape`], and gives whether it was other than `null`.
pub(super) struct Lenient<S>(pub S);

impl<'de, S: Shape<'de>> DeserializeSeed<'de> for Lenient<S> {
    type Value = bool;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! unexpected {
    ($($visit:ident($kind:ty) $found:literal,)*) => {$(
        fn $visit<E>(self, _: $kind) -> Result<bool, E> {
            self.0.unexpected($found);
            Ok(true)
        }
    )*};
}

impl<'de, S: Shape<'de>> Visitor<'de> for Lenient<S> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<bool, A::Error> {
        self.0.object(map).map(|()| true)
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<bool, A::Error> {
        self.0.list(list).map(|()| true)
    }

    fn visit_unit<E>(self) -> Result<bool, E> {
        self.0.null();
        Ok(false)
    }

    unexpected! {
        visit_bool(bool) "a boolean",
        visit_i64(i64) "a number",
        visit_u64(u64) "a number",
        visit_f64(f64) "a number",
        visit_str(&str) "a string",
    }
}

/// An object's key, borrowed unless it has escapes.
pub(super) struct Key;

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Text<'de>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Text<'de>, D::Error> {
        json.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Key {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Text<'de>, E> {
        Ok(Cow::Borrowed(key))
    }

    fn visit_str<E>(self, key: &str) -> Result<Text<'de>, E> {
        Ok(super::unescaped(key))
    }
}
