//! The figures of about a thousand victims of one day, column by column, in the order they came.
//!
//! A decision is never split between packs, and its victims have consecutive row numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::column::Column;
use super::victims::Figures;
use super::{Dimension, Kind, NameId, Window};
use crate::time::Time;

/// A day's last pack is written again with each victim that is added, so packs are kept small.
const FULL: usize = 1024;

/// The columns after the names.
#[derive(Clone, Copy, EnumCount)]
enum Field {
    Number,
    Time,
    Kind,
    IsFirst,
    IsUncosted,
    Tasks,
    Decisions,
    /// A float's bits, and those of NaN if it is not known.
    Runtime,
    /// The bits in which it differs from the runtime, which are mostly none.
    Lost,
}

const COLUMNS: usize = Dimension::COUNT + Field::COUNT;

/// A victim is known by its index in the pack.
#[derive(Serialize, Deserialize)]
pub struct Pack<'a> {
    victims: usize,
    #[serde(borrow)]
    columns: [Column<'a>; COLUMNS],
    resources: Vec<Amounts<'a>>,
}

/// The victims that held one resource, and how much of it.
#[derive(Serialize, Deserialize)]
pub struct Amounts<'a> {
    pub resource: NameId,
    holders: usize,
    /// How many victims before each holder did not hold it.
    #[serde(borrow)]
    skipped: Column<'a>,
    amounts: Column<'a>,
}

impl Amounts<'_> {
    /// Each holder's index and amount.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.holders).map(|holder| {
            (holder + self.skipped.get(holder) as usize, f64::from_bits(self.amounts.get(holder)))
        })
    }
}

impl<'a> Pack<'a> {
    pub fn victims(&self) -> usize {
        self.victims
    }

    pub(super) fn is_full(&self) -> bool {
        self.victims >= FULL
    }

    #[inline]
    fn field(&self, field: Field, index: usize) -> u64 {
        self.columns[Dimension::COUNT + field as usize].get(index)
    }

    #[inline]
    pub fn name(&self, dimension: Dimension, index: usize) -> NameId {
        self.columns[dimension as usize].get(index) as NameId
    }

    /// False if no victim in it has this name.
    pub fn may_have(&self, dimension: Dimension, name: NameId) -> bool {
        self.columns[dimension as usize].may_hold(name.into())
    }

    pub fn highest_name(&self) -> NameId {
        let names = self.columns[..Dimension::COUNT].iter();
        names.map(|column| column.highest(self.victims)).max().unwrap_or(0) as NameId
    }

    /// Its row in `victims`.
    #[inline]
    pub fn number(&self, index: usize) -> u64 {
        self.field(Field::Number, index)
    }

    #[inline]
    pub fn time(&self, index: usize) -> Time {
        Time(self.field(Field::Time, index))
    }

    #[inline]
    pub fn kind(&self, index: usize) -> Kind {
        Kind::from_repr(self.field(Field::Kind, index) as u8).unwrap_or(Kind::Total)
    }

    /// Whether it is the first victim of its decision.
    #[inline]
    pub fn is_first(&self, index: usize) -> bool {
        self.field(Field::IsFirst, index) != 0
    }

    #[inline]
    pub fn tasks(&self, index: usize) -> u64 {
        self.field(Field::Tasks, index)
    }

    #[inline]
    pub fn uncosted_tasks(&self, index: usize) -> u64 {
        if self.field(Field::IsUncosted, index) == 0 { 0 } else { self.tasks(index) }
    }

    /// A decision is counted with its first victim.
    #[inline]
    pub fn decisions(&self, index: usize) -> u64 {
        self.field(Field::Decisions, index)
    }

    #[inline]
    pub fn runtime(&self, index: usize) -> Option<f64> {
        known(self.field(Field::Runtime, index))
    }

    #[inline]
    pub fn lost(&self, index: usize) -> Option<f64> {
        known(self.field(Field::Lost, index) ^ self.field(Field::Runtime, index))
    }

