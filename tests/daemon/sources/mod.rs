//! The sources.

mod aurora;
mod conformance;
mod connecting;
mod kubernetes;
mod mock;
mod nomad;
mod rig;
mod slurm;
mod truth;
mod upgrade;
mod yarn;
