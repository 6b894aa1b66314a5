//! The columns' unknowns given the partition: first with the clusters' parameters integrated out,
//! and then given a draw of them.

use rand::RngExt;
use serde::Deserialize;

use super::Settings;
use super::normal::Normal;
use super::prior::accepts;
use super::state::ColumnsState;
use super::sums::{add_scaled, entry};
use crate::partition::Partition;
use crate::random::Stream;
use crate::{Control, Result, vectorised};

/// A chain's first updates, which are not valid ones. A covariance that was learnt from a random
/// partition would be the whole table's and would hide the clusters, so they begin equal and round,
/// as in k-means. Then they learn their variances and columns, and only then does the prior apply.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    pub variance: f64,
    pub nu: f64,
    pub kappa: f64,
    pub eta: f64,
    /// The ages up to which clusters are round, and those values stand and sweeps open no cluster.
    round: u64,
    pub end: u64,
    /// The proposals that fit each column's transformation by itself.
    proposals: usize,
}

const FAR_LN_GAP: f64 = 3.0;

/// Up to this many rows a transformation is cheap to try, and each update tries one more.
const FEW_ROWS: usize = 5000;

/// While a chain takes in more rows, its hyperparameters need this many rounds to keep up.
const GROWING_ROUNDS: usize = 6;

/// A grid this fine, beside the column's spread, leaves its latent scores little to do. They are
/// drawn once in this many updates.
const FINE_STEP: f64 = 0.4;
const FINE_PERIOD: u64 = 8;

/// Each update proposes a transformation and a change of relevance for one in this many columns.
const COLUMNS_PER_PROPOSAL: usize = 12;

fn assigned(clusters: &Partition) -> Vec<u32> {
    clusters.occupied().flat_map(|(_, ids)| ids.iter().copied()).collect()
}

