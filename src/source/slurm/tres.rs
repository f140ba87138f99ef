//! Slurm's list of trackable resources, such as `cpu=4,mem=16G,node=1,gres/gpu=1,gres/gpu:a100=1`.

use std::collections::BTreeMap;

use crate::event::MAX_RESOURCE_NAMES;
use crate::source::{MIB, label};

/// Amounts by our names for them.
pub type Amounts = BTreeMap<String, f64>;

/// These measure how a GPU was used, and are nothing that a job holds.
const READINGS: [&str; 2] = ["gpumem", "gpuutil"];

/// `None` if the list cannot be read. Generic resources keep their own names, without `gres/`.
pub fn parse(list: &str) -> Option<Amounts> {
    let (mut amounts, mut typed) = (Amounts::new(), Amounts::new());
    for item in list.split(',').filter(|item| !item.is_empty()) {
        let (name, amount) = item.split_once('=')?;
        let generic = name.strip_prefix("gres/").map(|gres| gres.split_once(':').ok_or(gres));
        let (sums, name, unit) = match generic {
            None if name == "cpu" => (&mut amounts, "cpu", 1.0),
            None if name == "mem" => (&mut amounts, "memory_bytes", MIB),
            Some(Ok((name, _model))) => (&mut typed, name, 1.0),
            Some(Err(name)) => (&mut amounts, name, 1.0),
            None => continue,
        };
        if !name.is_empty() && !READINGS.contains(&name) {
            *sums.entry(label(name).into()).or_default() += scaled(amount, unit)?;
        }
        if amounts.len() + typed.len() > MAX_RESOURCE_NAMES {
            return None;
        }
    }
    // The typed ones are the same devices again, and count only if their total is not tracked.
    typed.append(&mut amounts);
    Some(typed)
}

/// A number with a binary suffix, or else in `unit`s.
fn scaled(amount: &str, unit: f64) -> Option<f64> {
    let suffixed = (1..)
        .zip(['K', 'M', 'G', 'T', 'P'])
        .find_map(|(power, suffix)| Some((amount.strip_suffix(suffix)?, 1024_f64.powi(power))));
    let (number, unit) = suffixed.unwrap_or((amount, unit));
    Some(number.parse::<f64>().ok()? * unit).filter(|amount| (0.0..f64::MAX).contains(amount))
}
