//! A chain's updates of everything but the partition and the cohesion.

use std::sync::Arc;

use super::chain::Chain;
use super::gibbs::Offers;
use crate::likelihood::base::{Base, Fitted};
use crate::likelihood::{Family, latent};
use crate::math::matrix;
use crate::score::Bank;
use crate::{Control, Result};

/// The base measure stays put until the clusters have had time to form.
const FIRST_LEARNING: u64 = 16;

impl Chain<'_, '_> {
    fn last_term(&self) -> usize {
        self.state.terms.len() - 1
    }

    fn rebuild_conjugate(&mut self) {
        self.state.rebuild(self.last_term()..self.last_term() + 1);
    }

    /// Refits the clusters under a new prior, from their sums where those are kept.
    fn follow_base(&mut self) {
        let (Some((held, _)), Some(bank)) = (&self.held, self.state.banks.last_mut()) else {
            return self.rebuild_conjugate();
        };
        (0..bank.slots()).for_each(|slot| held.release(bank.cell_mut(slot)));
    }

    fn fitted(&self, slot: usize) -> Fitted {
        self.conjugate.fitted(self.state.banks[self.last_term()].cell(slot))
    }

    /// Recomputes all that depends on the globals or the partition.
    pub(super) fn follow_globals(&mut self) {
        self.set_base(self.model.base(&self.globals));
        self.write_rows();
        self.state.rebuild(self.gibbs.terms.clone());
    }

    fn set_base(&mut self, base: Base) {
        let (likelihood, last) = (&self.model.likelihood, self.last_term());
        self.conjugate = Arc::new(self.conjugate.under(base));
        self.state.terms[last].score = self.conjugate.clone();
        if let Some((held, _)) = &mut self.held {
            *held = likelihood.held(self.conjugate.clone());
            self.state.terms[last].score = held.clone();
        }
        if likelihood.has_latent_values() {
            let (score, empty): (_, Bank) =
                (likelihood.instantiated(), self.state.terms[last].bank(1));
            let prior = self.conjugate.fitted(empty.cell(0)).sampler();
            self.gibbs.offers = Some(Offers { score, prior, parameters: vec![0.0; score.size()] });
        }
    }

    /// Writes the rows that the sweep reads, net of the shared coefficients.
    pub(super) fn write_rows(&mut self) {
        let likelihood = &self.model.likelihood;
        if likelihood.has_latent_values() || likelihood.shared.is_some() {
            let index = if likelihood.has_latent_values() { 0 } else { self.last_term() };
            let table = &mut self.state.terms[index].table;
            for row in 0..table.rows() {
                likelihood.write_row(
                    row,
                    likelihood.offset(row, &self.globals.shared),
                    &self.globals.cuts,
                    table.row_mut(row),
                );
            }
        }
    }

    /// Completes the data given the cluster parameters, after drawing any cut points.
    pub(super) fn draw_latent_values(&mut self) {
        if !self.model.likelihood.has_latent_values() {
            return;
        }
        let score = self.model.likelihood.instantiated();
        if self.globals.cuts.len() > 1 {
            self.draw_cuts();
        }
        let [observed, .., complete] = self.state.terms.as_mut_slice() else { return };
        for (slot, ids) in self.state.partition.occupied() {
            let parameters: Vec<f64> = score.parameters(self.state.banks[0].cell(slot)).collect();
            latent::draw(
                &score,
                &parameters,
                observed.table.members(ids),
                &mut complete.table,
                &mut self.stream,
            );
        }
        self.rebuild_conjugate();
    }

    fn draw_cuts(&mut self) {
        let likelihood = &self.model.likelihood;
        let (score, rows) = (likelihood.instantiated(), &likelihood.data.rows);
        let mut locations = vec![Vec::new(); self.globals.cuts.len() + 1];
        for (slot, ids) in self.state.partition.occupied() {
            let parameters: Vec<f64> = score.parameters(self.state.banks[0].cell(slot)).collect();
            for row in rows.members(ids).rows() {
                let (x, level) = rows.row(row).split_at(score.design);
                locations[level[0] as usize].push(
                    matrix::dot(x, &parameters) + likelihood.offset(row, &self.globals.shared),
                );
            }
        }
        latent::update_cuts(&mut self.globals.cuts, &locations, &mut self.stream);
        self.write_rows();
    }

    /// Draws the base measure, the shared coefficients and the cluster parameters, as the model has them.
    pub(super) fn draw_parameters(&mut self, control: &Control) -> Result<()> {
        let likelihood = &self.model.likelihood;
        if let Some(hierarchy) = likelihood.hierarchy
            && self.iteration >= FIRST_LEARNING
            && self.iteration.is_multiple_of(2)
        {
            let mut base = self.conjugate.base().clone();
            let clusters =
                self.state.partition.occupied().map(|(slot, _)| self.fitted(slot)).collect();
            hierarchy.update(&mut base, &mut self.globals.shrinkage, clusters, &mut self.stream);
            self.globals.set_base(&base);
            self.set_base(base);
            self.follow_base();
        }
        // The half-normal part of a skew-normal holds its parameters back, so they take more turns.
        let rounds = if likelihood.family == Family::SkewNormal { 2 } else { 1 };
        for round in 0..rounds {
            control.check()?;
            if round > 0 {
                self.draw_latent_values();
            }
            self.draw_shared();
            self.draw_cluster_parameters();
        }
        Ok(())
    }

    fn draw_shared(&mut self) {
        let likelihood = &self.model.likelihood;
        let Some(shared) = likelihood.shared_of(&likelihood.data) else { return };
        let last = self.last_term();
        // The columns that are net of the shared coefficients, as (term, column).
        let mut responses = vec![(last, self.conjugate.base().mean.len())];
        if likelihood.has_latent_values() {
            let design = likelihood.instantiated().design;
            responses.push((0, design));
            responses.extend((!self.globals.cuts.is_empty()).then_some((0, design + 1)));
        }
        for block in shared.prior.blocks() {
            let variance = self.globals.occasion_variance.first().copied().unwrap_or(1.0);
            let (table, bank) = (&self.state.terms[last].table, &self.state.banks[last]);
            let clusters =
                self.state.partition.occupied().map(|(slot, ids)| {
                    (table.members(ids), self.conjugate.fitted(bank.cell(slot)))
                });
            let change = shared.draw_change(
                block,
                &self.globals.shared,
                variance,
                clusters,
                &mut self.stream,
            );
            self.globals
                .shared
                .iter_mut()
                .zip(&change)
                .for_each(|(value, change)| *value += change);
            for row in 0..shared.table.rows() {
                let offset = shared.offset(row, &change);
                for &(term, column) in &responses {
                    self.state.terms[term].table.row_mut(row)[column] -= offset;
                }
            }
            self.rebuild_conjugate();
        }
        if let Some(variance) = self.globals.occasion_variance.first_mut() {
            *variance = shared.prior.draw_variance(&self.globals.shared, &mut self.stream);
        }
    }

    fn draw_cluster_parameters(&mut self) {
        let Some(Offers { score, .. }) = self.gibbs.offers else { return };
        let mut parameters = vec![0.0; score.size()];
        for (slot, _) in self.state.partition.occupied() {
            self.fitted(slot).sampler().draw(&mut parameters, &mut self.stream);
            score.set(self.state.banks[0].cell_mut(slot), &parameters);
        }
    }
}
