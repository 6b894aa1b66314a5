//! The Gaussian regression with its parameters integrated out, and the prior that it has.

pub mod base;
mod conjugate;
mod held;
pub mod hierarchy;

pub use conjugate::Conjugate;
pub use held::Held;
