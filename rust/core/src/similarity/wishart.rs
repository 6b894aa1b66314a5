//! The marginal likelihood of jointly normal columns under a normal–inverse-Wishart prior.
//! A row with a missing value is left out.

use std::f64::consts::PI;

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::matrix::{self, Matrix, Scratch, Vector};
use crate::math::special::{Tabulated, ln_gamma};
use crate::score::{Bank, Cell, CellMut, Gains, Score, changed_lanes};
use crate::table::{Members, Table};
use crate::{Result, unrolled, vectorised};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    mean: Vec<f64>,
    kappa: f64,
    df: f64,
    scale: Vec<f64>,
    power: f64,
    /// How many times each row counts. The double dipper is two copies over one.
    copies: f64,
}

const COUNT: usize = 0;
const JOIN: usize = 1;
const STAY: usize = 2;
const LN_DET: usize = 3;
/// The posterior mean, then the packed inverse of the posterior scale matrix.
const MEAN: usize = 4;

pub struct Wishart {
    prior: Settings,
    /// What a cluster with no rows would score, were this not taken off.
    ln_empty: f64,
    step: Tabulated,
    /// The places of its columns in a row.
    places: Vec<usize>,
    may_miss: bool,
    /// The fields of a cluster with no rows.
    empty: Vec<f64>,
}

impl Settings {
    pub fn score(&self, table: &Table) -> Result<Wishart> {
        let size = table.width();
        require(self.mean.len() == size && self.scale.len() == size * size, super::MISMATCH)?;
        Ok(Wishart::new(self.clone(), (0..size).collect(), table.subjects(), true))
    }

    /// The part of the log marginal likelihood that depends on the count alone.
    fn ln_constant(&self, count: f64) -> f64 {
        let (size, rows) = (self.mean.len(), count * self.copies);
        let gammas: f64 =
            (0..size).map(|column| ln_gamma(0.5 * (self.df + rows - column as f64))).sum();
        gammas - 0.5 * size as f64 * ((self.kappa + rows).ln() + rows * PI.ln())
    }
}

impl super::Similarity {
    /// For some places of complete rows, under a prior with mean 0 that is soon replaced. `prior`
    /// is the packed matrix with κ and then the scale matrix on its diagonal. Clusters up to the
    /// `largest` size are the quickest to update.
    pub fn centred_wishart(places: &[usize], df: f64, prior: &[f64], largest: usize) -> Wishart {
        let size = places.len();
        let scale = matrix::unpack(size + 1, |at| prior[at]).remove_row(0).remove_column(0);
        let (mean, scale) = (vec![0.0; size], scale.as_slice().to_vec());
        let prior = Settings { mean, kappa: prior[0], df, scale, power: 1.0, copies: 1.0 };
        Wishart::new(prior, places.to_vec(), largest, false)
    }
}

impl Wishart {
    fn new(prior: Settings, places: Vec<usize>, tabulated: usize, may_miss: bool) -> Self {
        let (&Settings { kappa, df, copies, .. }, size) = (&prior, places.len());
        // The change in `ln_constant`, whose gamma functions all cancel but two for each copy.
        let (width, per_row) = (size as f64, size as f64 * PI.ln());
        let step = move |count: f64| {
            let rows = count.max(0.0) * copies;
            let gammas = (1..=copies as u32).map(|copy| {
                let df = df + rows + f64::from(copy);
                ln_gamma(0.5 * df) - ln_gamma(0.5 * (df - width))
            });
            gammas.sum::<f64>()
                - 0.5 * (width * (1.0 + copies / (kappa + rows)).ln() + copies * per_row)
        };
        let growth = |count: f64| {
            let (df, kappa) = (df + count - 1.0, kappa + (count - 2.0));
            let shrinkage = kappa * (kappa + 3.0) / ((kappa + 1.0) * (kappa + 2.0));
            (df / (df - width)).ln() - 0.5 * width * shrinkage.ln()
        };
        let step = match copies == 1.0 {
            true => Tabulated::in_steps_of_two(tabulated, step, growth),
            false => Tabulated::new(tabulated, step),
        };
        let factor = matrix::factor(Matrix::from_row_slice(size, size, &prior.scale));
        let prior_ln_det = factor.ln_determinant();
        let mut empty = vec![0.0, step.at(0.0), step.at(0.0), prior_ln_det];
        empty.extend(prior.mean.iter().copied().chain(matrix::packed_inverse(&factor)));
        let ln_empty = prior.ln_constant(0.0) - 0.5 * df * prior_ln_det;
        Self { prior, ln_empty, step, places, may_miss, empty }
    }

    /// Fills a cell from such a `prior` plus Σ x x′ over its rows, where x is 1 and then the columns.
    pub fn fill(&self, cell: CellMut, count: f64, sums: &[f64]) {
        let (size, total) = (self.places.len(), |at: usize| sums[matrix::packed_len(at + 1)]);
        let scale = Matrix::from_fn(size, size, |a, b| {
            sums[matrix::packed_len(a.max(b) + 1) + a.min(b) + 1] - total(a) * total(b) / sums[0]
        });
        self.set(cell, count, (0..size).map(|at| total(at) / sums[0]), scale);
    }

    pub fn fill_empty(&self, mut cell: CellMut) {
        cell.write(0, self.empty.iter().copied());
    }

    fn set(&self, mut cell: CellMut, count: f64, mean: impl Iterator<Item = f64>, scale: Matrix) {
        let factor = matrix::factor(scale);
        self.set_count(&mut cell, count);
        cell[LN_DET] = factor.ln_determinant();
        cell.write(MEAN, mean.chain(matrix::packed_inverse(&factor)));
    }

