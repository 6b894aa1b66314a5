//! A regression's part of one chain: what it holds, and the terms that it gives the moves.

use std::slice;
use std::sync::Arc;

use rand::RngExt;

use super::components::{self, Regressions};
use super::effects::Loaded;
use super::instantiated::{self, EFFECT, Instantiated, OBSERVED, OFFSET, TAIL};
use super::stopping::OUTCOMES;
use super::{Regression, Rows};
use crate::math::matrix::{Matrix, dot};
use crate::partition::Partition;
use crate::random::Stream;
use crate::response::collapsed::{Conjugate, Held};
use crate::response::families::Family;
use crate::response::{Components, Phase, Response, State};
use crate::sampler::Moves;
use crate::score::{Term, Tracked};
use crate::table::Table;
use crate::unknowns::Unknowns;
use crate::{Control, Result};

pub struct RegressionState<'m, F> {
    pub(super) model: &'m Regression<F>,
    /// The training rows, with the missing predictors as they are now imputed.
    pub(super) rows: Rows,
    pub(super) conjugate: Arc<Conjugate>,
    /// The conjugate likelihood of the completed rows, net of their offsets, and whitened.
    /// Where subjects may stop, the score of their outcomes follows it.
    pub(super) collapsed: Vec<Tracked>,
    /// Those rows before they were whitened, where subjects have effects.
    pub(super) unwhitened: Option<Table>,
    pub(super) ln_whitening: f64,
    /// The cluster parameters, if the chain keeps them.
    pub(super) given: Option<Tracked>,
    /// Stands in for `conjugate`, with the least size of a cluster whose parameters it may hold.
    pub(super) held: Option<(Arc<Held>, usize)>,
    is_holding_from: Option<usize>,
    /// Only where clusters can be moved with the labels summed out.
    gram: Option<Matrix>,
    pub(super) is_sweep_collapsed: bool,
    pub(super) shrinkage: Vec<f64>,
    pub(super) shared: Vec<f64>,
    pub(super) occasion_variance: Option<f64>,
    pub(super) own: Vec<f64>,
    pub(super) effect_root: Vec<f64>,
    pub(super) effects: Vec<f64>,
    pub(super) imputed: Vec<f64>,
}

/// The least size at which a cluster's parameters may be held, if that would pay in this model.
/// A smaller cluster would cling to its members, since each has much leverage on the parameters.
fn held_from<F: Family>(model: &Regression<F>, moves: Moves) -> Option<usize> {
    let rows = &model.rows.design;
    let least = 12 + 3 * rows.width();
    let is_possible = !model.has_latent_values() && rows.is_ungrouped();
    let chosen = moves.held_from.or((rows.subjects() >= 12 * least).then_some(least));
    chosen.filter(|_| is_possible).map(|least| least.clamp(2, u32::MAX as usize))
}

impl<'m, F: Family> RegressionState<'m, F> {
    pub fn new(model: &'m Regression<F>, moves: Moves) -> Self {
        let (design, base) = (&model.rows.design, model.conjugate.base());
        let conjugate = Arc::new(model.conjugate.under(base.clone()));
        let held = held_from(model, moves)
            .map(|least| (Arc::new(Held::new(conjugate.clone(), base.mean.clone())), least));
        let score = held.as_ref().map_or(conjugate.clone() as _, |(held, _)| held.clone() as _);
        let table =
            if model.keeps_parameters() { design.zeros(model.size()) } else { design.clone() };
        let given = || Term {
            score: model.instantiated(&conjugate),
            table: design.zeros(design.width() - 1 + TAIL),
        };
        let (shared, effects) = (model.shared.as_ref(), model.effects.as_ref());
        let first_candidates = model.missing.iter().flat_map(|missing| {
            (0..missing.count()).map(|line| missing.candidate(line, missing.candidates() / 2))
        });
        Self {
            model,
            rows: model.rows.clone(),
            unwhitened: effects.map(|_| table.clone()),
            ln_whitening: 0.0,
            collapsed: std::iter::once(Tracked::new(Term { score, table }))
                .chain(model.stopping.map(|prior| prior.tracked(design)))
                .collect(),
            given: model.keeps_parameters().then(given).map(Tracked::new),
            held,
            is_holding_from: None,
            gram: (moves.unlabelled > 0 && model.has_components())
                .then(|| components::gram(design)),
            is_sweep_collapsed: !model.has_latent_values(),
            shrinkage: model
                .hierarchy
                .map_or(Vec::new(), |prior| prior.starting_scales(base.mean.len())),
            shared: shared.map_or(Vec::new(), |prior| prior.starting_coefficients()),
            occasion_variance: shared.and_then(|prior| prior.starting_variance()),
            own: model.family.starting_own(),
            effect_root: effects.map_or(Vec::new(), |effects| effects.starting_root()),
            effects: vec![0.0; effects.map_or(0, |effects| effects.size() * design.subjects())],
            imputed: first_candidates.collect(),
            conjugate,
        }
    }

