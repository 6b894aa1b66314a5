//! The posterior of the surface, at a cost linear in the rows.
//!
//! The rows come in blocks of neighbours. The prior covariance is exact within a block, and passes
//! through a few hundred global features Φ between blocks: the linear coordinates, and the other
//! parts' projections on some inducing points. This is the partially independent conditional
//! approximation. With one block there are no features, and it is the exact process.

use std::sync::{Arc, OnceLock};

use faer::Mat;
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use rayon::prelude::*;

use super::dense::{View, add_product, cholesky, product, squared_norms, whiten};
use super::kernel::{Kernel, LINEAR, Noise};
use crate::Control;
use crate::error::{Result, require};

/// The factors of this many rows are kept. Later blocks are factored at each use, to save memory.
const CACHED_ROWS: usize = 8192;
/// Blocks whose terms are held at once, before they are added in order.
const BLOCKS_AT_ONCE: usize = 16;
/// Keeps the inducing points' covariance positive definite when some coincide.
const JITTER: f64 = 1e-7;

pub struct Surface {
    pub(super) prior: Prior,
    /// (rows, responses): each response is smoothed alike.
    pub(super) targets: Mat<f64>,
    /// The features' coefficients: the factor of their precision, and their means.
    pub(super) precision: Llt<f64>,
    pub(super) coefficients: Mat<f64>,
}

pub(super) struct Prior {
    pub kernel: Kernel,
    pub points: Mat<f64>,
    noise: Noise,
    /// Each block's first row, and then the number of rows.
    pub edges: Vec<usize>,
    inducing: Option<(Mat<f64>, Llt<f64>)>,
    cache: Vec<OnceLock<Arc<Block>>>,
}

pub(super) struct Block {
    pub first: usize,
    pub size: usize,
    /// (features, rows).
    pub features: Mat<f64>,
    /// Of the rows' covariance given the features' coefficients.
    pub factor: Llt<f64>,
}

impl Prior {
    pub fn n_features(&self) -> usize {
        self.inducing.as_ref().map_or(0, |(points, _)| points.ncols() + self.kernel.widths[LINEAR])
    }

    pub fn features(&self, points: View) -> Mat<f64> {
        let mut features = Mat::zeros(self.n_features(), points.ncols());
        if let Some((inducing, factor)) = &self.inducing {
            let mut bends = Mat::zeros(inducing.ncols(), points.ncols());
            self.kernel.add_bends(&mut bends, inducing.as_ref(), points, false);
            let (mut upper, mut lower) = features.split_at_row_mut(inducing.ncols());
            upper.copy_from(whiten(factor, bends));
            lower.copy_from(self.kernel.part(LINEAR, points));
        }
        features
    }

    pub fn block(&self, index: usize) -> Result<Arc<Block>> {
        if let Some(block) = self.cache[index].get() {
            return Ok(block.clone());
        }
        let (first, size) = (self.edges[index], self.edges[index + 1] - self.edges[index]);
        let points = self.points.subcols(first, size);
        let features = self.features(points);
        let mut covariance = Mat::zeros(size, size);
        self.kernel.fill_lower(&mut covariance, points);
        add_product(covariance.as_mut(), -1.0, features.transpose(), features.as_ref());
        self.noise.add_to(&mut covariance, first);
        let block = Arc::new(Block { first, size, features, factor: cholesky(&covariance)? });
        if first < CACHED_ROWS {
            self.cache[index].get_or_init(|| block.clone());
        }
        Ok(block)
    }
}

