//! The marginal likelihood of a batch of rows, and its gradient.
//!
//! With covariance K and α = K⁻¹y, the gradient in K is W / 2, where W = ααᵀ − K⁻¹.

use faer::Mat;

use super::dense::{View, add_product, invert, product};
use super::kernel::{
    ADDITIVE, Kernel, LINEAR, Noise, Padded, STATIONARY, correlation, panels, update,
};
use crate::error::{Result, require};
use crate::math::lanes::{F4, Isa};
use crate::vectorised;

pub struct Evidence {
    /// Up to a constant.
    pub log_likelihood: f64,
    /// The gradient in each coordinate of each point.
    pub points: Mat<f64>,
    /// The gradient in s₁, s₂, s₃ and the variance between subjects.
    pub variances: [f64; 4],
    /// α and the diagonal of K⁻¹, which give the noise's gradient and each row's left-out law.
    pub weights: Vec<f64>,
    pub precisions: Vec<f64>,
}

pub fn evidence(kernel: &Kernel, points: View, targets: &[f64], noise: &Noise) -> Result<Evidence> {
    let rows = points.ncols();
    kernel.check(points)?;
    noise.check(rows)?;
    require(targets.len() == rows, "the trend needs a response for each row")?;
    // One allocation serves the whole call: fresh pages would cost a third of its time.
    let mut w = Mat::zeros(rows, 2 * rows);
    kernel.fill_lower(&mut w, points);
    noise.add_to(&mut w, 0);
    let (matrix, scratch) = w.split_at_col_mut(rows);
    let log_determinant = invert(matrix, scratch)?;
    w.truncate(rows, rows);
    let alpha = product(w.as_ref(), View::from_column_major_slice(targets, rows, 1));
    let weights = alpha.col_as_slice(0).to_vec();
    let precisions = (0..rows).map(|i| w[(i, i)]).collect();
    for (j, own) in weights.iter().enumerate() {
        let column = w.col_as_slice_mut(j).iter_mut().zip(&weights);
        column.for_each(|(entry, other)| *entry = own * other - *entry);
    }

    let mut gradient = Mat::zeros(points.nrows(), rows);
    let mut set = |part, values: Mat<f64>| {
        gradient.subrows_mut(kernel.start(part), kernel.widths[part]).copy_from(values);
    };
    set(LINEAR, product(kernel.part(LINEAR, points), w.as_ref()));
    let along = kernel.part(ADDITIVE, points).transpose().to_owned();
    set(ADDITIVE, vectorised!(|isa| brownian_gradient(isa, &along, &mut w)));
    let mut variances = [0.0; 4];
    for (start, size) in noise.runs(0, rows) {
        variances[3] += 0.5 * w.submatrix(start, start, size, size).sum();
    }
    // From here each pair is met once, except in a panel's top square, where it is met twice.
    for (first, size) in panels(rows) {
        w.submatrix_mut(first, first, size, size)
            .col_iter_mut()
            .for_each(|mut column| column *= 0.5);
    }
    for (index, part) in STATIONARY.into_iter().enumerate() {
        let (own, width) = (Padded::new(kernel.part(part, points)), kernel.widths[part]);
        // Sums of the other points, weighted by slope. The padding's 1 gives the weights' total.
        let mut sums = Mat::zeros(width + 2, rows);
        for (first, size) in panels(rows) {
            let mut slopes = own.squared_distances(first, &own, first, size);
            variances[index] += vectorised!(|isa| weigh_slopes(isa, part, &mut slopes, &w, first));
            let (panel, below) = (own.0.subcols(first, size), own.0.get(.., first..));
            add_product(sums.subcols_mut(first, size), 1.0, below, slopes.as_ref());
            add_product(sums.get_mut(.., first..), 1.0, panel, slopes.transpose());
        }
        let entry =
            |c, i| kernel.variances[index] * (sums[(c, i)] - own.0[(c, i)] * sums[(width, i)]);
        set(part, Mat::from_fn(width, rows, entry));
    }
    let fit: f64 = weights.iter().zip(targets).map(|(weight, y)| weight * y).sum();
    let log_likelihood = -0.5 * (fit + log_determinant);
    Ok(Evidence { log_likelihood, points: gradient, variances, weights, precisions })
}

/// Turns a panel's squared distances into W times the correlation's slope, and returns the sum of
/// W times the correlation.
#[inline(always)]
fn weigh_slopes(
    isa: impl Isa,
    part: usize,
    squares: &mut Mat<f64>,
    w: &Mat<f64>,
    first: usize,
) -> f64 {
    let mut total = isa.splat(0.0);
    for j in 0..squares.ncols() {
        update(
            isa,
            squares.col_as_slice_mut(j),
            &w.col_as_slice(first + j)[first..],
            #[inline(always)]
            |square, weight| {
                let (value, slope) = correlation(part, square);
                total += value * weight;
                slope * weight
            },
        );
    }
    total.sum()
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
