//! Bayesian clustering and regression with covariate-dependent random partitions.

pub mod cohesion;
pub mod likelihood;
pub mod model;
pub mod partition;
pub mod predict;
pub mod sampler;
pub mod score;
pub mod similarity;
pub mod table;
pub mod weights;

pub mod control;

pub mod error;

pub mod math;

pub mod ordered;

pub mod random;

pub mod summary;

#[cfg(test)]
mod testing;

pub use control::Control;
pub use error::{Error, Result};