impl Surface {
    /// `edges` must not part a subject's rows. `inducing` holds indices of rows.
    pub fn new(
        kernel: Kernel,
        points: Mat<f64>,
        targets: Mat<f64>,
        noise: Noise,
        edges: Vec<usize>,
        inducing: &[usize],
        control: &Control,
    ) -> Result<Self> {
        let rows = points.ncols();
        kernel.check(points.as_ref())?;
        noise.check(rows)?;
        require(targets.nrows() == rows, "the trend needs a response for each row")?;
        let spans = edges.first() == Some(&0) && edges.last() == Some(&rows);
        require(
            spans && edges.is_sorted_by(|a, b| a < b),
            "the trend's blocks must span its rows",
        )?;
        require(inducing.iter().all(|&row| row < rows), "an inducing point must be a row")?;
        let blocks: Vec<usize> = (0..edges.len() - 1).collect();
        let cache = blocks.iter().map(|_| OnceLock::new()).collect();
        let mut prior = Prior { kernel, points, noise, edges, inducing: None, cache };
        if blocks.len() > 1 {
            let count = inducing.len();
            let chosen =
                Mat::from_fn(prior.points.nrows(), count, |c, i| prior.points[(c, inducing[i])]);
            let mut covariance = Mat::zeros(count, count);
            kernel.add_bends(&mut covariance, chosen.as_ref(), chosen.as_ref(), true);
            (0..count).for_each(|i| covariance[(i, i)] *= 1.0 + JITTER);
            prior.inducing = Some((chosen, cholesky(&covariance)?));
        }

        let features = prior.n_features();
        let mut precision = Mat::<f64>::identity(features, features);
        let mut shift = Mat::<f64>::zeros(features, targets.ncols());
        for some in blocks.chunks(BLOCKS_AT_ONCE) {
            let terms = some.par_iter().map(|&index| {
                control.check()?;
                let block = prior.block(index)?;
                let x = whiten(&block.factor, block.features.transpose().to_owned());
                let y = whiten(&block.factor, targets.subrows(block.first, block.size).to_owned());
                Ok((product(x.transpose(), x.as_ref()), product(x.transpose(), y.as_ref())))
            });
            for (square, cross) in terms.collect::<Result<Vec<_>>>()? {
                precision += square;
                shift += cross;
            }
        }
        let precision = cholesky(&precision)?;
        Ok(Self { prior, targets, coefficients: precision.solve(shift), precision })
    }

    /// The block's rows of K⁻¹y.
    pub(super) fn weights(&self, block: &Block) -> Mat<f64> {
        let mut residuals = self.targets.subrows(block.first, block.size).to_owned();
        add_product(
            residuals.as_mut(),
            -1.0,
            block.features.transpose(),
            self.coefficients.as_ref(),
        );
        block.factor.solve(residuals)
    }

    /// A row for each row: the surface's means and then its variance, given the other subjects.
    /// With `by_subject` false it is the surface plus the subject's intercept, given the other rows.
    pub fn left_out(&self, by_subject: bool, control: &Control) -> Result<Mat<f64>> {
        let blocks = (0..self.prior.edges.len() - 1).into_par_iter().map(|index| {
            control.check()?;
            self.left_out_of(&*self.prior.block(index)?, by_subject)
        });
        let mut table = Mat::zeros(self.targets.nrows(), self.targets.ncols() + 1);
        for (part, &first) in blocks.collect::<Result<Vec<_>>>()?.iter().zip(&self.prior.edges) {
            table.subrows_mut(first, part.nrows()).copy_from(part);
        }
        Ok(table)
    }

    /// Rows S have covariance C = ((K⁻¹)_SS)⁻¹ and mean y_S − C (K⁻¹y)_S, given the others.
    fn left_out_of(&self, block: &Block, by_subject: bool) -> Result<Mat<f64>> {
        let (noise, responses) = (&self.prior.noise, self.targets.ncols());
        let (weights, inverse) = (self.weights(block), block.factor.inverse());
        let global = whiten(&self.precision, product(block.features.as_ref(), inverse.as_ref()));
        let mut table = Mat::zeros(block.size, responses + 1);
        let mut record = |i, residuals: &dyn Fn(usize) -> f64, variance: f64| {
            let row = block.first + i;
            (0..responses).for_each(|r| table[(i, r)] = self.targets[(row, r)] - residuals(r));
            let between = if by_subject { noise.between } else { 0.0 };
            table[(i, responses)] = (variance - noise.variances[row] - between).max(0.0);
        };
        let norms = squared_norms(global.as_ref());
        for (start, size) in noise.runs(block.first, block.size) {
            if by_subject && size > 1 {
                let mut precision = inverse.submatrix(start, start, size, size).to_owned();
                let own = global.subcols(start, size);
                add_product(precision.as_mut(), -1.0, own.transpose(), own);
                let covariance = cholesky(&precision)?.inverse();
                let residuals = product(covariance.as_ref(), weights.subrows(start, size));
                (0..size)
                    .for_each(|i| record(start + i, &|r| residuals[(i, r)], covariance[(i, i)]));
            } else {
                for i in start..start + size {
                    let variance = 1.0 / (inverse[(i, i)] - norms[i]);
                    record(i, &|r| weights[(i, r)] * variance, variance);
                }
            }
        }
        Ok(table)
    }
}
