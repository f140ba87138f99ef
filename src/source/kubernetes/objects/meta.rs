//! The parts that all of the cluster's objects share. Text is borrowed from the JSON where it can be.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::time::Time;

#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Text<'_> {
    pub fn if_set(&self) -> Option<&str> {
        Some(&**self).filter(|text| !text.is_empty())
    }
}

/// A time that may be absent or null. Container runtimes write 1970 for "never".
#[derive(Clone, Copy, Default)]
pub struct Stamp(pub Option<Time>);

impl From<jiff::Timestamp> for Stamp {
    fn from(time: jiff::Timestamp) -> Stamp {
        Stamp(time.as_millisecond().try_into().ok().filter(|ms| *ms > 0).map(Time))
    }
}

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Stamp, D::Error> {
        Ok(Option::<jiff::Timestamp>::deserialize(json)?.map(Stamp::from).unwrap_or_default())
    }
}

/// A JSON object with few keys, for which a list is cheaper than a map.
#[derive(Clone)]
pub struct Pairs<'a, V>(pub Vec<(Text<'a>, V)>);

impl<V> Default for Pairs<'_, V> {
    fn default() -> Self {
        Pairs(Vec::new())
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Pairs<'a, V> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Entries<'a, V>(PhantomData<Pairs<'a, V>>);

        impl<'de: 'a, 'a, V: Deserialize<'de>> Visitor<'de> for Entries<'a, V> {
            type Value = Pairs<'a, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Pairs::default())
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Pairs)
            }
        }
        json.deserialize_any(Entries(PhantomData))
    }
}

/// Labels or annotations. A value is decoded only when it is asked for: some hold whole manifests.
pub type Labels<'a> = Pairs<'a, &'a RawValue>;

impl<'a> Labels<'a> {
    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<Text<'a>> {
        let (_, value) = self.0.iter().find(|(key, _)| &**key == name)?;
        serde_json::from_str::<Text>(value.get()).ok().filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
pub struct Metadata<'a> {
    #[serde(deserialize_with = "not_empty")]
    pub uid: Text<'a>,
    pub name: Text<'a>,
    #[serde(default)]
    pub namespace: Text<'a>,
    #[serde(default)]
    pub resource_version: String,
    #[serde(default)]
    pub creation_timestamp: Stamp,
    #[serde(default)]
    pub deletion_timestamp: Stamp,
    pub deletion_grace_period_seconds: Option<u64>,
    #[serde(default)]
    pub labels: Labels<'a>,
    #[serde(default)]
    pub annotations: Labels<'a>,
    owner_references: Option<Vec<Reference<'a>>>,
    pub managed_fields: Option<&'a RawValue>,
}

fn not_empty<'de: 'a, 'a, D: Deserializer<'de>>(json: D) -> Result<Text<'a>, D::Error> {
    Some(Text::deserialize(json)?)
        .filter(|text| !text.is_empty())
        .ok_or_else(|| de::Error::custom("empty"))
}

impl Metadata<'_> {
    /// Its controller, else its first owner.
    pub fn owner(&self) -> Option<&Reference<'_>> {
        let owners = self.owner_references.as_deref()?;
        owners.iter().find(|owner| owner.controller == Some(true)).or(owners.first())
    }
}

/// Another object: an owner, or what an Event is about.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Reference<'a> {
    pub kind: Text<'a>,
    pub namespace: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    controller: Option<bool>,
}

impl Reference<'_> {
    pub fn is(&self, kind: &str) -> bool {
        &*self.kind == kind
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Condition<'a> {
    r#type: Text<'a>,
    status: Text<'a>,
    pub reason: Text<'a>,
    pub message: Text<'a>,
    last_transition_time: Stamp,
}

impl Condition<'_> {
    pub fn since(&self) -> Option<Time> {
        self.last_transition_time.0
    }
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Conditions<'a>(Option<Vec<Condition<'a>>>);

impl Conditions<'_> {
    pub fn all(&self) -> impl Iterator<Item = &Condition<'_>> {
        self.0.iter().flatten()
    }

    pub fn if_true(&self, r#type: &str) -> Option<&Condition<'_>> {
        self.all().find(|found| &*found.r#type == r#type && &*found.status == "True")
    }

    pub fn if_false(&self, r#type: &str) -> Option<&Condition<'_>> {
        self.all().find(|found| &*found.r#type == r#type && &*found.status == "False")
    }
}
