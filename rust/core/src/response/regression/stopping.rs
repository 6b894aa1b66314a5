//! Subjects who stop for good. After each event, with chances that its cluster sets, a subject goes
//! on to another, lapses unseen, or departs in a way that the data record.
//!
//! A row with no upper limit is a gap still open, which a lapse would explain. A row with no limits
//! at all is a departure. The sweep sums over lapses; the collapsed moves hold them.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Gamma;
use serde::Deserialize;

use crate::math::LnSum;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::special::ln_gamma;
use crate::random::Stream;
use crate::response::families::Observed;
use crate::score::{Bank, Cell, CellMut, Gains, Pooled, Score, Term, Tracked};
use crate::table::{Members, Table};
use crate::vectorised;

pub const GOING: usize = 0;
pub const LAPSE: usize = 1;
pub const DEPARTURE: usize = 2;
pub const OUTCOMES: usize = 3;

/// One number for each outcome.
pub type ByOutcome = [f64; OUTCOMES];

/// A row's outcome, if it is known, and otherwise [`LAPSE`].
#[inline(always)]
pub fn outcome([lower, upper]: Observed) -> usize {
    usize::from(upper == f64::INFINITY) * (1 + usize::from(lower == f64::NEG_INFINITY))
}

/// Adds a row's log likelihood, from the `gap`'s own and four clusters' `chances`.
#[inline(always)]
pub fn add_ln_likelihood<S: Isa>(
    observed: Observed,
    gap: LnSum<S>,
    chances: [F4<S>; OUTCOMES],
    sum: &mut LnSum<S>,
) {
    let zero = chances[GOING].isa().splat(0.0);
    sum.add_split(match outcome(observed) {
        GOING => (gap.split().0 * chances[GOING], gap.split().1),
        LAPSE => (gap.total().exp().mul_add(chances[GOING], chances[LAPSE]), zero),
        _ => (chances[DEPARTURE], zero),
    });
}

/// The Dirichlet prior of a cluster's chances. As a score, it reads each subject's outcomes.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Stopping(ByOutcome);

impl Stopping {
    /// Departures have no weight in data that record none.
    pub fn is_valid(self) -> bool {
        self.0[GOING] > 0.0 && self.0[LAPSE] > 0.0 && self.0[DEPARTURE] >= 0.0
    }

    /// The score of the subjects of `rows`, with their outcomes yet to be written.
    pub fn tracked(self, rows: &Table) -> Tracked {
        let table = Table::new(vec![0.0; OUTCOMES * rows.subjects()], OUTCOMES, None);
        Tracked::new(Term { score: Arc::new(self), table: table.expect("the rows are whole") })
    }

    /// A cluster's chances given its outcomes. None is 0, so that each has a logarithm.
    pub fn draw(self, counts: ByOutcome, stream: &mut Stream) -> ByOutcome {
        let gammas: ByOutcome = std::array::from_fn(|at| {
            Gamma::new(self.0[at] + counts[at], 1.0).map_or(0.0, |law| stream.sample(law))
        });
        let total = gammas.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        gammas.map(|gamma| (gamma / total).max(1e-50))
    }
}

/// The outcomes that a cell of [`Stopping`] has counted.
pub fn counts(cell: Cell) -> ByOutcome {
    std::array::from_fn(|outcome| cell[outcome])
}

impl Score for Stopping {
    fn fields(&self) -> usize {
        OUTCOMES
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        cell.write(0, self.sums(members));
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        for (sums, count) in block.iter_mut().zip(subject) {
            sums.iter_mut().zip(signs).for_each(|(sum, sign)| *sum += sign * count);
        }
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            let (leaving, zero) = (isa.load(gain.signs).min(0.0), isa.splat(0.0));
            let mut weights = [zero; OUTCOMES];
            for (at, weight) in weights.iter_mut().enumerate() {
                *weight = leaving.mul_add(subject[at], block[at]).max(0.0) + self.0[at];
            }
            let (mut total, mut sum) = (weights[0] + weights[1] + weights[2], LnSum::new(isa));
            for (mut weight, &count) in weights.into_iter().zip(subject) {
                for _ in 0..count as u32 {
                    sum.add_split((weight / total, zero));
                    (weight, total) = (weight + 1.0, total + 1.0);
                }
            }
            gain.add(sum.total());
        });
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        self.ln_score_of(&mut counts(cell))
    }

    fn pooled(&self) -> Option<&dyn Pooled> {
        Some(self)
    }
}

impl Pooled for Stopping {
    fn sums(&self, members: Members) -> Vec<f64> {
        (0..OUTCOMES).map(|outcome| members.observed(outcome).sum()).collect()
    }

    fn ln_score_of(&self, counts: &mut [f64]) -> f64 {
        let rising = |start: f64, count: f64| {
            if count > 0.5 { ln_gamma(start + count) - ln_gamma(start) } else { 0.0 }
        };
        let each = self.0.iter().zip(&*counts).map(|(&weight, &count)| rising(weight, count));
        each.sum::<f64>() - rising(self.0.iter().sum(), counts.iter().sum())
    }
}
