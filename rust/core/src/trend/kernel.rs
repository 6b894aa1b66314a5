//! The prior covariance, a sum of five parts that each read their own coordinates of a point:
//!
//! k(x, y) = xᵀy + Σⱼ (|xⱼ| + |yⱼ| − |xⱼ − yⱼ|) / 2 + s₁ exp(−r² / 2) + s₂ m(r) + s₃ m(r)
//!
//! They are linear, additive Brownian, squared exponential and twice Matérn 3/2, with r = ‖x − y‖
//! and m(r) = (1 + r) exp(−r).

use faer::Mat;

use super::dense::{View, add_product, product, squared_norms};
use crate::error::{Result, require};
use crate::math::lanes::{F4, Isa, LANES};
use crate::vectorised;

pub const LINEAR: usize = 0;
pub const ADDITIVE: usize = 1;
const SMOOTH: usize = 2;
/// The parts that depend on distance alone.
pub const STATIONARY: [usize; 3] = [SMOOTH, 3, 4];
/// Columns worked on at once: few enough to stay in the cache, and to skip the upper triangle.
const PANEL: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// How many coordinates each part reads.
    pub widths: [usize; 5],
    /// s₁, s₂ and s₃.
    pub variances: [f64; 3],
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
        self.add_bends(&mut sum, left, right, false);
        sum
    }

    /// Writes the lower triangle of the points' covariance in the first columns of `sum`, which
    /// must hold zeros.
    pub(super) fn fill_lower(&self, sum: &mut Mat<f64>, points: View) {
        let linear = self.part(LINEAR, points);
        for (first, size) in panels(points.ncols()) {
            let panel = sum.get_mut(first.., first..first + size);
            let below = linear.get(.., first..).transpose();
            add_product(panel, 1.0, below, linear.subcols(first, size));
        }
        self.add_bends(sum, points, points, true);
    }

    /// Adds every part but the linear one. With `lower`, most of the upper triangle is skipped.
    pub(super) fn add_bends(&self, sum: &mut Mat<f64>, left: View, right: View, lower: bool) {
        let along = self.part(ADDITIVE, left).transpose().to_owned();
        let additive = self.part(ADDITIVE, right);
        vectorised!(|_isa| add_brownian(sum, &along, additive, lower));
        for (part, variance) in STATIONARY.into_iter().zip(self.variances) {
            let (left, right) =
                (Padded::new(self.part(part, left)), Padded::new(self.part(part, right)));
            for (first, size) in panels(right.0.ncols()) {
                let top = if lower { first } else { 0 };
                let squares = left.squared_distances(top, &right, first, size);
                vectorised!(|isa| for j in 0..size {
                    update(
                        isa,
                        &mut sum.col_as_slice_mut(first + j)[top..],
                        squares.col_as_slice(j),
                        #[inline(always)]
                        |sum, square| correlation(part, square).0.mul_add(variance, sum),
                    );
                });
            }
        }
    }
}

/// The first column and the size of each panel.
pub(super) fn panels(columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..columns).step_by(PANEL).map(move |first| (first, PANEL.min(columns - first)))
}

/// Points with two more coordinates, 1 and ‖x‖², so that one product gives squared distances.
pub(super) struct Padded(pub Mat<f64>);

impl Padded {
    pub fn new(points: View) -> Self {
        let (width, norms) = (points.nrows(), squared_norms(points));
        let entry = |c, i: usize| match c {
            _ if c < width => points[(c, i)],
            _ if c == width => 1.0,
            _ => norms[i],
        };
        Self(Mat::from_fn(width + 2, points.ncols(), entry))
    }

    /// From these points, starting at `top`, to `size` of the others, starting at `first`.
    pub fn squared_distances(
        &self,
        top: usize,
        others: &Self,
        first: usize,
        size: usize,
    ) -> Mat<f64> {
        let width = self.0.nrows() - 2;
        let entry = |c, j| match c {
            _ if c < width => -2.0 * others.0[(c, first + j)],
            _ if c == width => others.0[(width + 1, first + j)],
            _ => 1.0,
        };
        product(self.0.get(.., top..).transpose(), Mat::from_fn(width + 2, size, entry).as_ref())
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
fn add_brownian(sum: &mut Mat<f64>, along: &Mat<f64>, right: View, lower: bool) {
    for j in 0..right.ncols() {
        let top = if lower { j } else { 0 };
        let column = &mut sum.col_as_slice_mut(j)[top..];
        for coordinate in 0..along.ncols() {
            let y = right[(coordinate, j)];
            for (entry, x) in column.iter_mut().zip(&along.col_as_slice(coordinate)[top..]) {
                *entry += 0.5 * (x.abs() + y.abs() - (x - y).abs());
            }
        }
    }
}
