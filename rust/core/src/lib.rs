//! Bayesian clustering and regression with covariate-dependent random partitions.

pub mod cohesion;
pub mod control;
pub mod curves;
pub mod error;

pub mod math;
pub mod model;
pub mod nest;
pub mod partition;
pub mod predict;
pub mod random;
pub mod response;
pub mod sampler;
pub mod score;
pub mod similarity;
pub mod summary;
pub mod table;
#[cfg(test)]
mod testing;
pub mod trend;
pub mod unknowns;
pub mod weights;

pub use control::Control;
pub use error::{Error, Result};