    /// The likelihood given the parameters, if there are latent values for it to integrate out.
    pub(super) fn latent_term(&self) -> Option<&Tracked> {
        self.given.as_ref().filter(|_| self.model.has_latent_values())
    }

    /// Changes the prior, and leaves the collapsed cells to be refitted.
    pub(super) fn set_prior(&mut self, conjugate: Conjugate) {
        self.conjugate = Arc::new(conjugate);
        self.collapsed[0].term.score = self.conjugate.clone();
        if let Some((held, _)) = &mut self.held {
            *held = Arc::new(Held::new(
                self.conjugate.clone(),
                self.model.conjugate.base().mean.clone(),
            ));
            self.collapsed[0].term.score = held.clone();
        }
        if let Some(given) = &mut self.given {
            given.term.score = self.model.instantiated(&self.conjugate);
        }
    }

    /// Writes the rows of the instantiated likelihood, from all the unknowns that enter them.
    pub(super) fn write_given_rows(&mut self) {
        let Some(given) = &mut self.given else { return };
        let (model, mut editor) = (self.model, given.term.table.edit());
        let loaded =
            model.effects.as_ref().map(|effects| Loaded { effects, root: &self.effect_root });
        for subject in 0..self.rows.design.subjects() {
            for row in self.rows.design.rows_of(subject) {
                let (x, tail) = editor.row(row).split_at_mut(self.rows.design.width() - 1);
                x.copy_from_slice(self.rows.x(row));
                [tail[OBSERVED], tail[OBSERVED + 1]] =
                    model.family.observe(model.recorded(row), &self.own);
                tail[OFFSET] = model.offset(&self.rows, row, &self.shared);
                if let Some(loaded) = loaded {
                    let size = loaded.effects.size();
                    tail[EFFECT] =
                        dot(&loaded.loadings(row), &self.effects[subject * size..][..size]);
                }
            }
        }
    }

    /// Recomputes all that the sweep reads.
    fn follow_unknowns(&mut self, clusters: &Partition) {
        self.write_imputed();
        self.write_given_rows();
        match &mut self.given {
            Some(given) => given.grow(clusters),
            None => self.collapsed[0].term.table = self.model.net_rows(&self.shared),
        }
        if !self.model.has_latent_values() {
            self.complete_exact_rows(clusters);
        }
    }
}

impl<F: Family> Regression<F> {
    pub(super) fn instantiated(&self, conjugate: &Conjugate) -> Arc<Instantiated<F>> {
        Arc::new(Instantiated {
            family: self.family.clone(),
            prior: conjugate.prior().sampler(),
            stopping: self.stopping,
        })
    }
}

