//! Number types, their rounding, and distributions.

pub mod distributions;
mod double_double;
mod family;
mod kind;
mod rounding;

pub use double_double::DoubleDouble;
pub use family::Family;
pub use kind::Number;
pub use rounding::{Arithmetic, Rounding, input_rounding, rounded, run_length, underflow, unit_roundoff, unit_scale};
