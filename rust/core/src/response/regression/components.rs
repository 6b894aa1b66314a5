//! Regressions as the components of a mixture, for the moves that sum the labels out.
//!
//! Parameters are the coefficients, then the noise's standard deviation. Densities are of the
//! coefficients and the log variance.

use super::instantiated::{self, OBSERVED, OFFSET};
use super::state::RegressionState;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::{self, Matrix, Vector};
use crate::math::special::{LN_SQRT_TAU, ln_gamma};
use crate::random::Stream;
use crate::response::Components;
use crate::response::families::Family;
use crate::table::Table;
use crate::vectorised;

/// With more than this, a random contrast is all but never accepted.
pub const MOST_PARAMETERS: usize = 32;
const GRAM_ROWS: usize = 1000;

/// Keeps a product of likelihoods from underflowing.
const LEAST_LIKELIHOOD: f64 = 1e-150;

/// The length of a contrast that is as large as the prior expects, in each of its coefficients.
const PRIOR_LENGTH: f64 = 2.0;

/// The mean of x x′.
pub fn gram(design: &Table) -> Matrix {
    let size = design.width() - 1;
    let (rows, step) = (design.rows().min(GRAM_ROWS), (design.rows() / GRAM_ROWS).max(1));
    let x = Matrix::from_fn(rows, size, |row, column| design.row(row * step)[column]);
    (x.tr_mul(&x) + Matrix::identity(size, size)) / (rows + 1) as f64
}

pub struct Regressions<'s, 'm, F> {
    state: &'s RegressionState<'m, F>,
    gram: &'s Matrix,
    /// Takes a difference of coefficients to a contrast. It is upper triangular, and is large where
    /// either the rows or the prior would mind.
    root: Matrix,
    ln_constant: f64,
    /// The selected rows, four at a time: the design, then the limits and the offset.
    blocks: Vec<Quad>,
    selected: usize,
}

impl<'s, 'm, F: Family> Regressions<'s, 'm, F> {
    pub fn new(state: &'s RegressionState<'m, F>, gram: &'s Matrix) -> Self {
        let base = state.conjugate.base();
        let of_noise = |shape: f64| shape * base.scale.ln() - ln_gamma(shape);
        let ln_constant = 0.5 * matrix::factor(base.precision.clone()).ln_determinant()
            - base.mean.len() as f64 * LN_SQRT_TAU
            + base.shape.map_or(0.0, of_noise);
        let (size, prior) = (gram.nrows() as f64, 0.5 * &base.precision);
        let free = matrix::factor(gram + &prior).solve(gram).trace();
        let metric = (gram * free.max(1.0) + prior * PRIOR_LENGTH.powi(2)) / size;
        let root = matrix::factor(metric).l().transpose();
        Self { state, gram, root, ln_constant, blocks: Vec::new(), selected: 0 }
    }

    fn coefficients(&self) -> usize {
        self.gram.nrows()
    }

    /// A pair's variance over that within its parts.
    fn inflation(&self, share: f64, apart: &Vector) -> f64 {
        1.0 + share * (1.0 - share) * apart.dot(&(self.gram * apart))
    }
}

/// A contrast is the difference of the coefficients, in units of the noise and through the root, and
/// then any log ratio of the variances. Where the noise is fixed, the whole is rescaled instead.
impl<F: Family> Components for Regressions<'_, '_, F> {
    fn size(&self) -> usize {
        self.coefficients() + usize::from(F::HAS_NOISE)
    }

    fn of_cluster(&self, slot: usize, stream: &mut Stream) -> Vec<f64> {
        let size = self.coefficients() + 1;
        if let Some(given) = self.state.latent_term() {
            return instantiated::parameters(given.bank.cell(slot), size).collect();
        }
        let mut parameters = vec![0.0; size];
        self.state.posterior(slot).sampler().draw(&mut parameters, stream);
        parameters
    }

