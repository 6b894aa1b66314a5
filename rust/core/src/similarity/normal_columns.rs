//! The marginal likelihood of independent normal columns under normal–inverse-gamma priors
//! (Müller, Quintana and Rosner, 2011).

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::math::special::{LN_SQRT_TAU, Tabulated, ln_gamma, ln_gamma_half_step};
use crate::score::{Bank, Cell, CellMut, Gains, Score, changed_lanes};
use crate::table::{Members, Moments, Table};
use crate::{Result, vectorised};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    mean: f64,
    kappa: f64,
    scale: f64,
    power: f64,
    /// Whether every subject has a value.
    complete: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    columns: Vec<Column>,
    shape: f64,
    /// How many times each row counts. The double dipper is two copies over one.
    copies: u8,
}

/// Neighbouring columns with one count and one power, which share their logarithms.
struct Group {
    columns: Range<usize>,
    first_field: usize,
    /// The part of a column's gain that depends on the count alone.
    step: Arc<Tabulated>,
}

/// More factors than this could overflow.
const LARGEST_GROUP: usize = 8;

// A group's fields. Each column then has its posterior mean and scale.
const COUNT: usize = 0;
const JOIN: usize = 1;
const STAY: usize = 2;
/// The sum of the logarithms of its columns' scales.
const LN_SCALES: usize = 3;
const COLUMNS: usize = 4;

pub struct NormalColumns {
    columns: Vec<Column>,
    groups: Vec<Group>,
    shape: f64,
    copies: f64,
}

impl Settings {
    pub fn score(&self, table: &Table) -> Result<NormalColumns> {
        require(self.columns.len() == table.width(), super::MISMATCH)?;
        let (shape, copies) = (self.shape, self.copies);
        let mut groups: Vec<Group> = Vec::new();
        let alike = |a: &Column, b: &Column| {
            a.complete && b.complete && (a.kappa, a.power) == (b.kappa, b.power)
        };
        for run in self.columns.chunk_by(alike).flat_map(|run| run.chunks(LARGEST_GROUP)) {
            let (first, kappa) = (groups.last().map_or(0, |group| group.columns.end), run[0].kappa);
            let step = match groups.last() {
                Some(last) if self.columns[first - 1].kappa == kappa => last.step.clone(),
                _ => Arc::new(Tabulated::new(table.subjects(), move |count| {
                    let (w, rows) = (f64::from(copies), f64::from(copies) * count);
                    let half_steps = (0..copies)
                        .map(|copy| ln_gamma_half_step(shape + 0.5 * (rows + f64::from(copy))));
                    half_steps.sum::<f64>() - 0.5 * (w / (kappa + rows)).ln_1p() - w * LN_SQRT_TAU
                })),
            };
            let first_field = groups.len() * COLUMNS + 2 * first;
            groups.push(Group { columns: first..first + run.len(), first_field, step });
        }
        Ok(NormalColumns {
            columns: self.columns.clone(),
            groups,
            shape,
            copies: f64::from(copies),
        })
    }
}

impl Group {
    /// Each column's index, with the field of its mean. Its scale is the next field.
    fn fields(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns.clone().zip((self.first_field + COLUMNS..).step_by(2))
    }

    #[inline(always)]
    fn set_count(&self, cell: &mut CellMut, count: f64) {
        cell[self.first_field + COUNT] = count;
        cell[self.first_field + JOIN] = self.step.at(count);
        cell[self.first_field + STAY] = self.step.at(count - 1.0);
    }
}

