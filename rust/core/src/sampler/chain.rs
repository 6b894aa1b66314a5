//! One chain: its state and one iteration.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::clustering::Clustering;
use super::gibbs::Gibbs;
use super::split_merge::SplitMerge;
use super::{Moves, regroup, unlabelled};
use crate::math::lanes::LANES;
use crate::model::Model;
use crate::random::Stream;
use crate::response::{Phase, State};
use crate::score::Tracked;
use crate::weights::Weights;
use crate::{Control, Result, vectorised};

/// From this many subjects, reading a cluster's members in order repays keeping its list sorted.
const BEYOND_CACHE: usize = 200_000;

/// Moving patches given the parameters costs about a sweep, so it waits this many iterations.
const REGROUP_EVERY: u64 = 4;

/// The share of a sweep's visits that split-merge moves may add. It falls with the number of
/// subjects, since fewer of the moves are accepted, and the start has made most that are needed.
fn split_merge_effort(subjects: usize) -> f64 {
    0.04 + 0.16 * (250.0 / subjects as f64).min(1.0)
}

pub struct Chain<'m> {
    pub(super) model: &'m Model,
    pub(super) moves: Moves,
    pub(super) state: Clustering,
    pub(super) response: Box<dyn State + 'm>,
    pub(super) stream: Stream,
    pub(super) iteration: u64,
    gibbs: Gibbs,
    split_merge: SplitMerge,
}

impl<'m> Chain<'m> {
    /// A chain in which no subject has a cluster yet.
    pub fn new(model: &'m Model, moves: Moves, stream: Stream) -> Self {
        Self {
            model,
            moves,
            state: Clustering::new(model),
            response: model.response.state(moves),
            stream,
            iteration: 0,
            gibbs: Gibbs::new(
                moves.bounded,
                moves.reuse.unwrap_or(1 + model.subjects() / 16).clamp(1, 16),
            ),
            split_merge: SplitMerge::default(),
        }
    }

    /// One iteration over every subject. `is_early` holds only at the start of the burn-in.
    pub fn advance(&mut self, is_early: bool, control: &Control) -> Result<()> {
        let mut effort = if self.moves.gibbs {
            self.moves.effort.unwrap_or(split_merge_effort(self.model.subjects()))
        } else {
            4.0
        };
        if is_early && self.moves.gibbs {
            // Many patches need more splits, and make the sweep dearer beside them. A rule that
            // follows the state does not keep the posterior, so it must end early.
            effort = (effort * (self.state.patches.clusters() as f64 / 5.0).max(1.0)).min(1.0);
        }
        let (subjects, parts) = (self.model.subjects(), self.moves.sweep_parts.get());
        let (round, part) = (self.iteration / parts, self.iteration % parts);
        if part == 0 {
            if subjects >= BEYOND_CACHE && round % 2 == 1 {
                self.state.patches.sort_members();
                self.state.nest.iter_mut().for_each(|nest| nest.clusters.sort_members());
            }
            if self.model.can_sum_labels_out() {
                let Self { state, response, stream, moves, .. } = self;
                let plan = (moves.unlabelled, moves.least_weight);
                unlabelled::update(state, &mut **response, plan, stream, control)?;
            }
        }
        let [first, end] = [part, part + 1].map(|part| (subjects as u64 * part / parts) as usize);
        self.iterate(first..end, (part == 0).then_some(effort), control)?;
        self.iteration += 1;
        Ok(())
    }

