//! The library's tests. src/lib.rs mounts them inside the crate, so that they
//! can call one stage alone and every scratch buffer starts out poisoned.

mod aliasing;
mod digits;
mod engines;
mod exact;
mod framing;
mod inputs;
mod pending;
mod policy;
mod sample;
mod selection;
mod stages;
mod statistics;
mod tuning;
mod variants;