    fn select(&mut self, subjects: &[u32]) {
        let (size, given) = (self.coefficients(), self.state.latent_term());
        let table = &given.unwrap_or(&self.state.collapsed[0]).term.table;
        self.selected = subjects.len();
        self.blocks = vec![[0.0; LANES]; subjects.len().div_ceil(LANES) * (size + 3)];
        for (block, four) in self.blocks.chunks_exact_mut(size + 3).zip(subjects.chunks(LANES)) {
            for lane in 0..LANES {
                let (x, tail) = table.row(four[lane.min(four.len() - 1)] as usize).split_at(size);
                let rest = match given {
                    Some(_) => [tail[OBSERVED], tail[OBSERVED + 1], tail[OFFSET]],
                    None => [tail[0], tail[0], 0.0],
                };
                block.iter_mut().zip(x).for_each(|(quad, &value)| quad[lane] = value);
                block[size..].iter_mut().zip(rest).for_each(|(quad, value)| quad[lane] = value);
            }
        }
    }

    fn likelihoods(&self, parameters: &[f64], out: &mut Vec<Quad>) {
        let (size, family) = (self.coefficients(), &self.state.model.family);
        let (coefficients, spread) = (&parameters[..size], parameters[size]);
        out.resize(self.selected.div_ceil(LANES), [0.0; LANES]);
        vectorised!(|isa| for (block, out) in self.blocks.chunks_exact(size + 3).zip(&mut *out) {
            let location = matrix::linear_form(isa, block, coefficients) + block[size + 2];
            let observed = [isa.load(block[size]), isa.load(block[size + 1])];
            *out = family.likelihoods(observed, location, spread).max(LEAST_LIKELIHOOD).quad();
        });
        out.as_flattened_mut()[self.selected..].fill(1.0);
    }

    fn ln_prior(&self, parameters: &[f64]) -> f64 {
        let (base, size) = (self.state.conjugate.base(), self.coefficients());
        let away = Vector::from_column_slice(&parameters[..size]) - &base.mean;
        let (misfit, variance) = (away.dot(&(&base.precision * &away)), parameters[size].powi(2));
        let of_noise =
            |shape: f64| (shape + 0.5 * size as f64) * variance.ln() + base.scale / variance;
        self.ln_constant - 0.5 * misfit / variance - base.shape.map_or(0.0, of_noise)
    }

    fn split(&self, whole: &[f64], share: f64, contrast: &[f64]) -> ([Vec<f64>; 2], f64) {
        let size = self.coefficients();
        let mut apart = Vector::from_column_slice(&contrast[..size]);
        self.root.solve_upper_triangular_unchecked_mut(&mut apart);
        let inflation = self.inflation(share, &apart).sqrt();
        let (noise, stretch) =
            if F::HAS_NOISE { (whole[size] / inflation, 1.0) } else { (1.0, inflation) };
        apart *= noise;
        let ratio = contrast.get(size).map_or(1.0, |ln_ratio| ln_ratio.exp());
        let first = noise / (1.0 + share * (ratio - 1.0)).sqrt();
        let part = |(step, noise): (f64, f64)| {
            let each = whole.iter().zip(&apart).map(|(mean, apart)| stretch * mean + step * apart);
            each.chain([noise]).collect()
        };
        let ln_metric = self.root.diagonal().product().ln();
        let parts = [(-share, first), (1.0 - share, first * ratio.sqrt())].map(part);
        (parts, size as f64 * (noise * stretch).ln() - ln_metric)
    }

    fn merge(&self, [a, b]: [&[f64]; 2], share: f64) -> (Vec<f64>, Vec<f64>) {
        let size = self.coefficients();
        let noise = ((1.0 - share) * a[size].powi(2) + share * b[size].powi(2)).sqrt();
        let apart = Vector::from_fn(size, |at, _| (b[at] - a[at]) / noise);
        let mut contrast: Vec<f64> = (&self.root * &apart).data.into();
        contrast.extend(F::HAS_NOISE.then(|| 2.0 * (b[size] / a[size]).ln()));
        let inflation = self.inflation(share, &apart).sqrt();
        let (noise, stretch) =
            if F::HAS_NOISE { (noise * inflation, 1.0) } else { (1.0, inflation) };
        let means = (0..size).map(|at| (a[at] + share * (b[at] - a[at])) / stretch);
        (means.chain([noise]).collect(), contrast)
    }
}
