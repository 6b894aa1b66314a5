//! A smooth surface that all clusters share: a Gaussian process over points that the caller has
//! already warped and scaled. Points are the columns of a matrix.

mod dense;
mod evidence;
mod kernel;
mod sums;
mod surface;

pub use evidence::{Evidence, evidence};
pub use faer::{Mat, MatRef};
pub use kernel::{Kernel, Noise};
pub use surface::Surface;
