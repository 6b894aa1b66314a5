//! The Gibbs update of one subject's patch and cluster (Neal, 2000, algorithms 3 and 8).
//!
//! The uniform is drawn first, and bounds on the weights are narrowed only until they decide the
//! draw, so the result is that of the exact weights. A subject that stays changes nothing.

use rand::RngExt;

use super::clustering::{Clustering, Nest};
use crate::math::lanes::Isa;
use crate::nest::Leaving;
use crate::random::{Stream, choose};
use crate::score::{Gains, Score, Tracked, UNKNOWN};
use crate::weights::{Rule, Weights};
use crate::{Control, Result, vectorised};

/// Rough bounds are given a rest while they fail to decide more than one draw in this many.
const ROUGH_PATIENCE: u32 = 3;

/// A patch of at most this size costs less to evaluate than another round of narrowing.
const SMALL: usize = 24;

#[derive(Default)]
pub struct Gibbs {
    is_bounded: bool,
    /// A new cluster's proposed parameters serve this many turns (Favaro and Teh, 2013).
    reuse: usize,
    weights: Weights,
    /// In a nested model, the response's gains.
    by_cluster: Gains,
    failures: u32,
}

/// One subject's turn.
#[derive(Clone, Copy)]
struct Turn {
    subject: usize,
    own: Option<usize>,
    own_cluster: Option<usize>,
    /// The cohesion's weight for its own patch.
    staying: f64,
    /// The slot that stands for a new patch: its own, if it is alone there.
    new: usize,
    uniform: f64,
}

impl Turn {
    fn leaving(self) -> Leaving {
        Leaving { alone_in: self.own_cluster.filter(|_| self.own == Some(self.new)) }
    }
}

impl Gibbs {
    pub fn new(is_bounded: bool, reuse: usize) -> Self {
        Self { is_bounded, reuse, ..Self::default() }
    }

