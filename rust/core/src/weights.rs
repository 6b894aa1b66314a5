//! One subject's weight for each cluster, known within bounds that can be narrowed on demand.

use crate::cohesion::Cohesion;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::partition::Partition;
use crate::score::{Bank, Gains, Term};
use crate::vectorised;

/// The cohesion's weight for joining each slot: 0 for an empty slot other than the open one.
#[derive(Clone, Debug, Default)]
pub struct Pulls(Vec<Quad>);

impl Pulls {
    /// For a partition that will have `subjects` subjects once this one has joined.
    pub fn refresh(&mut self, partition: &Partition, cohesion: &mut Cohesion, subjects: usize) {
        self.0.clear();
        self.0.resize(partition.blocks(), [0.0; LANES]);
        for (slot, ids) in partition.occupied() {
            self.set(slot, cohesion.pull(ids.len()));
        }
        self.set(partition.open(), cohesion.opening(partition.clusters(), subjects));
    }

    #[inline]
    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn at(&self, slot: usize) -> f64 {
        self.0.as_flattened()[slot]
    }

    #[inline]
    pub fn set(&mut self, slot: usize, pull: f64) {
        self.0.as_flattened_mut()[slot] = pull;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Weights {
    pub gains: Gains,
    /// Upper bounds on the weights, over e^`ln_scale`.
    pub upper: Vec<Quad>,
    pub ln_scale: f64,
    /// The sum of the upper bounds, and how much of it may not be there.
    pub total: f64,
    pub error: f64,
}

impl Weights {
    /// Sums the terms' gains for the subject whose rows `rows_in` gives, term by term.
    #[inline(always)]
    pub fn gather<'r>(
        &mut self,
        terms: &[Term],
        banks: &[Bank],
        blocks: usize,
        own: Option<usize>,
        rows_in: impl Fn(usize) -> &'r [f64],
    ) {
        self.gains.reset(blocks, own);
        for (index, (term, bank)) in terms.iter().zip(banks).enumerate() {
            term.score.gains(bank, rows_in(index), &mut self.gains);
        }
    }

    /// Makes the gain of one slot exact. `own` is the subject's id if it is among `ids`.
    pub fn settle<'r>(
        &mut self,
        terms: &[Term],
        banks: &[Bank],
        (slot, ids): (usize, &[u32]),
        own: Option<u32>,
        rows_in: impl Fn(usize) -> &'r [f64],
    ) {
        let mut part = Gains::default();
        let of_term = |(index, (term, bank)): (usize, (&Term, &Bank))| {
            part.reset(slot / LANES + 1, own.map(|_| slot));
            term.score.gains(bank, rows_in(index), &mut part);
            if part.slack(slot) == 0.0 {
                return part.upper(slot);
            }
            term.score.exact_gain(bank.cell(slot), term.table.members(ids), rows_in(index), own)
        };
        let gain = terms.iter().zip(banks).enumerate().map(of_term).sum();
        self.gains.settle(slot, gain);
    }

    /// Turns gains into weights. The subject's own cluster has the pull `own_pull`.
    #[inline(always)]
    pub fn exponentiate(&mut self, pulls: &Pulls, own_pull: f64) {
        self.upper.resize(pulls.blocks(), [0.0; LANES]);
        vectorised!(|isa| self.exponentiate_lanes(isa, pulls, own_pull));
    }

    #[inline(always)]
    fn exponentiate_lanes(&mut self, isa: impl Isa, pulls: &Pulls, own_pull: f64) {
        let mut top = isa.splat(f64::MIN);
        for ((gain, &pull), weight) in self.gains.blocks.iter().zip(&pulls.0).zip(&mut self.upper) {
            let pull = isa.load(gain.signs).below(0.0).select(own_pull, pull);
            top = pull.above(0.0).select(gain.upper, f64::MIN).max(top);
            *weight = pull.quad();
        }
        self.ln_scale = top.largest();
        let (mut total, mut error) = (isa.splat(0.0), isa.splat(0.0));
        for (gain, weight) in self.gains.blocks.iter().zip(&mut self.upper) {
            let upper = (isa.load(gain.upper) - self.ln_scale).min(0.0).exp() * *weight;
            // e^(−slack) is at least 1 − slack.
            error = isa.load(gain.slack).min(1.0).mul_add(upper, error);
            total += upper;
            *weight = upper.quad();
        }
        (self.total, self.error) = (total.sum(), error.sum());
    }

    /// A slot's upper bound, and how far below that its weight may be.
    #[inline(always)]
    fn bounds(&self, slot: usize) -> (f64, f64) {
        let upper = self.upper.as_flattened()[slot];
        (upper, upper * self.gains.slack(slot).min(1.0))
    }

    /// The slot whose weight is least well known.
    pub fn loosest(&self) -> usize {
        let by_error = |a: &usize, b: &usize| self.bounds(*a).1.total_cmp(&self.bounds(*b).1);
        (0..self.upper.len() * LANES).max_by(by_error).unwrap_or(0)
    }

    /// The slot that `uniform` selects, taking `first` first and then the rest in order, if it is
    /// the same for all weights within the bounds.
    #[inline(always)]
    pub fn choose(&self, uniform: f64, first: usize) -> Option<usize> {
        let (mut mass, mut error) = self.bounds(first);
        let is_passed = |mass: f64, error: f64| uniform * (self.total - error) < mass - error;
        if is_passed(mass, error) {
            return Some(first);
        }
        let (mut chosen, mut mass_before, mut error_before) = (first, 0.0, 0.0);
        for slot in (0..self.upper.len() * LANES).filter(|&slot| slot != first) {
            if uniform * self.total < mass {
                break;
            }
            let (upper, doubt) = self.bounds(slot);
            if upper > 0.0 {
                (chosen, mass_before, error_before) = (slot, mass, error);
                (mass, error) = (mass + upper, error + doubt);
            }
        }
        let is_reached = mass_before <= uniform * (self.total - (self.error - error_before));
        (self.error <= 0.0 || self.error.is_nan() || (is_reached && is_passed(mass, error)))
            .then_some(chosen)
    }
}
