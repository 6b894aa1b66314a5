//! The base measure of the cluster parameters, and its posterior in one cluster.

use rand::RngExt;
use rand_distr::Gamma;

use crate::math::matrix::{self, Matrix, Vector};
use crate::random::Stream;

/// β | s² ~ N(mean, s² precision⁻¹) and s² ~ inverse gamma. With no shape, s² is 1.
#[derive(Clone, Debug)]
pub struct Base {
    pub mean: Vector,
    pub precision: Matrix,
    pub shape: Option<f64>,
    pub scale: f64,
}

/// The same family given a cluster's rows, by its covariance.
#[derive(Clone, Debug)]
pub struct Posterior {
    pub mean: Vector,
    pub covariance: Matrix,
    pub shape: Option<f64>,
    pub scale: f64,
}

/// A draw of an inverse gamma, kept finite.
pub fn draw_variance(shape: f64, scale: f64, stream: &mut Stream) -> f64 {
    let gamma = Gamma::new(shape, 1.0).map_or(1.0, |law| stream.sample(law));
    (scale / gamma).min(1e100)
}

impl Posterior {
    pub fn draw_variance(&self, stream: &mut Stream) -> f64 {
        self.shape.map_or(1.0, |shape| draw_variance(shape, self.scale, stream))
    }

    pub fn sampler(self) -> Sampler {
        Sampler { root: matrix::factor(self.covariance.clone()).unpack_dirty(), law: self }
    }
}

/// A [`Posterior`] law made ready for repeated draws.
pub struct Sampler {
    law: Posterior,
    root: Matrix,
}

impl Sampler {
    /// The number of values that a draw has.
    pub fn size(&self) -> usize {
        self.law.mean.len() + 1
    }

    /// Writes the coefficients, then the noise's standard deviation.
    pub fn draw(&self, parameters: &mut [f64], stream: &mut Stream) {
        let size = self.law.mean.len();
        let noise = self.law.draw_variance(stream).sqrt();
        parameters[..size].copy_from_slice(self.law.mean.as_slice());
        parameters[size] = noise;
        for (index, column) in self.root.as_slice().chunks_exact(size).enumerate() {
            let shock = noise * stream.sample::<f64, _>(rand_distr::StandardNormal);
            (index..size).for_each(|row| parameters[row] += shock * column[row]);
        }
    }
}