    /// Draws each subject's place in turn, given all the others. It need not have one yet.
    pub fn sweep(
        &mut self,
        state: &mut Clustering,
        response: &mut [Tracked],
        subjects: impl Iterator<Item = usize>,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let is_instantiated = response.iter().any(|tracked| tracked.term.score.is_instantiated());
        self.failures = 0;
        state.refresh(response);
        vectorised!(|isa| {
            let (mut is_proposed, mut turns_left) = (false, 0);
            for subject in subjects {
                control.check()?;
                let (own, open) = (state.clusters().slot_of(subject), state.clusters().open());
                if is_instantiated {
                    if turns_left == 0 {
                        (is_proposed, turns_left) = (false, self.reuse);
                    }
                    turns_left -= 1;
                    // A subject that is a cluster by itself proposes its own parameters.
                    if !is_proposed && own.is_none_or(|own| state.clusters().members(own).len() > 1)
                    {
                        response.iter_mut().for_each(|Tracked { term, bank }| {
                            term.score.draw_from_prior(bank.cell_mut(open), stream)
                        });
                        is_proposed = true;
                    }
                }
                let count = state.clusters().clusters();
                self.reallocate(isa, state, response, subject, stream);
                if is_instantiated && state.clusters().clusters() != count {
                    is_proposed = state.clusters().clusters() < count;
                    if let Some(emptied) = own.filter(|_| is_proposed) {
                        let instantiated = response
                            .iter_mut()
                            .filter(|tracked| tracked.term.score.is_instantiated());
                        instantiated.for_each(|tracked| {
                            tracked.bank.copy_cell(emptied, state.clusters().open())
                        });
                    }
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn reallocate(
        &mut self,
        isa: impl Isa,
        state: &mut Clustering,
        response: &mut [Tracked],
        subject: usize,
        stream: &mut Stream,
    ) {
        let (own, open) = (state.patches.slot_of(subject), state.patches.open());
        let own_cluster = state.clusters().slot_of(subject);
        if own_cluster.is_some_and(|slot| state.clusters().members(slot).len() == state.least_held)
        {
            return;
        }
        let (size, opening) =
            (own.map_or(0, |own| state.patches.members(own).len()), state.joins.at(open));
        let staying = if size == 1 {
            // Staying alone is opening a new patch.
            state.joins.set(open, 0.0);
            state.cohesion.opening(state.patches.clusters() - 1, state.patches.assigned())
        } else {
            state.cohesion.joining(size.saturating_sub(1))
        };
        let new = own.filter(|_| size == 1).unwrap_or(open);
        let turn = Turn { subject, own, own_cluster, staying, new, uniform: stream.random() };
        let mut to = None;
        self.failures = self.failures.saturating_sub(1);
        if self.is_bounded && self.failures < 8 * ROUGH_PATIENCE {
            self.gather::<true>(isa, state, response, turn, Score::rough_gains);
            to = self.decide(isa, state, turn);
            self.failures += ROUGH_PATIENCE * u32::from(to.is_none());
        }
        // Only exact gains can choose a new patch's cluster.
        let to = to.filter(|&to| to != new || state.nest.is_none());
        let to = to.unwrap_or_else(|| self.draw_precisely(state, response, turn));
        if size == 1 {
            state.joins.set(open, opening);
        }
        let cluster = match &state.nest {
            None => to,
            Some(nest) if to != new => nest.nesting.cluster_of[to] as usize,
            Some(nest) => self.draw_cluster(nest, turn, stream),
        };
        if own != Some(to) || own_cluster != Some(cluster) {
            state.relocate(response, subject, to, cluster);
        }
    }

    #[inline(never)]
    fn draw_precisely(
        &mut self,
        state: &mut Clustering,
        response: &mut [Tracked],
        turn: Turn,
    ) -> usize {
        vectorised!(|isa| {
            self.gather::<false>(isa, state, response, turn, Score::gains);
            loop {
                if let Some(slot) = self.decide(isa, state, turn) {
                    return slot;
                }
                self.narrow(state, response, turn);
            }
        })
    }

    /// The cluster of a new patch.
    #[cold]
    fn draw_cluster(&self, nest: &Nest, turn: Turn, stream: &mut Stream) -> usize {
        let mut shares = nest.nesting.shares(turn.leaving());
        let chosen = choose(
            shares.clone().map(|(slot, share)| share.ln() + self.by_cluster.upper(slot)),
            stream,
        );
        shares.nth(chosen).map_or(0, |(slot, _)| slot)
    }

    #[inline(always)]
    fn gather<const ROUGH: bool>(
        &mut self,
        isa: impl Isa,
        state: &Clustering,
        response: &[Tracked],
        turn: Turn,
        rule: impl Rule,
    ) {
        let add = |terms: &[Tracked], gains: &mut Gains| {
            for (term, bank, rows) in terms.iter().map(|tracked| tracked.with(turn.subject)) {
                rule(&*term.score, bank, rows, gains);
            }
        };
        let by_patch = &mut self.weights.gains;
        by_patch.reset(state.joins.blocks(), turn.own);
        add(&state.similarity, by_patch);
        let Some(Nest { clusters, nesting }) = &state.nest else { return add(response, by_patch) };
        let by_cluster = &mut self.by_cluster;
        by_cluster.reset(clusters.blocks(), turn.own_cluster);
        add(response, by_cluster);
        for slot in 0..clusters.span() {
            let (ids, is_own) = (clusters.members(slot), turn.own_cluster == Some(slot));
            if ids.len() + 1 == state.least_held && !is_own {
                by_cluster.settle(slot, -4.0 * UNKNOWN);
            } else if !ROUGH && by_cluster.slack(slot) > 0.0 {
                by_cluster.settle(slot, exact_gain(response, slot, ids, turn.subject, is_own));
            }
        }
        let bounds = match ROUGH {
            true => nesting.ceiling_of_new_patch(by_cluster),
            false => (nesting.gain_of_new_patch(by_cluster, turn.leaving()), 0.0),
        };
        nesting.add_gains(isa, by_cluster, turn.new, bounds, by_patch);
    }

    /// The slot that the uniform selects, if the gathered bounds decide it.
    #[inline(always)]
    fn decide(&mut self, isa: impl Isa, state: &Clustering, turn: Turn) -> Option<usize> {
        let Turn { own, staying, uniform, .. } = turn;
        if let Some(own) = own
            && self.is_bounded
            && self.weights.estimate(isa, &state.joins, own, staying)
            && let Some(slot) = self.weights.choose(uniform, own)
        {
            return Some(slot);
        }
        self.weights.exponentiate(isa, &state.joins, staying);
        if !self.is_bounded && self.weights.error > 0.0 {
            return None;
        }
        self.weights.choose(uniform, own.unwrap_or(0))
    }

    /// Tightens the loosest patch's sums, or evaluates it exactly if that would not help.
    #[cold]
    fn narrow(&mut self, state: &mut Clustering, response: &mut [Tracked], turn: Turn) {
        let slot = self.weights.loosest();
        let tighten = |Tracked { term, bank }: &mut Tracked| {
            term.score.tighten(bank.cell_mut(slot), term.table.members(state.patches.members(slot)))
        };
        if self.is_bounded && state.similarity.iter_mut().any(tighten) {
            return vectorised!(|isa| self.gather::<false>(
                isa,
                state,
                response,
                turn,
                Score::gains
            ));
        }
        let by_patch =
            state.similarity.iter().chain(if state.nest.is_none() { &*response } else { &[] });
        self.weights.settle(
            by_patch.map(|tracked| tracked.with(turn.subject)),
            |slot| state.patches.members(slot).len() <= SMALL,
            |slot| state.patches.members(slot).into(),
            turn.own.map(|own| (own, turn.subject as u32)),
            |slot| {
                state.nest.as_ref().map_or(0.0, |nest| {
                    nest.nesting.gain_of(slot, turn.new, &self.by_cluster, turn.leaving())
                })
            },
        );
    }
}

#[cold]
fn exact_gain(response: &[Tracked], slot: usize, ids: &[u32], subject: usize, is_own: bool) -> f64 {
    let each = response.iter().map(|tracked| tracked.with(subject)).map(|(term, bank, rows)| {
        term.score.exact_gain(
            bank.cell(slot),
            term.table.members(ids),
            rows,
            is_own.then_some(subject as u32),
        )
    });
    each.sum()
}