impl NormalColumns {
    #[inline(always)]
    fn add_gains<const ROUGH: bool>(
        &self,
        isa: impl Isa,
        bank: &Bank,
        subject: &[f64],
        gains: &mut Gains,
    ) {
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            let added = signs * self.copies;
            for group in &self.groups {
                let (values, priors) =
                    (&subject[group.columns.clone()], &self.columns[group.columns.clone()]);
                let (head, tail) = block[group.first_field..].split_at(COLUMNS);
                let rows = isa.load(head[COUNT]) * self.copies;
                let kappa = rows + priors[0].kappa;
                let weight = 0.5 * added * kappa / (kappa + added);
                let (mut before, mut after, mut observed) = (isa.splat(1.0), isa.splat(1.0), 0);
                for ((&value, prior), &[mean, scale]) in
                    values.iter().zip(priors).zip(tail.as_chunks().0)
                {
                    if !value.is_nan() {
                        let deviation = value - isa.load(mean);
                        before *= scale;
                        after *= (deviation * deviation).mul_add(weight, scale).max(prior.scale);
                        observed += 1;
                    }
                }
                let is_whole = observed == values.len();
                let ln_scales = if is_whole { isa.load(head[LN_SCALES]) } else { before.ln() };
                let step =
                    signs.below(0.0).select(head[STAY], head[JOIN]) * f64::from(observed as u32);
                let level = ln_scales.mul_add(-0.5 * self.copies, step) * priors[0].power;
                let exponent = (rows + added).mul_add(0.5, self.shape) * signs * -priors[0].power;
                if ROUGH {
                    // ln r lies between 1 − 1 / r and r − 1.
                    let change = (after - before) * exponent;
                    let (one, other) = (change / after, change / before);
                    gain.add_bounds(level + one.min(other), level + one.max(other));
                } else {
                    gain.add((after / before).ln().mul_add(exponent, level));
                }
            }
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
        let added = isa.load(signs) * self.copies;
        let mut kept = isa.splat(1.0);
        for group in self.groups.iter().filter(|group| !subject[group.columns.start].is_nan()) {
            let (head, tail) = block[group.first_field..].split_at_mut(COLUMNS);
            let kappa =
                isa.load(head[COUNT]).mul_add(self.copies, self.columns[group.columns.start].kappa);
            let (share, mut scales) = (added / (kappa + added), isa.splat(1.0));
            for (&value, [mean, scale]) in
                subject[group.columns.clone()].iter().zip(tail.as_chunks_mut().0)
            {
                let deviation = value - isa.load(*mean);
                let updated = (deviation * deviation).mul_add(0.5 * share * kappa, *scale);
                kept = kept.min(updated - isa.load(*scale) * 1e-6);
                (*mean, *scale) = (deviation.mul_add(share, *mean).quad(), updated.quad());
                scales *= updated;
            }
            head[LN_SCALES] = scales.ln().quad();
            for (lane, sign) in changed_lanes(signs) {
                let mut cell = CellMut::new(block, lane);
                let count = cell[group.first_field + COUNT] + sign;
                group.set_count(&mut cell, count);
            }
        }
        kept.below(0.0).lanes()
    }
}

impl Score for NormalColumns {
    fn fields(&self) -> usize {
        self.groups.len() * COLUMNS + 2 * self.columns.len()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        let mut moments = members.moments();
        for group in &self.groups {
            let mut scales = 1.0;
            for ((column, field), Moments { count, mean, squares }) in
                group.fields().zip(&mut moments)
            {
                let (prior, rows) = (self.columns[column], count * self.copies);
                let (share, offset) = (rows / (prior.kappa + rows), mean - prior.mean);
                cell[field] = prior.mean + share * offset;
                cell[field + 1] = prior.scale
                    + 0.5 * (self.copies * squares + prior.kappa * share * offset * offset);
                group.set_count(&mut cell, count);
                scales *= cell[field + 1];
            }
            cell[group.first_field + LN_SCALES] = scales.ln();
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        vectorised!(|isa| self.shift_lanes(isa, block, subject, signs))
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains::<false>(isa, bank, subject, gains));
    }

    fn rough_gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains::<true>(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let mut total = 0.0;
        for group in &self.groups {
            let rows = cell[group.first_field + COUNT] * self.copies;
            let shape = self.shape + 0.5 * rows;
            let common = ln_gamma(shape) - ln_gamma(self.shape) - rows * LN_SQRT_TAU;
            for (column, field) in group.fields() {
                let prior = self.columns[column];
                let scales = self.shape * prior.scale.ln() - shape * cell[field + 1].ln();
                total += prior.power * (common + scales - 0.5 * (rows / prior.kappa).ln_1p());
            }
        }
        total
    }
}
