//! The five sources.

mod conformance;
mod kubernetes;
mod mock;
mod rig;
