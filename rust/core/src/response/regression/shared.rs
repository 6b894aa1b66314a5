//! Coefficients that all clusters share: fixed ones, then one set for each occasion.
//!
//! They are drawn with the clusters' own coefficients integrated out, so a shared predictor that
//! also separates the clusters does not slow the chain.

use std::ops::Range;

use serde::Deserialize;

use super::effects::{Loaded, Small};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::{self, Matrix, Vector, packed_len};
use crate::random::Stream;
use crate::response::collapsed::base::{Posterior, draw_variance};
use crate::table::{Members, Table};
use crate::vectorised;

/// How many occasions' coefficients are drawn jointly, which bounds the cubic cost.
const OCCASIONS_AT_ONCE: usize = 48;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedPrior {
    mean: Vec<f64>,
    precision: Vec<f64>,
    by_occasion: usize,
    occasions: usize,
    /// The inverse gamma prior of τ², the variance of every by-occasion coefficient.
    shape: f64,
    scale: f64,
}

impl SharedPrior {
    pub fn width(&self) -> usize {
        self.mean.len() + self.by_occasion + usize::from(self.by_occasion > 0)
    }

    pub fn starting_coefficients(&self) -> Vec<f64> {
        let by_occasion = std::iter::repeat_n(0.0, self.by_occasion * self.occasions);
        self.mean.iter().copied().chain(by_occasion).collect()
    }

    /// The mean and precision of the fixed coefficients.
    pub fn of_fixed(&self) -> (Vector, Matrix) {
        let size = self.mean.len();
        (Vector::from_column_slice(&self.mean), Matrix::from_row_slice(size, size, &self.precision))
    }

    /// τ², if any coefficient has it as its variance.
    pub fn starting_variance(&self) -> Option<f64> {
        (self.by_occasion > 0).then_some(self.scale / self.shape)
    }

    pub fn draw_variance(&self, coefficients: &[f64], stream: &mut Stream) -> f64 {
        let varying = &coefficients[self.mean.len()..];
        draw_variance(
            self.shape + 0.5 * varying.len() as f64,
            self.scale + 0.5 * matrix::dot(varying, varying),
            stream,
        )
    }

    /// The runs of coefficients that are drawn jointly. The first holds the fixed ones.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let edge = |block: usize| {
            self.mean.len() + self.by_occasion * self.occasions.min(block * OCCASIONS_AT_ONCE)
        };
        let count = self.occasions.div_ceil(OCCASIONS_AT_ONCE).max(1);
        (0..count).map(move |block| if block == 0 { 0 } else { edge(block) }..edge(block + 1))
    }
}

/// Shared predictors with their prior.
#[derive(Clone, Copy)]
pub struct Shared<'s> {
    pub prior: &'s SharedPrior,
    pub table: &'s Table,
}

