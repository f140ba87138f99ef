//! Tests of the real binary, through its flags, signals and routes.

mod borg;
mod operations;
mod reports;
mod sources;
mod support;