    #[inline]
    fn is_complete(&self, row: &[f64]) -> bool {
        !(self.may_miss && row.iter().any(|value| value.is_nan()))
    }

    #[inline(always)]
    fn set_count(&self, cell: &mut CellMut, count: f64) {
        (cell[COUNT], cell[JOIN], cell[STAY]) =
            (count, self.step.at(count), self.step.at(count - 1.0));
    }

    /// Writes the subject less the mean, and returns κ and the share by which the mean would move.
    #[inline(always)]
    fn deviate<S: Isa>(
        &self,
        block: &[Quad],
        subject: &[f64],
        signs: F4<S>,
        deviation: &mut [F4<S>],
    ) -> (F4<S>, F4<S>) {
        let isa = signs.isa();
        for ((deviation, &at), &mean) in deviation.iter_mut().zip(&self.places).zip(&block[MEAN..])
        {
            *deviation = subject[at] - isa.load(mean);
        }
        let kappa = isa.load(block[COUNT]).mul_add(self.prior.copies, self.prior.kappa);
        let added = signs * self.prior.copies;
        (kappa, added / (kappa + added))
    }

    #[inline(always)]
    fn add_gains(
        &self,
        isa: impl Isa,
        size: usize,
        bank: &Bank,
        subject: &[f64],
        gains: &mut Gains,
    ) {
        let mut scratch = Scratch::new(isa);
        let deviation = scratch.take(size);
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            let (kappa, share) = self.deviate(block, subject, signs, deviation);
            let form = matrix::quadratic_form(isa, &block[MEAN + size..], deviation);
            let growth = (kappa * share).mul_add(form, 1.0).max(1e-15);
            let df = (signs + block[COUNT]).mul_add(self.prior.copies, self.prior.df);
            let determinants =
                (signs * df).mul_add(growth.ln(), isa.load(block[LN_DET]) * self.prior.copies);
            let step = signs.below(0.0).select(block[STAY], block[JOIN]);
            gain.add(determinants.mul_add(-0.5, step) * self.prior.power);
        }
    }

    #[inline(always)]
    fn shift_lanes(
        &self,
        isa: impl Isa,
        size: usize,
        block: &mut [Quad],
        subject: &[f64],
        signs: Quad,
    ) -> LaneSet {
        let mut scratch = Scratch::new(isa);
        let (deviation, product) = scratch.take(2 * size).split_at_mut(size);
        let (kappa, share) = self.deviate(block, subject, isa.load(signs), deviation);
        let (means, inverse) = block[MEAN..].split_at_mut(size);
        let growth =
            (kappa * share).mul_add(matrix::multiply(isa, inverse, deviation, product), 1.0);
        matrix::add_outer(inverse, product, -kappa * share / growth);
        for (mean, deviation) in means.iter_mut().zip(deviation) {
            *mean = deviation.mul_add(share, *mean).quad();
        }
        block[LN_DET] = (growth.ln() + block[LN_DET]).quad();
        for (lane, sign) in changed_lanes(signs) {
            // One of the two steps is the other's old value.
            let mut cell = CellMut::new(block, lane);
            let count = cell[COUNT] + sign;
            (cell[COUNT], cell[JOIN], cell[STAY]) = match sign > 0.0 {
                true => (count, self.step.at(count), cell[JOIN]),
                false => (count, cell[STAY], self.step.at(count - 1.0)),
            };
        }
        growth.below(1e-5).lanes()
    }
}

impl Score for Wishart {
    fn fields(&self) -> usize {
        MEAN + self.prior.mean.len() + matrix::packed_len(self.prior.mean.len())
    }

    fn rebuild(&self, cell: CellMut, members: Members) {
        if members.ids.is_empty() {
            return self.fill_empty(cell);
        }
        let Settings { mean: prior_mean, kappa, copies, .. } = &self.prior;
        let size = prior_mean.len();
        let rows = members.subjects().filter(|row| self.is_complete(row));
        let (mut count, mut mean) = (0.0, Vector::from_column_slice(prior_mean) * *kappa);
        for row in rows.clone() {
            count += 1.0;
            mean.iter_mut().zip(&self.places).for_each(|(sum, &at)| *sum += copies * row[at]);
        }
        mean /= kappa + copies * count;
        let mut scale = Matrix::from_row_slice(size, size, &self.prior.scale);
        let mut deviation = Vector::from_column_slice(prior_mean) - &mean;
        scale.syger(*kappa, &deviation, &deviation, 1.0);
        let (entries, deviation) = (scale.as_mut_slice(), deviation.as_mut_slice());
        vectorised!(|_isa| for row in rows {
            for ((deviation, &at), mean) in
                deviation.iter_mut().zip(&self.places).zip(mean.as_slice())
            {
                *deviation = row[at] - mean;
            }
            for (a, column) in entries.chunks_exact_mut(size).enumerate() {
                let scaled = copies * deviation[a];
                column[a..].iter_mut().zip(&deviation[a..]).for_each(|(sum, b)| *sum += scaled * b);
            }
        });
        self.set(cell, count, mean.iter().copied(), scale);
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let size = self.places.len();
        if !self.is_complete(subject) {
            return LaneSet::default();
        }
        vectorised!(|isa| unrolled!(size => self.shift_lanes(isa, size, block, subject, signs)))
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let size = self.places.len();
        if self.is_complete(subject) {
            vectorised!(|isa| unrolled!(size => self.add_gains(isa, size, bank, subject, gains)));
        }
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let (prior, count) = (&self.prior, cell[COUNT]);
        if count == 0.0 {
            return 0.0;
        }
        let determinant = (prior.df + count * prior.copies) * cell[LN_DET];
        prior.power * (prior.ln_constant(count) - 0.5 * determinant - self.ln_empty)
    }
}
