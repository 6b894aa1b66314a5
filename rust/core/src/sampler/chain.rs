//! One chain: its state, one iteration, and the checkpoint from which it can be rebuilt.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Moves;
use super::clustering::Clustering;
use super::gibbs::Gibbs;
use super::split_merge::SplitMerge;
use crate::cohesion::Cohesion;
use crate::error::require;
use crate::likelihood::{Conjugate, Held};
use crate::model::{Globals, Model};
use crate::random::Stream;
use crate::score::Term;
use crate::weights::Weights;
use crate::{Control, Result};

/// From this many subjects, reading a cluster's members in order repays keeping its list sorted.
const BEYOND_CACHE: usize = 200_000;

/// The share of a sweep's visits that split-merge moves may add. It falls with the number of
/// subjects, since fewer of the moves are accepted, and the start has made most that are needed.
fn split_merge_effort(subjects: usize) -> f64 {
    0.04 + 0.16 * (250.0 / subjects as f64).min(1.0)
}

/// The least size at which a cluster's parameters may be held, if that would pay in this model.
/// A smaller cluster would cling to its members, since each has much leverage on the parameters.
fn held_from(model: &Model, moves: Moves) -> Option<usize> {
    let rows = &model.likelihood.data.rows;
    let least = 12 + 3 * rows.width();
    let is_possible = !model.likelihood.has_latent_values() && rows.is_ungrouped();
    let chosen = moves.held_from.or((model.subjects() >= 12 * least).then_some(least));
    chosen.filter(|_| is_possible).map(|least| least.clamp(2, u32::MAX as usize))
}

/// All that decides a chain's future. It holds no running sums, which are rebuilt from it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Checkpoint {
    pub iteration: u64,
    pub stream: Stream,
    pub globals: Globals,
    /// Each cluster's parameters in the order of the labels, where the chain holds any.
    pub parameters: Vec<f64>,
    #[serde(skip)]
    pub labels: Vec<u32>,
}

/// Its terms are the instantiated likelihood if there are latent values, the similarity terms,
/// and last the conjugate likelihood of the completed data.
pub struct Chain<'m, 'a> {
    pub(super) model: &'m Model<'a>,
    pub(super) moves: Moves,
    pub(super) state: Clustering<'a>,
    pub(super) globals: Globals,
    pub(super) conjugate: Arc<Conjugate>,
    /// Stands in for `conjugate` as the last term, with the least size that it may hold.
    pub(super) held: Option<(Arc<Held>, usize)>,
    pub(super) gibbs: Gibbs,
    pub(super) stream: Stream,
    pub(super) iteration: u64,
    split_merge: SplitMerge,
}

impl<'m, 'a> Chain<'m, 'a> {
    /// A chain in which no subject has a cluster yet.
    pub fn new(model: &'m Model<'a>, moves: Moves, stream: Stream) -> Self {
        let likelihood = &model.likelihood;
        let conjugate = Arc::new(likelihood.conjugate.under(likelihood.conjugate.base().clone()));
        let (rows, latent) = (&likelihood.data.rows, usize::from(likelihood.has_latent_values()));
        let mut terms = Vec::new();
        let mut complete = rows.clone();
        if latent == 1 {
            let score = likelihood.instantiated();
            terms.push(Term { score: Arc::new(score), table: rows.zeros(likelihood.row_width()) });
            complete = rows.zeros(score.size());
            (0..rows.rows()).for_each(|row| {
                complete.row_mut(row)[..rows.width()].copy_from_slice(rows.row(row))
            });
        }
        terms.extend(model.similarity.iter().cloned());
        let held = held_from(model, moves).map(|least| (likelihood.held(conjugate.clone()), least));
        let score = held.as_ref().map_or(conjugate.clone() as _, |(held, _)| held.clone() as _);
        terms.push(Term { score, table: complete });
        let state = Clustering::new(model.subjects(), Cohesion::new(&model.process), terms);
        let gibbs = Gibbs {
            terms: 0..state.terms.len() - latent,
            is_bounded: moves.bounded,
            offers: None,
            weights: Weights::default(),
        };
        let split_merge = SplitMerge::new(&state, latent..state.terms.len());
        let globals = model.starting_globals();
        Self {
            model,
            moves,
            state,
            globals,
            conjugate,
            held,
            gibbs,
            stream,
            iteration: 0,
            split_merge,
        }
    }