impl Shared<'_> {
    /// A row's fixed predictors, its by-occasion ones, and the index of their first coefficient.
    #[inline(always)]
    pub fn split(&self, row: usize) -> (&[f64], &[f64], usize) {
        let (fixed, rest) = self.table.row(row).split_at(self.prior.mean.len());
        match rest.split_last() {
            Some((&occasion, varying)) => {
                (fixed, varying, fixed.len() + occasion as u32 as usize * varying.len())
            }
            None => (fixed, rest, fixed.len()),
        }
    }

    /// An occasion beyond the last adds nothing.
    #[inline]
    pub fn offset(&self, row: usize, coefficients: &[f64]) -> f64 {
        let (fixed, varying, first) = self.split(row);
        matrix::dot(fixed, coefficients)
            + matrix::dot(varying, coefficients.get(first..).unwrap_or(&[]))
    }

    /// The coefficient of one column of a row.
    pub fn slope(&self, row: usize, column: usize, coefficients: &[f64]) -> f64 {
        let (fixed, _, first) = self.split(row);
        let index = column.checked_sub(fixed.len()).map_or(column, |varying| first + varying);
        coefficients.get(index).copied().unwrap_or(0.0)
    }

    /// The variance that a row has from coefficients of an occasion beyond the last, over τ².
    pub fn unseen_variance(&self, row: usize, coefficients: &[f64]) -> f64 {
        let (_, varying, first) = self.split(row);
        if first < coefficients.len() { 0.0 } else { matrix::dot(varying, varying) }
    }

    /// Draws the change in one block of coefficients. The clusters' rows are net of `coefficients`.
    /// Where subjects have `effects`, the rows must have been through [`Loaded::divide`].
    pub fn draw_change<'m>(
        &self,
        block: Range<usize>,
        coefficients: &[f64],
        occasion_variance: f64,
        clusters: impl Iterator<Item = (Members<'m>, Posterior)>,
        effects: Option<Loaded>,
        stream: &mut Stream,
    ) -> Vec<f64> {
        let (size, fixed) = (block.len(), self.prior.mean.len());
        let mut precision = Matrix::identity(size, size) / occasion_variance;
        let mut offsets = Vector::from_column_slice(&coefficients[block.clone()]);
        if block.start == 0 {
            precision.view_mut((0, 0), (fixed, fixed)).copy_from_slice(&self.prior.precision);
            offsets.iter_mut().zip(&self.prior.mean).for_each(|(value, mean)| *value -= mean);
        }
        let mut gradient = -(&precision * offsets);
        for (members, fitted) in clusters {
            let weight = fitted.draw_variance(stream).recip();
            let width = fitted.mean.len();
            let crossed = self.accumulate(&block, members, weight, &mut precision);
            if let Some(effects) = effects {
                self.discount(&block, members.ids, effects, weight, &mut precision);
            }
            let (with_design, with_response) =
                (crossed.rows(0, width), crossed.row(width).transpose());
            gradient += (with_response - with_design.tr_mul(&fitted.mean)) * weight;
            precision.gemm_tr(-weight, &with_design, &(&fitted.covariance * with_design), 1.0);
        }
        let mut change = vec![0.0; coefficients.len()];
        change[block].copy_from_slice(matrix::draw_normal(precision, &gradient, stream).as_slice());
        change
    }

    /// Takes from `precision` the part of `weight` W′W that the subjects' own effects could explain.
    fn discount(
        &self,
        block: &Range<usize>,
        ids: &[u32],
        effects: Loaded,
        weight: f64,
        precision: &mut Matrix,
    ) {
        let fixed = if block.start == 0 { self.prior.mean.len() } else { 0 };
        let mut columns: Vec<(usize, Small)> = Vec::new();
        for subject in ids.iter().map(|&id| id as usize) {
            columns.clear();
            columns.extend((0..fixed).map(|index| (index, Default::default())));
            for (row, loadings) in effects.whitened_loadings(subject) {
                let (fixed_values, varying, first) = self.split(row);
                for ((_, sums), value) in columns.iter_mut().zip(&fixed_values[..fixed]) {
                    sums.iter_mut()
                        .zip(loadings)
                        .for_each(|(sum, loading)| *sum += value * loading);
                }
                if block.contains(&first) {
                    let scaled =
                        varying.iter().map(|value| loadings.map(|loading| value * loading));
                    columns.extend((first - block.start..).zip(scaled));
                }
            }
            for (a, left) in &columns {
                for (b, right) in columns.iter().filter(|(b, _)| b <= a) {
                    precision[(*a, *b)] -= weight * matrix::dot(left, right);
                }
            }
        }
    }

    /// Adds `weight` W′W to the lower triangle of `precision`, and returns (X, y)′ W.
    fn accumulate(
        &self,
        block: &Range<usize>,
        members: Members,
        weight: f64,
        precision: &mut Matrix,
    ) -> Matrix {
        let (size, width, rows) = (block.len(), members.table.width(), members.row_list());
        let fixed = if block.start == 0 { self.prior.mean.len() } else { 0 };
        let mut crossed = Matrix::zeros(width, size);
        if fixed > 0 {
            let sums = vectorised!(|isa| self.fixed_sums(isa, members.table.members(&rows)));
            for a in 0..fixed {
                let sum = |b: usize| sums[packed_len(width + a) + b].iter().sum::<f64>();
                (0..width).for_each(|b| crossed[(b, a)] = sum(b));
                (0..=a).for_each(|b| precision[(a, b)] += weight * sum(width + b));
            }
        }
        let (squares, products) = (precision.as_mut_slice(), crossed.as_mut_slice());
        let add = |sums: &mut [f64], values: &[f64], factor: f64| {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
        };
        for &row in if self.prior.by_occasion > 0 { &rows[..] } else { &[] } {
            let (fixed_values, varying, first) = self.split(row as usize);
            if !block.contains(&first) {
                continue;
            }
            let first = first - block.start;
            for (at, &value) in fixed_values[..fixed].iter().enumerate() {
                add(&mut squares[at * size + first..], varying, weight * value);
            }
            for (at, (index, &value)) in (first..).zip(varying.iter().enumerate()) {
                add(&mut products[at * width..], members.table.row(row as usize), value);
                add(&mut squares[at * size + at..], &varying[index..], weight * value);
            }
        }
        crossed
    }

    /// The packed sums of products of the cluster's own columns and then the fixed predictors,
    /// with one partial sum in each lane.
    #[inline(always)]
    fn fixed_sums(&self, isa: impl Isa, rows: Members) -> Vec<Quad> {
        let (width, fixed) = (rows.table.width(), self.prior.mean.len());
        let mut sums = vec![[0.0; LANES]; packed_len(width + fixed)];
        let mut columns = vec![isa.splat(0.0); width + fixed];
        let predictors = self.table.members(rows.ids).fours(fixed);
        for ((own, present), (shared, _)) in rows.fours(width).zip(predictors) {
            let (own_columns, shared_columns) = columns.split_at_mut(width);
            for (four, columns) in [(own, own_columns), (shared, shared_columns)] {
                for (index, column) in columns.iter_mut().enumerate() {
                    *column = isa.load(four.map(|row| row[index]));
                }
            }
            matrix::add_outer(&mut sums, &columns, isa.load(present));
        }
        sums
    }
}
