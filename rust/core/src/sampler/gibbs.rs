//! The Gibbs update of one subject's cluster (Neal, 2000, algorithms 3 and 8).
//!
//! The uniform is drawn first, and bounds on the weights are narrowed only until they decide the
//! draw, so the result is that of the exact weights. A subject that stays changes nothing.

use std::ops::Range;

use rand::RngExt;

use super::clustering::Clustering;
use crate::likelihood::Instantiated;
use crate::likelihood::base::Sampler;
use crate::random::Stream;
use crate::weights::Weights;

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

impl Gibbs {
    /// Draws the subject's cluster given all the others. The subject need not have one yet.
    #[inline]
    pub fn reallocate(&mut self, state: &mut Clustering, subject: usize, stream: &mut Stream) {
        let (own, open) = (state.partition.slot_of(subject), state.partition.open());
        let size = own.map_or(0, |own| state.partition.members(own).len());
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
        let to = self.draw(state, subject, own, own_pull, stream.random());
        if size == 1 {
            state.pulls.set(open, opening);
        }
        if own != Some(to) {
            state.relocate(self.terms.clone(), subject, to);
        }
    }

    #[inline(always)]
    fn draw(
        &mut self,
        state: &mut Clustering,
        subject: usize,
        own: Option<usize>,
        own_pull: f64,
        uniform: f64,
    ) -> usize {
        self.gather(state, subject, own);
        loop {
            self.weights.exponentiate(&state.pulls, own_pull);
            if (self.is_bounded || self.weights.error <= 0.0 || self.weights.error.is_nan())
                && let Some(slot) = self.weights.choose(uniform, own.unwrap_or(0))
            {
                return slot;
            }
            self.narrow(state, subject, own);
        }
    }

    #[inline(always)]
    fn gather(&mut self, state: &Clustering, subject: usize, own: Option<usize>) {
        let (terms, banks) = (&state.terms[self.terms.clone()], &state.banks[self.terms.clone()]);
        self.weights.gather(terms, banks, state.pulls.blocks(), own, |term| {
            terms[term].table.subject(subject)
        });
    }

    /// Re-anchors the loosest cluster, or evaluates it exactly if that would not help.
    #[cold]
    fn narrow(&mut self, state: &mut Clustering, subject: usize, own: Option<usize>) {
        let slot = self.weights.loosest();
        let is_stale =
            |&index: &usize| state.terms[index].score.is_stale(state.banks[index].cell(slot));
        if let Some(stale) = self.terms.clone().find(is_stale).filter(|_| self.is_bounded) {
            state.rebuild_slot(stale..stale + 1, slot);
            return self.gather(state, subject, own);
        }
        let (terms, banks) = (&state.terms[self.terms.clone()], &state.banks[self.terms.clone()]);
        let id = (own == Some(slot)).then_some(subject as u32);
        self.weights.settle(terms, banks, (slot, state.partition.members(slot)), id, |term| {
            terms[term].table.subject(subject)
        });
    }
}
