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
    prior_ln_det: f64,
    step: Tabulated,
}

impl Settings {
    pub fn score(&self, table: &Table) -> Result<Wishart> {
        let size = table.width();
        require(self.mean.len() == size && self.scale.len() == size * size, super::MISMATCH)?;
        let prior = self.clone();
        let step = Tabulated::new(table.subjects(), move |count| {
            prior.ln_constant(count + 1.0) - prior.ln_constant(count)
        });
        let prior_ln_det =
            matrix::factor(Matrix::from_row_slice(size, size, &self.scale)).ln_determinant();
        Ok(Wishart { prior: self.clone(), prior_ln_det, step })
    }

    /// The part of the log marginal likelihood that depends on the count alone.
    fn ln_constant(&self, count: f64) -> f64 {
        let (size, rows) = (self.mean.len(), count * self.copies);
        let gammas: f64 =
            (0..size).map(|column| ln_gamma(0.5 * (self.df + rows - column as f64))).sum();
        gammas - 0.5 * size as f64 * ((self.kappa + rows).ln() + rows * PI.ln())
    }
}

fn is_complete(row: &[f64]) -> bool {
    !row.iter().any(|value| value.is_nan())
}

impl Wishart {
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
        for ((deviation, &value), &mean) in deviation.iter_mut().zip(subject).zip(&block[MEAN..]) {
            *deviation = value - isa.load(mean);
        }
        let kappa = isa.load(block[COUNT]).mul_add(self.prior.copies, self.prior.kappa);
        let added = signs * self.prior.copies;
        (kappa, added / (kappa + added))
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let mut scratch = Scratch::new(isa);
        let deviation = scratch.take(subject.len());
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            let (kappa, share) = self.deviate(block, subject, signs, deviation);
            let form = matrix::quadratic_form(isa, &block[MEAN + subject.len()..], deviation);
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
        block: &mut [Quad],
        subject: &[f64],
        signs: Quad,
    ) -> LaneSet {
        let mut scratch = Scratch::new(isa);
        let (deviation, product) = scratch.take(2 * subject.len()).split_at_mut(subject.len());
        let (kappa, share) = self.deviate(block, subject, isa.load(signs), deviation);
        let (means, inverse) = block[MEAN..].split_at_mut(subject.len());
        let growth =
            (kappa * share).mul_add(matrix::multiply(isa, inverse, deviation, product), 1.0);
        matrix::add_outer(inverse, product, -kappa * share / growth);
        for (mean, deviation) in means.iter_mut().zip(deviation) {
            *mean = deviation.mul_add(share, *mean).quad();
        }
        block[LN_DET] = (growth.ln() + block[LN_DET]).quad();
        for (lane, sign) in changed_lanes(signs) {
            let count = block[COUNT][lane] + sign;
            self.set_count(&mut CellMut::new(block, lane), count);
        }
        growth.below(1e-5).lanes()
    }
}

impl Score for Wishart {
    fn fields(&self) -> usize {
        MEAN + self.prior.mean.len() + matrix::packed_len(self.prior.mean.len())
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        let Settings { mean: prior_mean, kappa, copies, .. } = &self.prior;
        let size = prior_mean.len();
        let rows = members.subjects().filter(|row| is_complete(row));
        let (mut count, mut mean) = (0.0, Vector::from_column_slice(prior_mean) * *kappa);
        for row in rows.clone() {
            count += 1.0;
            mean.iter_mut().zip(row).for_each(|(sum, value)| *sum += copies * value);
        }
        mean /= kappa + copies * count;
        let mut scale = Matrix::from_row_slice(size, size, &self.prior.scale);
        let entries = scale.as_mut_slice();
        for (row, weight) in rows.map(|row| (row, copies)).chain([(prior_mean.as_slice(), kappa)]) {
            for (a, column) in entries.chunks_exact_mut(size).enumerate() {
                let scaled = weight * (row[a] - mean[a]);
                (a..size).for_each(|b| column[b] += scaled * (row[b] - mean[b]));
            }
        }
        let factor = matrix::factor(scale);
        self.set_count(&mut cell, count);
        cell[LN_DET] = factor.ln_determinant();
        cell.write(MEAN, mean.iter().copied().chain(matrix::packed_inverse(&factor)));
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let size = subject.len();
        if !is_complete(subject) {
            return LaneSet::default();
        }
        vectorised!(
            |isa| unrolled!(size => self.shift_lanes(isa, block, &subject[..size], signs); 1 2 3)
        )
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let size = subject.len();
        if is_complete(subject) {
            vectorised!(
                |isa| unrolled!(size => self.add_gains(isa, bank, &subject[..size], gains); 1 2 3)
            );
        }
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let prior = &self.prior;
        let determinants =
            prior.df * self.prior_ln_det - (prior.df + cell[COUNT] * prior.copies) * cell[LN_DET];
        prior.power * (prior.ln_constant(cell[COUNT]) - prior.ln_constant(0.0) + 0.5 * determinants)
    }
}
