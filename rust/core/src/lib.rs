//! Bayesian clustering and regression with covariate-dependent random partitions.

pub mod control;

pub mod error;

pub mod math;

pub mod random;

pub use control::Control;
pub use error::{Error, Result};