    /// One pass over some subjects that have a cluster and, given an effort for splits and merges,
    /// the moves of many at once. Returns what [`SplitMerge::update`] does.
    pub(super) fn iterate(
        &mut self,
        subjects: impl Iterator<Item = usize>,
        effort: Option<f64>,
        control: &Control,
    ) -> Result<usize> {
        self.state.cohesion.update(&self.state.patches, &mut self.stream);
        if self.moves.gibbs {
            let barrier =
                self.response.before_sweep(self.state.clusters(), self.iteration, &mut self.stream);
            self.state.least_held = barrier.unwrap_or(usize::MAX);
            self.sweep(subjects, control)?;
            self.state.least_held = usize::MAX;
        }
        let Self { state, response, stream, moves, .. } = self;
        let terms = response.terms(Phase::Sweep);
        let is_instantiated =
            !terms.is_empty() && terms.iter().all(|tracked| tracked.term.score.is_instantiated());
        let is_due = effort.is_some() && self.iteration.is_multiple_of(REGROUP_EVERY);
        if is_instantiated && moves.patch_gibbs && is_due {
            regroup::given_parameters(state, terms, stream, control)?;
        }
        response.after_sweep(state.clusters(), stream);
        let (terms, mut split_off) = (response.terms(Phase::Collapsed), 0);
        if let Some(effort) = effort {
            if moves.split_merge {
                split_off = self.split_merge.update(state, terms, effort, stream, control)?;
            }
            if moves.reallocation > 0.0 {
                self.split_merge.reallocate(state, terms, moves.reallocation, stream, control)?;
            }
            let switches = [moves.patch_gibbs, moves.cluster_split_merge];
            regroup::collapsed(state, terms, switches, stream, control)?;
        }
        response.update(state.clusters(), self.iteration, stream, control).map(|()| split_off)
    }

    pub(super) fn sweep(
        &mut self,
        subjects: impl Iterator<Item = usize>,
        control: &Control,
    ) -> Result<()> {
        let terms = self.response.terms(Phase::Sweep);
        self.gibbs.sweep(&mut self.state, terms, subjects, &mut self.stream, control)
    }

    pub fn ln_likelihood(&mut self) -> f64 {
        let (clusters, mut stream) = (self.state.clusters(), self.stream.clone());
        let mut total = self.response.ln_likelihood(clusters);
        if self.model.traces_given_parameters {
            // Its own stream, so that the draws do not depend on which of them are kept.
            stream.long_jump();
            for Tracked { term, bank } in &*self.response.terms(Phase::Sweep) {
                for (slot, ids) in clusters.occupied() {
                    total += term.score.ln_occam_factor(
                        bank.cell(slot),
                        term.table.members(ids),
                        &mut stream,
                    );
                }
            }
        }
        total
    }

    /// What this draw would predict at each watched subject's covariates, on the response's own
    /// scale. The weights are upper bounds, which is near enough to diagnose the chains.
    pub fn predictions(&mut self) -> Vec<f64> {
        let (state, mut weights, mut stream) =
            (&self.state, Weights::default(), self.stream.clone());
        stream.jump();
        stream.long_jump();
        let mut predict = |subject: usize| {
            weights.gains.reset(state.joins.blocks(), None);
            for (term, bank, rows) in state.similarity.iter().map(|tracked| tracked.with(subject)) {
                term.score.gains(bank, rows, &mut weights.gains);
            }
            vectorised!(|isa| weights.exponentiate(isa, &state.joins, 0.0));
            let mut by_cluster = vec![0.0; state.clusters().span()];
            for (patch, _) in state.patches.occupied() {
                let cluster = state
                    .nest
                    .as_ref()
                    .map_or(patch, |nest| nest.nesting.cluster_of[patch] as usize);
                by_cluster[cluster] += weights.upper[patch / LANES][patch % LANES];
            }
            let (total, mut sum) = (by_cluster.iter().sum::<f64>(), 0.0);
            for (slot, weight) in
                by_cluster.iter().enumerate().filter(|(_, weight)| **weight > 1e-6 * total)
            {
                let terms =
                    self.response.terms(Phase::Sweep).iter().map(|tracked| tracked.with(subject));
                let error: f64 = terms
                    .map(|(term, bank, rows)| term.score.standard_error(bank.cell(slot), rows))
                    .sum();
                sum += weight
                    * (self.response.location(slot, subject)
                        + error * stream.sample::<f64, _>(StandardNormal));
            }
            Some(sum / total).filter(|value| value.is_finite()).unwrap_or(0.0)
        };
        self.model.watched.iter().map(|&subject| predict(subject as usize)).collect()
    }
}
