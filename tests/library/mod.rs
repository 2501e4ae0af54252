//! The library's tests. src/lib.rs mounts them inside the crate, so that they
//! can call one stage alone and every scratch buffer starts out poisoned.

mod aliasing;
mod dataset;
mod digits;
mod effects;
mod engines;
mod exact;
mod factors;
mod families;
mod faults;
mod formats;
mod guided;
mod hostile;
mod huge_rows;
mod hypotheses;
mod inference;
mod inputs;
mod instruments;
mod many;
mod pending;
mod policy;
mod portable;
mod robust;
mod sample;
mod scaling;
mod selection;
mod sparse;
mod stages;
mod statistics;
mod streaming;
mod study;
mod textbook;
mod traffic;
mod tuning;
mod variants;
