//! Vector kernels, special functions and small matrices.

pub mod lanes;
mod ln_sum;
pub mod matrix;
pub mod mixture;
pub mod normal;
pub mod poisson_lognormal;
pub mod quads;
pub(crate) mod root;
pub mod skew_normal;
pub mod slice;
pub mod special;
mod student;
pub mod thinner;
pub mod truncated;

pub use ln_sum::LnSum;
