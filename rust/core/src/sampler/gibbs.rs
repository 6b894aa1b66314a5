//! The Gibbs update of one subject's cluster (Neal, 2000, algorithms 3 and 8).
//!
//! The uniform is drawn first, and bounds on the weights are narrowed only until they decide the
//! draw, so the result is that of the exact weights. A subject that stays changes nothing.

use std::ops::Range;

use rand::RngExt;

use super::clustering::Clustering;
use crate::likelihood::Instantiated;
use crate::likelihood::base::Sampler;
use crate::math::lanes::Isa;
use crate::random::Stream;
use crate::score::Score;
use crate::weights::{Rule, Weights};
use crate::{Control, Result, vectorised};

/// Rough bounds are given a rest while they fail to decide more than one draw in this many.
const ROUGH_PATIENCE: u32 = 3;

/// A cluster of at most this size costs less to evaluate than another round of narrowing.
const SMALL: usize = 24;

/// Parameters from the prior for the open slot, where the first term holds parameters.
pub struct Offers {
    pub score: Instantiated,
    pub prior: Sampler,
    pub parameters: Vec<f64>,
}

pub struct Gibbs {
    pub terms: Range<usize>,
    pub is_bounded: bool,
    pub offers: Option<Offers>,
    pub weights: Weights,
}

/// One subject's turn.
#[derive(Clone, Copy)]
struct Turn {
    subject: usize,
    own: Option<usize>,
    own_pull: f64,
    uniform: f64,
}

impl Gibbs {
    /// Draws each subject's cluster in turn, given all the others. It need not have one yet.
    pub fn sweep(
        &mut self,
        state: &mut Clustering,
        subjects: impl Iterator<Item = usize>,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let mut failures = 0;
        vectorised!(|isa| {
            for subject in subjects {
                control.check()?;
                self.reallocate(isa, state, subject, &mut failures, stream);
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn reallocate(
        &mut self,
        isa: impl Isa,
        state: &mut Clustering,
        subject: usize,
        failures: &mut u32,
        stream: &mut Stream,
    ) {
        let (own, open) = (state.partition.slot_of(subject), state.partition.open());
        let size = own.map_or(0, |own| state.partition.members(own).len());
        if size == state.least_held {
            return;
        }
        let opening = state.pulls.at(open);
        let own_pull = if size == 1 {
            // Staying alone is opening a new cluster, with the parameters that it has.
            state.pulls.set(open, 0.0);
            state.cohesion.opening(state.partition.clusters() - 1, state.partition.assigned())
        } else {
            if let Some(Offers { score, prior, parameters }) = &mut self.offers {
                prior.draw(parameters, stream);
                score.set(state.banks[0].cell_mut(open), parameters);
            }
            state.cohesion.pull(size.saturating_sub(1))
        };
        let turn = Turn { subject, own, own_pull, uniform: stream.random() };
        let mut to = None;
        *failures = failures.saturating_sub(1);
        if self.is_bounded && *failures < 8 * ROUGH_PATIENCE {
            self.gather(state, turn, Score::rough_gains);
            to = self.decide(isa, state, turn);
            *failures += ROUGH_PATIENCE * u32::from(to.is_none());
        }
        let to = to.unwrap_or_else(|| self.draw_precisely(state, turn));
        if size == 1 {
            state.pulls.set(open, opening);
        }
        if own != Some(to) {
            state.relocate(self.terms.clone(), subject, to);
        }
    }

    #[inline(never)]
    fn draw_precisely(&mut self, state: &mut Clustering, turn: Turn) -> usize {
        self.gather(state, turn, Score::gains);
        vectorised!(|isa| loop {
            if let Some(slot) = self.decide(isa, state, turn) {
                return slot;
            }
            self.narrow(state, turn);
        })
    }

    #[inline(always)]
    fn gather(&mut self, state: &Clustering, turn: Turn, gains: impl Rule) {
        let (terms, banks) = (&state.terms[self.terms.clone()], &state.banks[self.terms.clone()]);
        let rows_in = |term: usize| terms[term].table.subject(turn.subject);
        self.weights.gather(gains, (terms, banks), state.pulls.blocks(), turn.own, rows_in);
    }

    /// The slot that the uniform selects, if the gathered bounds decide it.
    #[inline(always)]
    fn decide(&mut self, isa: impl Isa, state: &Clustering, turn: Turn) -> Option<usize> {
        let Turn { own, own_pull, uniform, .. } = turn;
        if let Some(own) = own
            && self.is_bounded
            && self.weights.estimate(isa, &state.pulls, own, own_pull)
            && let Some(slot) = self.weights.choose(uniform, own)
        {
            return Some(slot);
        }
        self.weights.exponentiate(isa, &state.pulls, own_pull);
        if !self.is_bounded && self.weights.error > 0.0 {
            return None;
        }
        self.weights.choose(uniform, own.unwrap_or(0))
    }

    /// Tightens the loosest cluster's sums, or evaluates it exactly if that would not help.
    #[cold]
    fn narrow(&mut self, state: &mut Clustering, turn: Turn) {
        let slot = self.weights.loosest();
        let mut tighten = |index: usize| {
            let (term, ids) = (&state.terms[index], state.partition.members(slot));
            term.score.tighten(state.banks[index].cell_mut(slot), term.table.members(ids))
        };
        if self.is_bounded && self.terms.clone().any(&mut tighten) {
            return self.gather(state, turn, Score::gains);
        }
        let (terms, banks) = (&state.terms[self.terms.clone()], &state.banks[self.terms.clone()]);
        self.weights.settle(
            (terms, banks),
            |slot| state.partition.members(slot).len() <= SMALL,
            |slot| state.partition.members(slot).into(),
            turn.own.map(|own| (own, turn.subject as u32)),
            |term| terms[term].table.subject(turn.subject),
        );
    }
}
