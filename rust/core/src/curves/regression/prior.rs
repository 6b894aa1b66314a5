//! The prior of one run: a mixture over degrees and over normal laws for the coefficients.

use nalgebra::DMatrix;
use serde::Deserialize;

use crate::curves::{Polynomial, TERMS, dot, evaluate};
use crate::error::require;
use crate::{Error, Result};

/// The most terms of a prior on powers of x itself, which lose digits fast.
pub const MOST_FIXED_TERMS: usize = 4;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prior {
    /// `None` makes coefficients those of powers of x. With a margin, each run has its own
    /// variable, which goes from −1 a margin before its first x to 0 a margin after its last.
    pub margin: Option<f64>,
    pub families: Vec<Family>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Noise {
    pub a: f64,
    pub b: f64,
}

/// The law of each run's noise variance.
#[derive(Clone, Copy, Debug)]
pub enum Variance {
    InverseGamma(Noise),
    Unit,
}

/// β ~ N(mean, s² precision⁻¹). A lower degree is this law given that later coefficients are 0.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub mean: Vec<f64>,
    pub precision: Vec<Vec<f64>>,
    /// The prior probability of this family with each degree.
    pub weights: Vec<f64>,
}

/// A family as the sums of imaginary rows, which add to a run's own.
#[derive(Clone, Debug)]
pub(super) struct PseudoData {
    pub gram: [Polynomial; TERMS],
    pub xy: Polynomial,
    pub yy: f64,
    pub mean: Polynomial,
    /// Whether these sums would swamp the digits of the data's, so that the mean is better
    /// subtracted from the response.
    pub is_firm: bool,
    pub pivots: Polynomial,
    pub weights: Polynomial,
}

impl Prior {
    pub fn terms(&self) -> usize {
        self.families.iter().map(|family| family.mean.len()).max().unwrap_or(0)
    }

    pub(super) fn pseudo_data(&self, x: &[f64], variance: Variance) -> Result<Vec<PseudoData>> {
        let mut numbers = Vec::from_iter(self.margin);
        if let Variance::InverseGamma(noise) = variance {
            numbers.extend([noise.a, noise.b]);
        }
        let positive = numbers.iter().all(|&value| value > 0.0 && value.is_finite());
        require(positive, "the prior's a and b must be positive on the data's scale")?;
        let is_stable = self.margin.is_some() || self.terms() <= MOST_FIXED_TERMS;
        require(is_stable, "a prior on powers of x has degree 3 at most")?;
        self.families.iter().map(|family| family.pseudo_data(x)).collect()
    }
}

impl Family {
    fn pseudo_data(&self, x: &[f64]) -> Result<PseudoData> {
        let size = self.mean.len();
        let square = self.precision.len() == size && self.precision.iter().all(|r| r.len() == size);
        let sized = square && self.weights.len() == size && (1..=TERMS).contains(&size);
        require(sized, "the prior's mean, precision and weights must have one size, up to 8")?;
        let root = DMatrix::from_fn(size, size, |i, j| self.precision[i][j]).cholesky();
        let root =
            root.ok_or_else(|| Error::Invalid("the prior's cov is too near singular".into()))?;
        // Unused terms get a unit precision and no weight.
        let mut data = PseudoData {
            gram: std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j))),
            xy: [0.0; TERMS],
            yy: 0.0,
            mean: [0.0; TERMS],
            is_firm: false,
            pivots: [1.0; TERMS],
            weights: [0.0; TERMS],
        };
        for (i, row) in self.precision.iter().enumerate() {
            data.gram[i][..size].copy_from_slice(row);
            data.xy[i] = dot(row, &self.mean);
            data.pivots[i] = root.l_dirty()[(i, i)].powi(2);
            data.weights[i] = self.weights[i];
        }
        data.yy = dot(&data.xy, &self.mean);
        data.mean[..size].copy_from_slice(&self.mean);
        data.is_firm =
            data.yy > 0.0 && data.yy > x.iter().map(|&x| evaluate(&data.mean, x).powi(2)).sum();
        Ok(data)
    }
}