    /// What its amounts are multiplied by to give the work that it lost.
    #[inline]
    pub fn lost_factor(&self, index: usize) -> f64 {
        self.kind(index).lost_factor(self.lost(index), self.tasks(index)).unwrap_or(0.0)
    }

    /// The same for the work that ended with it. That of a total is filed with finished work.
    #[inline]
    pub(super) fn ended_factor(&self, index: usize) -> f64 {
        let seconds = self.runtime(index).or_else(|| self.lost(index));
        match self.kind(index) {
            Kind::Task => seconds.unwrap_or(0.0) * self.tasks(index) as f64,
            _ => 0.0,
        }
    }

    pub fn resources(&self) -> &[Amounts<'a>] {
        &self.resources
    }

    /// From its earliest victim to its latest.
    pub fn times(&self) -> Window {
        let times = (0..self.victims).map(|index| self.time(index));
        let (first, last) = (times.clone().min(), times.max());
        Window::spanning(first.unwrap_or_default(), last.unwrap_or_default())
    }
}

#[inline]
fn known(bits: u64) -> Option<f64> {
    Some(f64::from_bits(bits)).filter(|seconds| !seconds.is_nan())
}

#[derive(Default)]
pub(super) struct PackBuilder {
    victims: Vec<[u64; COLUMNS]>,
    amounts: BTreeMap<NameId, Vec<(usize, f64)>>,
}

impl PackBuilder {
    pub fn victims(&self) -> usize {
        self.victims.len()
    }

    pub fn is_full(&self) -> bool {
        self.victims.len() >= FULL
    }

    pub fn push(&mut self, victim: &Figures, is_first: bool) {
        let [runtime, lost] =
            [victim.runtime, victim.lost].map(|seconds| seconds.unwrap_or(f64::NAN).to_bits());
        let mut values = [0; COLUMNS];
        let (names, fields) = values.split_at_mut(Dimension::COUNT);
        names.copy_from_slice(&victim.names.map(u64::from));
        fields.copy_from_slice(&[
            victim.number,
            victim.time.0,
            victim.kind as u64,
            is_first.into(),
            victim.is_uncosted.into(),
            victim.tasks,
            victim.decisions,
            runtime,
            lost ^ runtime,
        ]);
        self.victims.push(values);
    }

    /// Gives an amount to the victim that was pushed last.
    pub fn push_amount(&mut self, resource: NameId, amount: f64) {
        self.amounts.entry(resource).or_default().push((self.victims.len() - 1, amount));
    }

    /// Takes over the victims of a pack for whose index `keep` holds.
    pub fn extend(&mut self, pack: &Pack<'_>, keep: impl Fn(usize) -> bool) {
        let mut moved_to = vec![None; pack.victims];
        for index in (0..pack.victims).filter(|index| keep(*index)) {
            moved_to[index] = Some(self.victims.len());
            self.victims.push(pack.columns.each_ref().map(|column| column.get(index)));
        }
        for held in &pack.resources {
            for (index, amount) in held.iter() {
                if let Some(&Some(index)) = moved_to.get(index) {
                    self.amounts.entry(held.resource).or_default().push((index, amount));
                }
            }
        }
    }

    /// Leaves the builder empty.
    pub fn finish(&mut self) -> Pack<'static> {
        let amounts = |(resource, held): (NameId, Vec<(usize, f64)>)| Amounts {
            resource,
            holders: held.len(),
            skipped: Column::of(
                held.iter().enumerate().map(|(holder, (index, _))| (index - holder) as u64),
            ),
            amounts: Column::of(held.iter().map(|(_, amount)| amount.to_bits())),
        };
        let pack = Pack {
            victims: self.victims.len(),
            columns: std::array::from_fn(|column| {
                Column::of(self.victims.iter().map(|values| values[column]))
            }),
            resources: std::mem::take(&mut self.amounts).into_iter().map(amounts).collect(),
        };
        self.victims.clear();
        pack
    }
}
