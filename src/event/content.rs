//! Telling an event that has no id by what it says.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Event, Resources, Type, cause};

/// Each part is hashed with the hash so far as its seed, so no two parts can run together.
struct Hasher(u64);

impl Hasher {
    fn texts<const N: usize>(&mut self, texts: [&str; N]) {
        for text in texts {
            self.0 = xxh3_64_with_seed(text.as_bytes(), self.0);
        }
    }

    fn number(&mut self, number: Option<f64>) {
        // Adding 0 turns -0 into 0. No event has a negative number.
        self.0 = xxh3_64_with_seed(&(number.unwrap_or(-1.0) + 0.0).to_le_bytes(), self.0);
    }

    /// In any order.
    fn resources(&mut self, resources: &Resources<'_>) {
        let each = resources
            .iter()
            .map(|(name, amount)| xxh3_64_with_seed(name.as_bytes(), (amount + 0.0).to_bits()));
        self.0 = xxh3_64_with_seed(&each.fold(0, u64::wrapping_add).to_le_bytes(), self.0);
    }
}

impl Event<'_> {
    /// A hash of all that a dated preemption or finished task says, but for its id; 0 for one with
    /// no time. It is of the sender's own values, so that no rewrite or checkpoint rule changes it.
    /// The history stores these, so the recipe must stay.
    pub(super) fn content_hash(&self) -> u64 {
        let Some(time) = self.time else { return 0 };
        let mut hasher = Hasher(time.0);
        hasher.texts([
            self.r#type.map_or("", Type::name),
            &self.scheduler,
            &self.tenant,
            &self.job,
        ]);
        hasher.number(self.count.or(Some(1.0)));
        if self.r#type == Some(Type::Preemption) {
            let cause = if self.cause.is_empty() { cause::PRIORITY } else { &self.cause };
            hasher.texts([&self.tier, &cause.to_lowercase()]);
            for victim in &self.victims {
                hasher.texts([
                    &victim.tenant,
                    &victim.job,
                    &victim.tier,
                    &victim.task,
                    &victim.node,
                ]);
                hasher.number(victim.runtime_seconds);
                hasher.number(victim.lost_seconds);
                hasher.resources(&victim.resources);
            }
        } else {
            hasher.number(self.runtime_seconds);
            self.resources.iter().for_each(|resources| hasher.resources(resources));
        }
        hasher.0
    }
}
