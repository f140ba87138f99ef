//! Histogram bounds, as configured.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::Family;

const MAX_BOUNDS: usize = 100;

/// Finite upper bounds, in rising order. `+Inf` is implied.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Bounds(pub(super) Vec<f64>);

impl TryFrom<Vec<f64>> for Bounds {
    type Error = String;

    fn try_from(mut bounds: Vec<f64>) -> Result<Bounds, String> {
        bounds.pop_if(|last| *last == f64::INFINITY);
        let valid = (1..=MAX_BOUNDS).contains(&bounds.len())
            && bounds.iter().all(|bound| (0.0..=f64::MAX).contains(bound))
            && bounds.is_sorted_by(|lower, upper| lower < upper);
        valid.then_some(Bounds(bounds)).ok_or_else(|| {
            format!("buckets must be 1 to {MAX_BOUNDS} numbers, none negative, each above the last")
        })
    }
}

/// The bounds of the histograms that do not use their defaults.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Buckets(BTreeMap<Histogram, Bounds>);

impl Buckets {
    pub fn of(&self, family: Family) -> &[f64] {
        self.0.get(&Histogram(family)).map_or(family.spec().buckets, |bounds| &bounds.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Histogram(Family);

impl<'de> Deserialize<'de> for Histogram {
    fn deserialize<D: Deserializer<'de>>(key: D) -> Result<Histogram, D::Error> {
        let name = String::deserialize(key)?;
        let histograms =
            || Family::ALL.iter().copied().filter(|family| family.spec().is_histogram());
        histograms().find(|family| family.spec().name == name).map(Histogram).ok_or_else(|| {
            let known: Vec<_> = histograms().map(|family| family.spec().name).collect();
            de::Error::custom(format!(
                "unknown histogram `{name}`, expected one of {}",
                known.join(", ")
            ))
        })
    }
}
