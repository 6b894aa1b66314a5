//! Bayesian clustering and regression with covariate-dependent random partitions.

pub mod control;

pub mod error;

pub mod math;

pub mod random;

pub mod summary;

#[cfg(test)]
mod testing;

pub use control::Control;
pub use error::{Error, Result};
