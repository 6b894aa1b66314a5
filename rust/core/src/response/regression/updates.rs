//! A regression's draws of everything but the partition.

use rand::RngExt;

use super::effects::{Loaded, Small};
use super::instantiated::{self, EFFECT, OBSERVED, OFFSET, TAIL};
use super::state::RegressionState;
use super::stopping::{self, GOING, LAPSE};
use crate::math::lanes::Isa;
use crate::partition::Partition;
use crate::random::Stream;
use crate::response::collapsed::base::Posterior;
use crate::response::families::Family;
use crate::score::Cell;
use crate::table::Table;
use crate::{Control, Result, vectorised};

/// The prior stays put until the clusters have had time to form.
const FIRST_LEARNING: u64 = 16;

/// What a cluster's parameters leave of a completed row, which ends with its latent value.
#[inline(always)]
fn residual(cell: Cell, row: &[f64]) -> f64 {
    row[row.len() - 1] - instantiated::regression(cell, &row[..row.len() - 1])
}

impl<F: Family> RegressionState<'_, F> {
    pub(super) fn posterior(&self, slot: usize) -> Posterior {
        self.conjugate.posterior(self.collapsed[0].bank.cell(slot))
    }

    /// The design, any half-normal, and the latent value net of its offset.
    fn completed(&self) -> &Table {
        self.unwhitened.as_ref().unwrap_or(&self.collapsed[0].term.table)
    }

    fn follow_completed(&mut self, clusters: &Partition) {
        if let (Some(effects), Some(raw)) = (&self.model.effects, &self.unwhitened) {
            self.ln_whitening = Loaded { effects, root: &self.effect_root }
                .whiten(raw, &mut self.collapsed[0].term.table);
        }
        self.collapsed[0].rebuild(clusters);
    }

    /// For a response with no latent values.
    pub(super) fn complete_exact_rows(&mut self, clusters: &Partition) {
        self.copy_exact_rows();
        self.follow_completed(clusters);
    }

    fn copy_exact_rows(&mut self) {
        let Some(given) = self.given.as_ref().map(|given| &given.term.table) else { return };
        let mut editor =
            self.unwhitened.as_mut().unwrap_or(&mut self.collapsed[0].term.table).edit();
        for row in 0..given.rows() {
            let ((x, tail), out) = (given.row(row).split_at(given.width() - TAIL), editor.row(row));
            out[..x.len()].copy_from_slice(x);
            out[x.len()] = tail[OBSERVED] - tail[OFFSET];
        }
    }

    /// Completes the data given the cluster parameters, after drawing the family's own unknowns.
    pub(super) fn draw_latent_values(&mut self, clusters: &Partition, stream: &mut Stream) {
        if !self.model.has_latent_values() {
            return;
        }
        self.draw_own(clusters, stream);
        let lapses = self.draw_lapses(clusters, stream);
        let Some(given) = &self.given else { return };
        let (table, family) = (&given.term.table, &self.model.family);
        let design = table.width() - TAIL;
        let mut editor =
            self.unwhitened.as_mut().unwrap_or(&mut self.collapsed[0].term.table).edit();
        vectorised!(|isa| for (slot, ids) in clusters.occupied() {
            let cell = given.bank.cell(slot);
            for row in table.members(ids).rows() {
                let (values, out) = (table.row(row), editor.row(row));
                let (mut observed, location) = instantiated::locate(cell, values);
                if lapses.get(row) == Some(&true) {
                    observed[0] = f64::NEG_INFINITY;
                }
                let (latent, half) =
                    family.draw_latent(isa, observed, location, instantiated::noise(cell), stream);
                out[..design].copy_from_slice(&values[..design]);
                out[design] = half;
                out[design + usize::from(F::HAS_SKEW)] = latent - values[design + OFFSET];
            }
        });
        self.follow_completed(clusters);
    }

    /// Whether each row is open because its subject has lapsed, where subjects may stop.
    fn draw_lapses(&mut self, clusters: &Partition, stream: &mut Stream) -> Vec<bool> {
        let (Some(given), Some(outcomes)) = (&self.given, self.collapsed.get_mut(1)) else {
            return Vec::new();
        };
        let (table, mut editor) = (&given.term.table, outcomes.term.table.edit());
        let mut lapses = vec![false; table.rows()];
        vectorised!(|isa| for (slot, ids) in clusters.occupied() {
            let cell = given.bank.cell(slot);
            let chances = instantiated::chances(cell);
            for &id in ids {
                let counts = editor.row(id as usize);
                counts.fill(0.0);
                for row in table.rows_of(id as usize) {
                    let (observed, location) = instantiated::locate(cell, table.row(row));
                    let mut outcome = stopping::outcome(observed);
                    if outcome == LAPSE {
                        let law = instantiated::shifted(cell, location, isa.splat(0.0));
                        let waiting = self.model.family.survival(observed[0], law, &[]).quad()[0];
                        let total = chances[LAPSE] + chances[GOING] * waiting;
                        lapses[row] = stream.random::<f64>() * total < chances[LAPSE];
                        outcome = if lapses[row] { LAPSE } else { GOING };
                    }
                    counts[outcome] += 1.0;
                }
            }
        });
        outcomes.rebuild(clusters);
        lapses
    }

    fn draw_own(&mut self, clusters: &Partition, stream: &mut Stream) {
        let Some(given) = self.given.as_ref().filter(|_| self.model.family.learns_own()) else {
            return;
        };
        let mut rows = Vec::with_capacity(given.term.table.rows());
        for (slot, ids) in clusters.occupied() {
            let cell = given.bank.cell(slot);
            rows.extend(given.term.table.members(ids).rows().map(|row| {
                let (_, location) = instantiated::locate(cell, given.term.table.row(row));
                (self.model.recorded(row), location, instantiated::noise(cell))
            }));
        }
        self.model.family.update_own(&mut self.own, &rows, stream);
        self.write_given_rows();
    }

    /// Draws the prior, the shared coefficients, the cluster parameters, the subjects' effects and
    /// the missing predictors, as the model has them.
    pub(super) fn draw_unknowns(
        &mut self,
        clusters: &Partition,
        iteration: u64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        if iteration >= FIRST_LEARNING && iteration.is_multiple_of(2) {
            self.draw_prior(clusters, stream);
        }
        // The half-normal part of a skew-normal holds its parameters back, so they take more turns.
        for round in 0..1 + usize::from(F::HAS_SKEW) {
            control.check()?;
            if round > 0 {
                self.draw_latent_values(clusters, stream);
            }
            self.draw_shared(clusters, stream);
            self.draw_cluster_parameters(clusters, stream);
            self.draw_effects(clusters, round == 0, stream);
            if self.model.shared.is_some() || self.model.effects.is_some() {
                self.write_given_rows();
            }
            self.draw_missing(clusters, stream);
        }
        if F::IS_NOISY {
            self.interweave(clusters, stream);
        }
        if self.given.is_some() && !self.model.has_latent_values() {
            self.complete_exact_rows(clusters);
        }
        Ok(())
    }

    fn draw_prior(&mut self, clusters: &Partition, stream: &mut Stream) {
        let Some(hierarchy) = self.model.hierarchy else { return };
        let mut base = self.conjugate.base().clone();
        let posteriors = clusters.occupied().map(|(slot, _)| self.posterior(slot)).collect();
        hierarchy.update(&mut base, &mut self.shrinkage, posteriors, stream);
        self.set_prior(self.conjugate.under(base));
        let bank = &mut self.collapsed[0].bank;
        match &self.held {
            Some((held, _)) => (0..bank.slots()).for_each(|slot| held.release(bank.cell_mut(slot))),
            None => self.collapsed[0].rebuild(clusters),
        }
    }

    fn draw_shared(&mut self, clusters: &Partition, stream: &mut Stream) {
        let (model, rows) = (self.model, self.rows.clone());
        let Some(shared) = model.shared_of(&rows) else { return };
        for block in shared.prior.blocks() {
            let effects =
                model.effects.as_ref().map(|effects| Loaded { effects, root: &self.effect_root });
            let divided = effects.map(|effects| effects.divide(self.completed()));
            let table = divided.as_ref().unwrap_or(self.completed());
            let each =
                clusters.occupied().map(|(slot, ids)| (table.members(ids), self.posterior(slot)));
            let change = shared.draw_change(
                block,
                &self.shared,
                self.occasion_variance.unwrap_or(1.0),
                each,
                effects,
                stream,
            );
            self.shared.iter_mut().zip(&change).for_each(|(value, change)| *value += change);
            let mut editor =
                self.unwhitened.as_mut().unwrap_or(&mut self.collapsed[0].term.table).edit();
            (0..shared.table.rows())
                .for_each(|row| editor.row(row)[model.size() - 1] -= shared.offset(row, &change));
            self.follow_completed(clusters);
        }
        if let Some(variance) = &mut self.occasion_variance {
            *variance = shared.prior.draw_variance(&self.shared, stream);
        }
    }

    fn draw_cluster_parameters(&mut self, clusters: &Partition, stream: &mut Stream) {
        let Some(given) = &mut self.given else { return };
        given.grow(clusters);
        let mut parameters = vec![0.0; self.model.size()];
        for (slot, _) in clusters.occupied() {
            self.conjugate
                .posterior(self.collapsed[0].bank.cell(slot))
                .sampler()
                .draw(&mut parameters, stream);
            instantiated::set::<F>(given.bank.cell_mut(slot), &parameters);
            if let (Some(prior), Some(outcomes)) = (self.model.stopping, self.collapsed.get(1)) {
                let chances = prior.draw(stopping::counts(outcomes.bank.cell(slot)), stream);
                instantiated::set_chances(given.bank.cell_mut(slot), &chances);
            }
        }
    }

    fn draw_effects(&mut self, clusters: &Partition, with_root: bool, stream: &mut Stream) {
        let (Some(effects), Some(given)) = (&self.model.effects, &self.given) else { return };
        let mut moments: Vec<(usize, Small)> = Vec::with_capacity(clusters.assigned());
        for (slot, ids) in clusters.occupied() {
            let cell = given.bank.cell(slot);
            let unit = instantiated::noise(cell).spread.recip();
            let moment = |subject| {
                effects.moment(subject, |row| unit * residual(cell, self.completed().row(row)))
            };
            moments.extend(ids.iter().map(|&id| (id as usize, moment(id as usize))));
        }
        if with_root {
            effects.update_root(&mut self.effect_root, &moments, stream);
        }
        for (subject, moment) in moments {
            let law = Loaded { effects, root: &self.effect_root }.posterior(subject, &moment);
            self.effects[subject * effects.size()..][..effects.size()]
                .copy_from_slice(&law.at(law.shock(stream))[..effects.size()]);
        }
    }

    fn draw_missing(&mut self, clusters: &Partition, stream: &mut Stream) {
        let (Some(missing), Some(given)) = (&self.model.missing, &self.given) else { return };
        let (design, mut slopes) = (self.rows.design.width() - 1, Vec::new());
        let completed = self.unwhitened.as_ref().unwrap_or(&self.collapsed[0].term.table);
        for (slot, ids) in clusters.occupied() {
            let cell = given.bank.cell(slot);
            let (noise, own): (_, Vec<f64>) = (
                instantiated::noise(cell).spread,
                instantiated::parameters(cell, design).collect(),
            );
            for row in completed.members(ids).rows() {
                let lines = missing.lines_of(row..row + 1);
                if lines.is_empty() {
                    continue;
                }
                let shared = |column| {
                    self.model
                        .shared_of(&self.rows)
                        .map_or(0.0, |shared| shared.slope(row, column, &self.shared))
                };
                slopes.clear();
                slopes.extend(lines.clone().map(|line| missing.place(line).1).map(|column| {
                    own.get(column).copied().unwrap_or_else(|| shared(column - design))
                }));
                let left = residual(cell, completed.row(row))
                    - noise * given.term.table.row(row)[design + EFFECT];
                missing.update(
                    lines.clone(),
                    &mut self.imputed[lines],
                    &slopes,
                    left,
                    noise,
                    stream,
                );
            }
        }
        self.write_imputed();
        self.write_given_rows();
    }

    pub(super) fn write_imputed(&mut self) {
        if let Some(missing) = &self.model.missing {
            self.rows.impute(missing, |line| self.imputed[line]);
        }
    }
}
