//! What is stored about a task that has posted.

use serde::{Deserialize, Serialize};

use crate::source::{Stored, stored};

/// As events name it.
#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub tenant: String,
    pub name: String,
    pub tier: String,
}

#[derive(Serialize, Deserialize)]
pub struct KnownTask {
    pub job: Job,
    pub is_waiting: bool,
}

impl Stored for KnownTask {
    const VERSION: u8 = 2;

    /// Version 1 had no tier.
    fn upgrade(_: u8, bytes: &[u8]) -> Option<KnownTask> {
        let (tenant, name, is_waiting) = stored::decode(bytes)?;
        Some(KnownTask { job: Job { tenant, name, tier: String::new() }, is_waiting })
    }
}