    /// One iteration over every subject. `is_early` holds for the first half of the burn-in.
    pub fn advance(&mut self, is_early: bool, control: &Control) -> Result<()> {
        let mut effort =
            if self.moves.gibbs { split_merge_effort(self.model.subjects()) } else { 4.0 };
        if is_early && self.moves.gibbs {
            // Many clusters need more splits, and make the sweep dearer beside them. A rule that
            // follows the state does not keep the posterior, so it must end early.
            effort = (effort * (self.state.partition.clusters() as f64 / 5.0).max(1.0)).min(1.0);
        }
        if self.model.subjects() >= BEYOND_CACHE && self.iteration % 2 == 1 {
            self.state.partition.sort_members();
        }
        for _ in 0..self.model.likelihood.passes() {
            self.iterate(|index| index, effort, control)?;
        }
        self.iteration += 1;
        Ok(())
    }

    /// One pass over the subjects that have a cluster, which `subject_at` lists.
    /// Returns what [`SplitMerge::update`] does.
    pub(super) fn iterate(
        &mut self,
        subject_at: impl Fn(usize) -> usize,
        effort: f64,
        control: &Control,
    ) -> Result<usize> {
        self.state.cohesion.update(&self.state.partition, &mut self.stream);
        self.state.refresh();
        if self.moves.gibbs {
            self.hold_large_clusters();
            self.sweep((0..self.state.partition.assigned()).map(subject_at), control)?;
            self.release_large_clusters();
        }
        self.draw_latent_values();
        let mut split_off = 0;
        if self.moves.split_merge {
            split_off =
                self.split_merge.update(&mut self.state, effort, &mut self.stream, control)?;
        }
        self.draw_parameters(control).map(|()| split_off)
    }

    pub(super) fn sweep(
        &mut self,
        subjects: impl Iterator<Item = usize>,
        control: &Control,
    ) -> Result<()> {
        self.gibbs.sweep(&mut self.state, subjects, &mut self.stream, control)
    }

    /// The least size is random, so that a cluster that one sweep stops at it can pass in another.
    fn hold_large_clusters(&mut self) {
        let Some((held, least)) = &self.held else { return };
        self.state.least_held = self.stream.random_range(*least..=2 * least);
        self.state.for_large_clusters(|cell| held.hold(cell, &mut self.stream));
        self.state.refresh();
    }

    fn release_large_clusters(&mut self) {
        let Some((held, _)) = &self.held else { return };
        self.state.for_large_clusters(|cell| held.release(cell));
        self.state.least_held = usize::MAX;
        self.state.refresh();
    }

    /// The log likelihood: given the cluster parameters if the chain holds them, else marginal.
    pub fn ln_likelihood(&self) -> f64 {
        let index =
            if self.model.likelihood.has_latent_values() { 0 } else { self.state.terms.len() - 1 };
        let (term, bank) = (&self.state.terms[index], &self.state.banks[index]);
        self.state.partition.occupied().map(|(slot, ids)| term.ln_score(bank, slot, ids)).sum()
    }

    pub fn current_globals(&mut self) -> &mut Globals {
        self.globals.cohesion.copy_from_slice(&self.state.cohesion.values());
        &mut self.globals
    }

    /// The parameters of the clusters in these slots, if the chain holds any.
    pub fn parameters(&self, slots: &[usize]) -> impl Iterator<Item = f64> {
        let held = self.gibbs.offers.iter();
        held.flat_map(move |offers| {
            slots.iter().flat_map(|&slot| offers.score.parameters(self.state.banks[0].cell(slot)))
        })
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        let order = self.state.partition.slots_by_appearance();
        let mut labels = vec![0; self.model.subjects()];
        self.state.partition.write_labels(&order, &mut labels);
        let (globals, parameters) =
            (self.current_globals().clone(), self.parameters(&order).collect());
        Checkpoint {
            iteration: self.iteration,
            stream: self.stream.clone(),
            globals,
            parameters,
            labels,
        }
    }

    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { iteration, stream, globals, parameters, labels } = checkpoint;
        let subjects = self.model.subjects();
        let is_matched =
            labels.len() == subjects && labels.iter().all(|&label| (label as usize) < subjects);
        require(
            is_matched && globals.clone().width() == self.globals.width(),
            "the chain's state does not match its model",
        )?;
        (self.iteration, self.stream, self.globals) = (*iteration, stream.clone(), globals.clone());
        self.state.cohesion.set(&globals.cohesion);
        self.state.partition.relabel(labels);
        self.follow_globals();
        let score = self.model.likelihood.instantiated();
        for (slot, parameters) in parameters.chunks_exact(score.size()).enumerate() {
            score.set(self.state.banks[0].cell_mut(slot), parameters);
        }
        Ok(())
    }
}
