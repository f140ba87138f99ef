//! How much counting one body may ask for. Bodies are counted one at a time, so all other senders
//! wait for it. Its size alone is no bound: a resource takes six bytes, and adds to five series.

use foldhash::HashSet;

use crate::event::{MAX_RESOURCE_NAMES, USUAL_RESOURCES};

/// No body of ordinary events has so many within its limit of 64 MiB.
const MAX_ENTRIES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Excess {
    #[error(
        "the body has over {MAX_RESOURCE_NAMES} different resource names; \
         a name should be a kind of resource, such as gpu, and not one device or task"
    )]
    ResourceNames,
    #[error(
        "the body has over {MAX_ENTRIES} victims, vetoes and resources; send it in smaller parts"
    )]
    Entries,
}

#[derive(Default)]
pub(super) struct Allowance {
    entries: usize,
    resource_names: HashSet<Box<str>>,
}

impl Allowance {
    /// Takes so many victims or vetoes.
    #[inline]
    pub fn take_entries(&mut self, entries: usize) -> Result<(), Excess> {
        self.entries += entries;
        if self.entries <= MAX_ENTRIES { Ok(()) } else { Err(Excess::Entries) }
    }

    /// The usual resources are free, since a valid list has each of them at most once.
    #[inline]
    pub fn take_resource(&mut self, name: &str) -> Result<(), Excess> {
        if USUAL_RESOURCES.contains(&name) {
            return Ok(());
        }
        if !self.resource_names.contains(name) {
            if self.resource_names.len() == MAX_RESOURCE_NAMES {
                return Err(Excess::ResourceNames);
            }
            self.resource_names.insert(name.into());
        }
        self.take_entries(1)
    }
}
