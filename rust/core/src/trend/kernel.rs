//! The prior covariance, a sum of four parts that each read their own coordinates of a point:
//!
//! k(x, y) = xᵀy + Σⱼ (|xⱼ| + |yⱼ| − |xⱼ − yⱼ|) / 2 + s₁ exp(−r² / 2) + s₂ (1 + r) exp(−r)
//!
//! They are linear, additive Brownian, squared exponential and Matérn 3/2, with r = ‖x − y‖.

use faer::Mat;

use super::dense::{View, product, squared_norms};
use crate::error::{Result, require};
use crate::math::lanes::{F4, Isa, LANES};
use crate::vectorised;

pub const LINEAR: usize = 0;
pub const ADDITIVE: usize = 1;
pub const SMOOTH: usize = 2;
pub const ROUGH: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// How many coordinates each part reads.
    pub widths: [usize; 4],
    /// s₁ and s₂.
    pub variances: [f64; 2],
}

/// What separates a row's response from the surface.
#[derive(Clone, Debug)]
pub struct Noise {
    pub variances: Vec<f64>,
    /// Each row's subject. A subject's rows are adjacent.
    pub subjects: Vec<u32>,
    /// The variance of an intercept that a subject's rows share.
    pub between: f64,
}

impl Noise {
    pub(super) fn check(&self, rows: usize) -> Result<()> {
        require(
            rows > 0 && self.variances.len() == rows && self.subjects.len() == rows,
            "the trend needs a noise variance and a subject for each row",
        )
    }

    /// The first row and the size of each subject among `size` rows, counting from `first`.
    pub(super) fn runs(&self, first: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
        self.subjects[first..first + size].chunk_by(|a, b| a == b).scan(0, |end, run| {
            *end += run.len();
            Some((*end - run.len(), run.len()))
        })
    }

    pub(super) fn add_to(&self, covariance: &mut Mat<f64>, first: usize) {
        for (start, size) in self.runs(first, covariance.nrows()) {
            for j in start..start + size {
                covariance[(j, j)] += self.variances[first + j];
                (start..start + size).for_each(|i| covariance[(i, j)] += self.between);
            }
        }
    }
}

impl Kernel {
    pub(super) fn check(&self, points: View) -> Result<()> {
        let width = self.widths.iter().fold(0, |sum, &width| width.saturating_add(sum));
        require(points.nrows() == width, "the trend's points have the wrong width")?;
        require(points.is_all_finite(), "the trend's points must be finite")
    }

    pub(super) fn start(&self, part: usize) -> usize {
        self.widths[..part].iter().sum()
    }

    pub(super) fn part<'a>(&self, part: usize, points: View<'a>) -> View<'a> {
        points.subrows(self.start(part), self.widths[part])
    }

    pub(super) fn covariance(&self, left: View, right: View) -> Mat<f64> {
        let mut sum = product(self.part(LINEAR, left).transpose(), self.part(LINEAR, right));
        self.add_bends(&mut sum, left, right);
        sum
    }

    /// Adds every part but the linear one.
    pub(super) fn add_bends(&self, sum: &mut Mat<f64>, left: View, right: View) {
        let along = self.part(ADDITIVE, left).transpose().to_owned();
        vectorised!(|_isa| add_brownian(sum, &along, self.part(ADDITIVE, right)));
        for (part, variance) in [SMOOTH, ROUGH].into_iter().zip(self.variances) {
            let squares = self.squared_distances(part, left, right);
            vectorised!(|isa| for j in 0..sum.ncols() {
                update(
                    isa,
                    sum.col_as_slice_mut(j),
                    squares.col_as_slice(j),
                    #[inline(always)]
                    |sum, square| correlation(part, square).0.mul_add(variance, sum),
                );
            });
        }
    }

    pub(super) fn squared_distances(&self, part: usize, left: View, right: View) -> Mat<f64> {
        let (left, right) = (self.part(part, left), self.part(part, right));
        let mut squares = product(left.transpose(), right);
        let norms = squared_norms(left);
        for (j, norm) in squared_norms(right).into_iter().enumerate() {
            for (entry, other) in squares.col_as_slice_mut(j).iter_mut().zip(&norms) {
                *entry = norm + other - 2.0 * *entry;
            }
        }
        squares
    }
}

/// The correlation at a squared distance, and −2 times its derivative there.
#[inline(always)]
pub(super) fn correlation<S: Isa>(part: usize, square: F4<S>) -> (F4<S>, F4<S>) {
    // The cap keeps later products clear of subnormal numbers, which are slow.
    const MOST_DECAY: f64 = 60.0;
    if part == SMOOTH {
        let value = (-(0.5 * square).min(MOST_DECAY)).exp();
        (value, value)
    } else {
        let distance = square.max(0.0).sqrt().min(MOST_DECAY);
        let decay = (-distance).exp();
        (decay.mul_add(distance, decay), decay)
    }
}

/// Replaces each of `values` by `rule` of it and its partner. Lanes past the end hold zeros.
#[inline(always)]
pub(super) fn update<S: Isa>(
    isa: S,
    values: &mut [f64],
    partners: &[f64],
    mut rule: impl FnMut(F4<S>, F4<S>) -> F4<S>,
) {
    let ((quads, rest), (others, other_rest)) = (values.as_chunks_mut(), partners.as_chunks());
    for (quad, other) in quads.iter_mut().zip(others) {
        *quad = rule(isa.load(*quad), isa.load(*other)).quad();
    }
    let (mut last, mut other) = ([0.0; LANES], [0.0; LANES]);
    last[..rest.len()].copy_from_slice(rest);
    other[..rest.len()].copy_from_slice(other_rest);
    let last = rule(isa.load(last), isa.load(other)).quad();
    rest.copy_from_slice(&last[..rest.len()]);
}

/// `along` has a column for each coordinate.
#[inline(always)]
fn add_brownian(sum: &mut Mat<f64>, along: &Mat<f64>, right: View) {
    for j in 0..sum.ncols() {
        let column = sum.col_as_slice_mut(j);
        for coordinate in 0..along.ncols() {
            let y = right[(coordinate, j)];
            for (entry, x) in column.iter_mut().zip(along.col_as_slice(coordinate)) {
                *entry += 0.5 * (x.abs() + y.abs() - (x - y).abs());
            }
        }
    }
}
