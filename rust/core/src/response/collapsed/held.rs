//! The Gaussian regression, with the parameters of large clusters held fixed for one sweep.
//!
//! Drawing a cluster's parameters, sweeping given them and integrating them out again leaves the
//! posterior unchanged. A held cluster costs O(p) to score where a collapsed one costs O(p²) and
//! two logarithms, and it is so large that holding it hardly slows the chain. The other clusters
//! stay collapsed, and most draws are decided by a ceiling on their densities.

use std::sync::Arc;

use super::Conjugate;
use super::conjugate::ROWS;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::math::matrix::{self, Scratch, Vector, packed_len};
use crate::math::special::LN_SQRT_TAU;
use crate::random::Stream;
use crate::score::{Bank, Cell, CellMut, Gain, Gains, Pooled, Score, UNKNOWN};
use crate::table::Members;
use crate::{unrolled, vectorised};

// These follow the conjugate's own fields, which are out of date while a cluster is held.
/// The log density at its peak.
const PEAK: usize = 0;
/// −1 / 2s² if held, and otherwise 0.
const STEEPNESS: usize = 1;
const SLACK: usize = 2;
/// The held coefficients, then the packed sums of products, which are always up to date.
const COEFFICIENTS: usize = 3;

/// Each subject must be one row.
pub struct Held {
    conjugate: Arc<Conjugate>,
    /// The sums are of residuals from these coefficients, whatever the prior's mean becomes.
    centre: Vector,
}

impl Held {
    pub fn new(conjugate: Arc<Conjugate>, centre: Vector) -> Self {
        Self { conjugate, centre }
    }

    fn first_sum(&self) -> usize {
        self.conjugate.fields() + COEFFICIENTS + self.centre.len()
    }

    /// Draws the cluster's parameters from their posterior, and holds them.
    pub fn hold(&self, mut cell: CellMut, stream: &mut Stream) {
        let size = self.centre.len();
        let mut drawn = vec![0.0; size + 1];
        self.conjugate.posterior(cell.view()).sampler().draw(&mut drawn, stream);
        let noise = drawn[size];
        let head = [-noise.ln() - LN_SQRT_TAU, -0.5 / (noise * noise), 0.0];
        cell.write(self.conjugate.fields(), head.into_iter().chain(drawn.drain(..size)));
    }

    /// Integrates the cluster's parameters out, under the present prior.
    pub fn release(&self, mut cell: CellMut) {
        let sums: Vec<f64> = (self.first_sum()..self.fields()).map(|field| cell[field]).collect();
        let rows = cell[ROWS];
        self.conjugate.fit(&mut cell, &sums, rows, &self.centre);
        self.mark_collapsed(cell);
    }

    fn mark_collapsed(&self, mut cell: CellMut) {
        let peak = Conjugate::ceiling(cell.view());
        cell.write(self.conjugate.fields(), [peak, 0.0, UNKNOWN]);
    }

    /// The log density under held parameters, or else its ceiling for a newcomer.
    #[inline(always)]
    fn add_density(isa: impl Isa, own_fields: &[Quad], row: &[f64], gain: &mut Gain) {
        let (x, y) = (&row[..row.len() - 1], row[row.len() - 1]);
        let fields = &own_fields[..COEFFICIENTS + x.len()];
        let residual = y - matrix::linear_form(isa, &fields[COEFFICIENTS..], x);
        // A collapsed cluster's own member has no ceiling.
        let peak =
            isa.load(gain.signs).min(0.0).mul_add(isa.load(fields[SLACK]) * -0.5, fields[PEAK]);
        gain.add((residual * fields[STEEPNESS]).mul_add(residual, peak));
        gain.slack = (isa.load(gain.slack) + fields[SLACK]).quad();
    }

    #[inline(always)]
    fn shift_row(&self, isa: impl Isa, block: &mut [Quad], row: &[f64], signs: Quad) -> LaneSet {
        let (size, first) = (row.len() - 1, self.conjugate.fields());
        let mut scratch = Scratch::new(isa);
        let values = scratch.take(size + 1);
        values.iter_mut().zip(row).for_each(|(lanes, &value)| *lanes = isa.splat(value));
        values[size] -= matrix::dot(&row[..size], &self.centre.as_slice()[..size]);
        matrix::add_outer(&mut block[first + COEFFICIENTS + size..], values, isa.load(signs));

        let collapsed = isa.load(block[first + SLACK]).above(0.0).select(signs, 0.0);
        block[ROWS] = (isa.load(signs) - collapsed + block[ROWS]).quad();
        let changed = collapsed.abs().above(0.0);
        if !changed.any() {
            return LaneSet::default();
        }
        let worn = self.conjugate.shift(block, row, collapsed.quad());
        changed.lanes().for_each(|lane| self.mark_collapsed(CellMut::new(block, lane)));
        LaneSet(worn.0 & changed.lanes().0)
    }
}

impl Score for Held {
    fn fields(&self) -> usize {
        self.first_sum() + packed_len(self.centre.len() + 1)
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        let (sums, rows) = Conjugate::sums(members, &self.centre);
        cell.write(self.first_sum(), sums.iter().copied());
        self.conjugate.fit(&mut cell, &sums, rows, &self.centre);
        self.mark_collapsed(cell);
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let size = self.centre.len();
        vectorised!(|isa| unrolled!(size => self.shift_row(isa, block, &subject[..=size], signs)))
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let (size, first) = (self.centre.len(), self.conjugate.fields());
        vectorised!(|isa| unrolled!(size => for (block, gain) in gains.over(bank) {
            let (row, mut held) = (&subject[..=size], *gain);
            Self::add_density(isa, &block[first..], row, &mut held);
            self.conjugate.add_row_gain(isa, block, row, gain);
            let is_collapsed = isa.load(block[first + SLACK]).above(0.0);
            gain.upper = is_collapsed.select(gain.upper, held.upper).quad();
            gain.slack = is_collapsed.select(gain.slack, held.slack).quad();
        }));
    }

    fn rough_gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let (size, first) = (self.centre.len(), self.conjugate.fields());
        vectorised!(|isa| unrolled!(size => for (block, gain) in gains.over(bank) {
            Self::add_density(isa, &block[first..], &subject[..=size], gain);
        }));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        self.conjugate.ln_score(cell, members)
    }

    fn ln_occam_factor(&self, cell: Cell, members: Members, stream: &mut Stream) -> f64 {
        self.conjugate.ln_occam_factor(cell, members, stream)
    }

    fn standard_error(&self, cell: Cell, subject: &[f64]) -> f64 {
        self.conjugate.standard_error(cell, subject)
    }

    fn pooled(&self) -> Option<&dyn Pooled> {
        self.conjugate.pooled()
    }
}