impl ColumnsState<'_> {
    /// Takes the skew out of each column as a whole, so that no chain begins by splitting it. One
    /// pole stays far off, as two near ones would squeeze a column's two modes into one.
    pub(super) fn fit_forms(&mut self, clusters: &Partition, stream: &mut Stream) {
        let (mut forms, rows) = (self.scores.forms(), assigned(clusters));
        if let Some(prior) = self.data.settings.prior.form {
            for (column, form) in forms.iter_mut().enumerate() {
                let ln_likelihood = |form| {
                    let proposal = self.scores.propose(column, form, &rows);
                    let squares: f64 = proposal.scores.iter().map(|score| score * score).sum();
                    proposal.ln_jacobian - 0.5 * rows.len() as f64 * (1.0 + squares).ln()
                };
                let mut current = ln_likelihood(*form);
                for _ in 0..self.data.settings.start.proposals {
                    let Some((mut new, ln_odds)) = prior.propose(*form, rows.len(), stream) else {
                        continue;
                    };
                    let farther = usize::from(new[1] > new[0]);
                    new[farther] = new[farther].max(FAR_LN_GAP);
                    let proposed = ln_likelihood(new);
                    if accepts(proposed - current + ln_odds, stream) {
                        (*form, current) = (new, proposed);
                    }
                }
            }
        }
        self.scores.set_forms(&forms);
    }

    pub(super) fn draw_unknowns(
        &mut self,
        clusters: &Partition,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let (size, Settings { prior, start, .. }) = (self.data.size(), &self.data.settings);
        if self.age == start.end {
            let Normal { nu, kappa, eta, .. } = &mut self.normal;
            (*nu, *kappa) = (prior.nu.nearest(*nu), prior.kappa.nearest(*kappa));
            *eta = prior.eta.nearest(*eta);
        }
        if self.age < start.end {
            if 2 * self.age >= start.round + start.end {
                self.draw_relevance(size, stream, control)?;
            }
            self.draw_given_components(clusters, stream, control)?;
            self.normal.eta = start.eta;
            return Ok(());
        }
        let (is_growing, proposals) =
            (clusters.assigned() < self.data.table.rows(), size.div_ceil(COLUMNS_PER_PROPOSAL));
        for _ in 0..if is_growing { GROWING_ROUNDS } else { 1 } {
            self.draw_relevance(proposals, stream, control)?;
            if size > 0 {
                self.draw_collapsed(proposals, clusters, stream, control)?;
            }
            self.draw_given_components(clusters, stream, control)?;
        }
        Ok(())
    }

    /// Draws the components, and given them the latent scores and Ψ.
    fn draw_given_components(
        &mut self,
        clusters: &Partition,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let (size, Settings { prior, start, .. }) = (self.data.size(), &self.data.settings);
        let order = self.order();
        let precisions;
        (self.components, self.new_component, precisions) =
            self.normal.draw_components(&self.sums, &order, stream);
        for (at, column) in self.data.settings.numeric.iter().enumerate() {
            let is_fine = column.step > 0.0 && column.step < FINE_STEP;
            let is_due = !is_fine || (self.age + at as u64).is_multiple_of(FINE_PERIOD);
            if is_due && !self.data.latent[at].is_empty() {
                control.check()?;
                self.scores.draw_column(at, &self.components, clusters, &mut self.sums, stream);
            }
        }
        if self.age >= start.round && size > 0 {
            self.normal.draw_covariance(prior, &precisions, &order, clusters.clusters(), stream);
        }
        Ok(())
    }

    fn ln_odds_of_relevance(&self, column: usize) -> f64 {
        let relevant = self.is_relevant.iter().filter(|&&is| is).count();
        let others = relevant - usize::from(self.is_relevant[column]);
        self.data.settings.prior.ln_odds_of_relevance(others, self.is_relevant.len())
    }

    /// Draws every categorical column's relevance, and proposes to change some numeric ones'.
    fn draw_relevance(
        &mut self,
        proposals: usize,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        if self.data.settings.prior.relevance.is_none() {
            return Ok(());
        }
        for column in &self.data.levels.0 {
            let gains = self.sums.occupied().map(|sums| {
                column.ln_marginal(&sums.counts, true) - column.ln_marginal(&sums.counts, false)
            });
            let ln_odds = self.ln_odds_of_relevance(column.place) + gains.sum::<f64>();
            self.is_relevant[column.place] =
                stream.random::<f64>() * (1.0 + (-ln_odds).exp()) < 1.0;
        }
        if proposals == 0 {
            return Ok(());
        }
        let mut columns = self.some_columns(proposals, stream);
        columns.retain(|column| !self.data.settings.pinned.contains(column));
        if columns.is_empty() {
            return Ok(());
        }
        // The evidence of all scores as one group does not depend on which are relevant.
        let total = self.sums.total();
        let ln_gain = |state: &Self| {
            let order = state.order();
            state.normal.ln_clustered(&state.sums, &order)
                - state.normal.ln_pooled(&total, order.leading())
        };
        let mut current = ln_gain(self);
        for column in columns {
            control.check()?;
            self.is_relevant[column] ^= true;
            let sign = if self.is_relevant[column] { 1.0 } else { -1.0 };
            let proposed = ln_gain(self);
            if accepts(proposed - current + sign * self.ln_odds_of_relevance(column), stream) {
                current = proposed;
            } else {
                self.is_relevant[column] ^= true;
            }
        }
        Ok(())
    }

    fn some_columns(&self, count: usize, stream: &mut Stream) -> Vec<usize> {
        let (size, first) = (self.data.size(), stream.random_range(0..self.data.size()));
        (first..first + count).map(|turn| turn % size).collect()
    }

    /// Metropolis steps for ν or κ, and for some columns' transformations.
    fn draw_collapsed(
        &mut self,
        proposals: usize,
        clusters: &Partition,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let prior = &self.data.settings.prior;
        let order = self.order();
        let mut current = self.normal.ln_evidence(&self.sums, &order);
        let Normal { nu, kappa, .. } = self.normal;
        let proposal = match stream.random_range(0..3) {
            0 => prior.kappa.propose(kappa, stream).map(|(kappa, odds)| (nu, kappa, odds)),
            _ => prior.nu.propose(nu, stream).map(|(nu, odds)| (nu, kappa, odds)),
        };
        if let Some((new_nu, new_kappa, ln_odds)) = proposal {
            (self.normal.nu, self.normal.kappa) = (new_nu, new_kappa);
            let proposed = self.normal.ln_evidence(&self.sums, &order);
            if accepts(proposed - current + ln_odds, stream) {
                current = proposed;
            } else {
                (self.normal.nu, self.normal.kappa) = (nu, kappa);
            }
        }
        let proposals = proposals + usize::from(clusters.assigned() <= FEW_ROWS);
        for column in self.some_columns(proposals, stream) {
            control.check()?;
            self.draw_form(column, clusters, &mut current, stream);
        }
        Ok(())
    }

    fn draw_form(
        &mut self,
        column: usize,
        clusters: &Partition,
        ln_evidence: &mut f64,
        stream: &mut Stream,
    ) {
        let (form, prior) = (self.scores.transforms[column].form, self.data.settings.prior.form);
        let Some((new, ln_odds)) = prior.and_then(|p| p.propose(form, clusters.assigned(), stream))
        else {
            return;
        };
        let rows = assigned(clusters);
        let proposal = self.scores.propose(column, new, &rows);
        let ln_jacobian = match rows.len() == self.data.table.rows() {
            true => self.scores.ln_jacobians[column],
            false => self.scores.propose(column, form, &rows).ln_jacobian,
        };
        let (at, table, mut scores) = (column + 1, &self.scores.table, proposal.scores.iter());
        let mut products: Vec<(usize, Vec<f64>)> = Vec::new();
        vectorised!(|_isa| for (slot, ids) in clusters.occupied() {
            let (mut crossed, mut squares) = (vec![0.0; table.width()], 0.0);
            for (&row, &score) in ids.iter().zip(&mut scores) {
                add_scaled(&mut crossed, table.row(row as usize), score);
                squares += score * score;
            }
            crossed[at] = squares;
            products.push((slot, crossed));
        });
        let mut exchange = |state: &mut Self| {
            for (slot, crossed) in &mut products {
                let held = &mut state.sums.clusters[*slot].products;
                for (other, value) in crossed.iter_mut().enumerate() {
                    std::mem::swap(value, &mut held[entry(at, other)]);
                }
            }
        };
        exchange(self);
        let proposed = self.normal.ln_evidence(&self.sums, &self.order());
        if accepts(proposed - *ln_evidence + proposal.ln_jacobian - ln_jacobian + ln_odds, stream) {
            *ln_evidence = proposed;
            self.scores.accept(column, proposal, &rows);
        } else {
            exchange(self);
        }
    }
}