impl<F: Family> State for RegressionState<'_, F> {
    fn terms(&mut self, phase: Phase) -> &mut [Tracked] {
        let is_given = phase == Phase::Sweep && !self.is_sweep_collapsed;
        self.given.as_mut().filter(|_| is_given).map_or(&mut self.collapsed[..], slice::from_mut)
    }

    fn start(
        &mut self,
        clusters: &Partition,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        self.follow_unknowns(clusters);
        let Some(given) = &mut self.given else { return Ok(()) };
        let base = self.conjugate.base();
        let noise = base.shape.map_or(1.0, |shape| (base.scale / shape).sqrt());
        let typical: Vec<f64> = base.mean.iter().copied().chain([noise]).collect();
        for (slot, _) in clusters.occupied() {
            instantiated::set::<F>(given.bank.cell_mut(slot), &typical);
            instantiated::set_chances(given.bank.cell_mut(slot), &[0.9, 0.1, 0.0]);
        }
        self.draw_latent_values(clusters, stream);
        self.update(clusters, 0, stream, control)
    }

    fn before_sweep(
        &mut self,
        clusters: &Partition,
        iteration: u64,
        stream: &mut Stream,
    ) -> Option<usize> {
        // One kind of sweep holds the subjects' effects and the other their latent values.
        if !self.is_sweep_collapsed && self.model.effects.is_some() && iteration % 2 == 1 {
            self.draw_latent_values(clusters, stream);
            self.is_sweep_collapsed = true;
        }
        // The least size is random, so that a cluster that one sweep stops at it can pass in another.
        let (held, least) = self.held.as_ref()?;
        let least = stream.random_range(*least..=2 * least);
        for (slot, _) in clusters.occupied().filter(|(_, ids)| ids.len() >= least) {
            held.hold(self.collapsed[0].bank.cell_mut(slot), stream);
        }
        self.is_holding_from = Some(least);
        self.is_holding_from
    }

    fn after_sweep(&mut self, clusters: &Partition, stream: &mut Stream) {
        if let (Some((held, _)), Some(least)) = (&self.held, self.is_holding_from.take()) {
            for (slot, _) in clusters.occupied().filter(|(_, ids)| ids.len() >= least) {
                held.release(self.collapsed[0].bank.cell_mut(slot));
            }
        }
        self.given.iter_mut().for_each(|given| given.grow(clusters));
        if !self.is_sweep_collapsed {
            self.draw_latent_values(clusters, stream);
        }
    }

    fn update(
        &mut self,
        clusters: &Partition,
        iteration: u64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        self.is_sweep_collapsed = !self.model.has_latent_values();
        self.draw_unknowns(clusters, iteration, stream, control)
    }

    fn components(&self) -> Option<Box<dyn Components + '_>> {
        Some(Box::new(Regressions::new(self, self.gram.as_ref()?)))
    }

    fn adopt(&mut self, clusters: &Partition, parameters: &[Vec<f64>]) {
        if let Some(given) = &mut self.given {
            given.grow(clusters);
            for (slot, parameters) in parameters.iter().enumerate() {
                instantiated::set::<F>(given.bank.cell_mut(slot), parameters);
            }
        }
        if !self.model.has_latent_values() {
            self.collapsed[0].rebuild(clusters);
        }
    }

    /// Given the cluster parameters where there are latent values, and otherwise marginal.
    fn ln_likelihood(&self, clusters: &Partition) -> f64 {
        let marginal = (&self.collapsed[0], self.ln_whitening);
        let (tracked, constant) = self.latent_term().map_or(marginal, |given| (given, 0.0));
        constant
            + clusters.occupied().map(|(slot, _)| tracked.ln_score(clusters, slot)).sum::<f64>()
    }

    fn location(&self, slot: usize, subject: usize) -> f64 {
        let rows = &self.model.rows;
        let Some(row) = rows.design.rows_of(subject).next() else { return 0.0 };
        let regression = match &self.given {
            Some(given) => {
                let cell = given.bank.cell(slot);
                instantiated::regression(cell, rows.x(row))
                    + std::f64::consts::FRAC_2_PI.sqrt() * instantiated::noise(cell).skew
            }
            None => Conjugate::location(self.collapsed[0].bank.cell(slot), rows.x(row)),
        };
        regression + self.model.offset(rows, row, &self.shared)
    }

    fn save(&self, order: &[usize], is_checkpoint: bool, unknowns: &mut Unknowns) {
        let mut push = |name, values: &[f64]| {
            if !values.is_empty() {
                unknowns.push(name, values.iter().copied());
            }
        };
        if self.model.hierarchy.is_some() {
            let base = self.conjugate.base();
            push("base_mean", base.mean.as_slice());
            push("base_precision", base.precision.diagonal().as_slice());
            push("base_scale", &[base.scale]);
        }
        push("shared", &self.shared);
        push("occasion_variance", self.occasion_variance.as_slice());
        push(F::OWN, &self.own);
        push("effect_root", &self.effect_root);
        if is_checkpoint {
            push("shrinkage", &self.shrinkage);
            push("effects", &self.effects);
            push("imputed", &self.imputed);
        }
        if let Some(given) = &self.given {
            let of =
                |&slot: &usize| instantiated::parameters(given.bank.cell(slot), self.model.size());
            unknowns.push("parameters", order.iter().flat_map(of));
            if self.model.stopping.is_some() {
                let of = |&slot: &usize| instantiated::chances(given.bank.cell(slot));
                unknowns.push("stopping", order.iter().flat_map(of));
            }
        }
    }

    fn restore(&mut self, unknowns: &Unknowns, clusters: &Partition) {
        let get = |name| unknowns.get(name).to_vec();
        (self.shrinkage, self.shared, self.own) = (get("shrinkage"), get("shared"), get(F::OWN));
        (self.effect_root, self.effects, self.imputed) =
            (get("effect_root"), get("effects"), get("imputed"));
        self.occasion_variance = get("occasion_variance").pop();
        self.set_prior(self.model.conjugate_under(unknowns));
        self.follow_unknowns(clusters);
        if let Some(given) = &mut self.given {
            for (slot, parameters) in
                unknowns.get("parameters").chunks_exact(self.model.size()).enumerate()
            {
                instantiated::set::<F>(given.bank.cell_mut(slot), parameters);
            }
            for (slot, chances) in
                unknowns.get("stopping").as_chunks::<OUTCOMES>().0.iter().enumerate()
            {
                instantiated::set_chances(given.bank.cell_mut(slot), chances);
            }
        }
    }
}
