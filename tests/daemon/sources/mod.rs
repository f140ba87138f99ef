//! The five sources.

mod kubernetes;
