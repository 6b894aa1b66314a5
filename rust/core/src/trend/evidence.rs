//! The marginal likelihood of a batch of rows, and its gradient.
//!
//! With covariance K and α = K⁻¹y, the gradient in K is W / 2, where W = ααᵀ − K⁻¹.

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;

use super::dense::{View, add_product, cholesky, product};
use super::kernel::{ADDITIVE, Kernel, LINEAR, Noise, ROUGH, SMOOTH, correlation, update};
use crate::error::{Result, require};
use crate::math::lanes::{F4, Isa};
use crate::vectorised;

pub struct Evidence {
    /// Up to a constant.
    pub log_likelihood: f64,
    /// The gradient in each coordinate of each point.
    pub points: Mat<f64>,
    /// The gradient in s₁, s₂ and the variance between subjects.
    pub variances: [f64; 3],
    /// α and the diagonal of K⁻¹, which give the noise's gradient and each row's left-out law.
    pub weights: Vec<f64>,
    pub precisions: Vec<f64>,
}

pub fn evidence(kernel: &Kernel, points: View, targets: &[f64], noise: &Noise) -> Result<Evidence> {
    let rows = points.ncols();
    kernel.check(points)?;
    noise.check(rows)?;
    require(targets.len() == rows, "the trend needs a response for each row")?;
    let mut covariance = kernel.covariance(points, points);
    noise.add_to(&mut covariance, 0);
    let factor = cholesky(&covariance)?;
    let mut w = factor.inverse();
    let alpha = product(w.as_ref(), View::from_column_major_slice(targets, rows, 1));
    let precisions = (0..rows).map(|i| w[(i, i)]).collect();
    add_product(&mut w, -1.0, alpha.as_ref(), alpha.transpose());
    (0..rows).for_each(|j| w.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry = -*entry));

    let mut gradient = Mat::zeros(points.nrows(), rows);
    let mut set = |part, values: Mat<f64>| {
        gradient.subrows_mut(kernel.start(part), kernel.widths[part]).copy_from(values);
    };
    set(LINEAR, product(kernel.part(LINEAR, points), w.as_ref()));
    let along = kernel.part(ADDITIVE, points).transpose().to_owned();
    set(ADDITIVE, vectorised!(|isa| brownian_gradient(isa, &along, &mut w)));
    let mut variances = [0.0; 3];
    for (index, part) in [SMOOTH, ROUGH].into_iter().enumerate() {
        let mut slopes = kernel.squared_distances(part, points, points);
        let totals;
        (variances[index], totals) = vectorised!(|isa| weigh_slopes(isa, part, &mut slopes, &w));
        let own = kernel.part(part, points);
        let others = product(own, slopes.as_ref());
        let entry = |c, i| kernel.variances[index] * (others[(c, i)] - own[(c, i)] * totals[i]);
        set(part, Mat::from_fn(own.nrows(), rows, entry));
    }
    for (start, size) in noise.runs(0, rows) {
        variances[2] += 0.5 * w.submatrix(start, start, size, size).sum();
    }
    let weights = alpha.col_as_slice(0).to_vec();
    let terms = (0..rows).map(|i| 0.5 * weights[i] * targets[i] + factor.L()[(i, i)].ln());
    let log_likelihood = -terms.sum::<f64>();
    Ok(Evidence { log_likelihood, points: gradient, variances, weights, precisions })
}

/// Turns squared distances into W times the correlation's slope. Returns the gradient in the
/// part's variance, and the sums of the new columns.
#[inline(always)]
fn weigh_slopes(
    isa: impl Isa,
    part: usize,
    squares: &mut Mat<f64>,
    w: &Mat<f64>,
) -> (f64, Vec<f64>) {
    let (mut gradient, mut totals) = (isa.splat(0.0), Vec::with_capacity(w.ncols()));
    for j in 0..w.ncols() {
        let mut total = isa.splat(0.0);
        update(
            isa,
            squares.col_as_slice_mut(j),
            w.col_as_slice(j),
            #[inline(always)]
            |square, weight| {
                let (value, slope) = correlation(part, square);
                gradient += value * weight;
                total += slope * weight;
                slope * weight
            },
        );
        totals.push(total.sum());
    }
    (0.5 * gradient.sum(), totals)
}

#[inline(always)]
fn sign<S: Isa>(x: F4<S>) -> F4<S> {
    x.above(0.0).select(1.0, x.below(0.0).select(-1.0, 0.0))
}

/// Leaves `w` as it was.
#[inline(always)]
fn brownian_gradient(isa: impl Isa, along: &Mat<f64>, w: &mut Mat<f64>) -> Mat<f64> {
    let mut gradient = Mat::zeros(along.ncols(), along.nrows());
    for j in 0..along.nrows() {
        for coordinate in 0..along.ncols() {
            let own = isa.splat(along[(j, coordinate)]);
            let (side, mut total) = (sign(own), isa.splat(0.0));
            update(
                isa,
                w.col_as_slice_mut(j),
                along.col_as_slice(coordinate),
                #[inline(always)]
                |weight, other| {
                    total += weight * (side - sign(own - other));
                    weight
                },
            );
            gradient[(coordinate, j)] = 0.5 * total.sum();
        }
    }
    gradient
}
