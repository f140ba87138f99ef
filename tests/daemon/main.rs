//! Tests of the real binary, through its flags, signals and routes.

mod access;
mod borg;
mod configuration;
mod counting;
mod damage;
mod docs;
mod durability;
mod event_fields;
mod event_rules;
mod expiry;
mod exposition;
mod full_disk;
mod fuzz;
mod hold;
mod lifecycle;
mod operations;
mod otlp;
mod overflow;
mod posting;
mod pressure;
mod reports;
mod retries;
mod sources;
mod support;
mod tls;
mod tokens;
