//! One subject's weight for each cluster, known within bounds that can be narrowed on demand.

use std::borrow::Cow;

use crate::cohesion::Cohesion;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::partition::Partition;
use crate::score::{Bank, Gains, Score, Term};

/// A cluster of at most this size costs less to evaluate than another round of narrowing.
const SMALL: usize = 24;

/// [`Score::gains`] or [`Score::rough_gains`].
pub trait Rule: Fn(&(dyn Score + 'static), &Bank, &[f64], &mut Gains) {}
impl<F: Fn(&(dyn Score + 'static), &Bank, &[f64], &mut Gains)> Rule for F {}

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
    part: Gains,
    settling: Vec<(usize, f64)>,
}

impl Weights {
    /// Sums the terms' gains for the subject whose rows `rows_in` gives, term by term.
    #[inline(always)]
    pub fn gather<'r>(
        &mut self,
        rule: impl Rule,
        (terms, banks): (&[Term], &[Bank]),
        blocks: usize,
        own: Option<usize>,
        rows_in: impl Fn(usize) -> &'r [f64],
    ) {
        self.gains.reset(blocks, own);
        for (index, (term, bank)) in terms.iter().zip(banks).enumerate() {
            rule(&*term.score, bank, rows_in(index), &mut self.gains);
        }
    }

    /// Makes the loosest gain exact, and those of small clusters that are nearly as loose.
    /// `own` is the subject's slot and id, if it is a member.
    pub fn settle<'r>(
        &mut self,
        (terms, banks): (&[Term], &[Bank]),
        size: impl Fn(usize) -> usize,
        members: impl Fn(usize) -> Cow<'r, [u32]>,
        own: Option<(usize, u32)>,
        rows_in: impl Fn(usize) -> &'r [f64],
    ) {
        let (loosest, mut settling) = (self.loosest(), std::mem::take(&mut self.settling));
        let least = self.bounds(loosest).1 / 16.0;
        let is_due =
            |&slot: &usize| slot == loosest || (self.bounds(slot).1 > least && size(slot) <= SMALL);
        settling.extend((0..self.upper.len() * LANES).filter(is_due).map(|slot| (slot, 0.0)));
        for (index, (term, bank)) in terms.iter().zip(banks).enumerate() {
            self.part.reset(self.upper.len(), own.map(|(slot, _)| slot));
            term.score.gains(bank, rows_in(index), &mut self.part);
            for &mut (slot, ref mut gain) in &mut settling {
                *gain += if self.part.slack(slot) == 0.0 {
                    self.part.upper(slot)
                } else {
                    let (ids, id) =
                        (members(slot), own.filter(|own| own.0 == slot).map(|own| own.1));
                    term.score.exact_gain(
                        bank.cell(slot),
                        term.table.members(&ids),
                        rows_in(index),
                        id,
                    )
                };
            }
        }
        settling.drain(..).for_each(|(slot, gain)| self.gains.settle(slot, gain));
        self.settling = settling;
    }

    /// A quick test that [`Self::choose`] would return the subject's own slot, given with its pull.
    #[inline(always)]
    pub fn is_sure_to_stay(
        &self,
        isa: impl Isa,
        pulls: &Pulls,
        (own, own_pull): (usize, f64),
        uniform: f64,
    ) -> bool {
        let least = self.gains.upper(own) - self.gains.slack(own);
        let mut others = isa.splat(0.0);
        for (gain, &pull) in self.gains.blocks.iter().zip(&pulls.0) {
            let pull = isa.load(gain.signs).max(0.0) * pull;
            others = (isa.load(gain.upper) - least).exp_above().mul_add(pull, others);
        }
        uniform * others.sum() < (1.0 - uniform) * own_pull
    }

    /// Turns gains into weights. The subject's own cluster has the pull `own_pull`.
    #[inline(always)]
    pub fn exponentiate(&mut self, isa: impl Isa, pulls: &Pulls, own_pull: f64) {
        self.upper.resize(pulls.blocks(), [0.0; LANES]);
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
        let errors = (0..self.upper.len() * LANES).map(|slot| (slot, self.bounds(slot).1));
        errors.fold((0, 0.0), |most, next| if next.1 > most.1 { next } else { most }).0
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
