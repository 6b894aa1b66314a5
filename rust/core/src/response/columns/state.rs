//! The columns' part of one chain.
//!
//! Most sweeps integrate the clusters' parameters out, given the latent scores. A drawn missing
//! value holds its row to the cluster that it was drawn in, so every other sweep of a table with
//! holes holds the parameters instead, and integrates the missing values out.

use std::sync::Arc;

use super::Columns;
use super::component::{Component, Held};
use super::levels::Tallies;
use super::normal::{Normal, Order};
use super::scores::Scores;
use super::sums::{Sums, entry};
use super::updates::Start;
use crate::math::matrix::packed_len;
use crate::partition::Partition;
use crate::random::Stream;
use crate::response::{Phase, State};
use crate::score::{Bank, CellMut, Score, Term, Tracked};
use crate::similarity::Similarity;
use crate::table::Table;
use crate::unknowns::Unknowns;
use crate::{Control, Result};

#[derive(Clone, Copy, PartialEq)]
enum Terms {
    Stale,
    Held,
    Collapsed,
}

pub struct ColumnsState<'d> {
    pub(super) data: &'d Columns,
    pub(super) scores: Scores<'d>,
    pub(super) sums: Sums,
    pub(super) normal: Normal,
    /// The numeric columns, then the categorical ones.
    pub(super) is_relevant: Vec<bool>,
    /// By slot.
    pub(super) components: Vec<Option<Component>>,
    pub(super) new_component: Component,
    /// The updates since the chain began, which its start on a subsample also makes.
    pub(super) age: u64,
    terms: Vec<Tracked>,
    kind: Terms,
}

impl<'d> ColumnsState<'d> {
    pub fn new(data: &'d Columns) -> Self {
        let (size, Start { variance, nu, kappa, eta, .. }) = (data.size(), data.settings.start);
        let mut covariance = vec![0.0; packed_len(size)];
        (0..size).for_each(|at| covariance[entry(at, at)] = variance);
        Self {
            data,
            scores: Scores::new(data),
            sums: Sums::new(data),
            normal: Normal { nu, kappa, eta, covariance, variances: vec![1.0; size] },
            is_relevant: vec![true; data.table.width()],
            components: Vec::new(),
            new_component: Component::default(),
            age: 0,
            terms: Vec::new(),
            kind: Terms::Stale,
        }
    }

    pub(super) fn order(&self) -> Order {
        Order::new(&self.is_relevant[..self.data.size()])
    }

    fn add_term<S: Score + 'static>(
        &mut self,
        score: S,
        table: Table,
        fill: impl Fn(&Self, &S, CellMut, usize),
    ) {
        let mut bank = Bank::new(score.fields(), self.sums.clusters.len().div_ceil(4));
        (0..bank.slots()).for_each(|slot| fill(self, &score, bank.cell_mut(slot), slot));
        self.terms.push(Tracked { term: Term { score: Arc::new(score), table }, bank });
    }

    /// Makes terms of this kind from the sums.
    fn prepare(&mut self, kind: Terms) {
        self.terms.clear();
        self.kind = kind;
        if let Some(tallies) = Tallies::new(&self.data.levels, &self.is_relevant) {
            self.add_term(
                tallies,
                self.data.table.clone(),
                |Self { sums, .. }, score, cell, slot| {
                    score.fill(cell, &sums.clusters.get(slot).unwrap_or(&sums.empty).counts);
                },
            );
        }
        let order = self.order();
        if kind == Terms::Held {
            let (held, table) = (Held { size: self.data.size() }, self.scores.observed());
            self.add_term(held, table, |state, score, mut cell, slot| {
                match state.components.get(slot) {
                    Some(Some(component)) => cell.write(0, component.values()),
                    _ => score.rebuild(cell, state.scores.table.members(&[])),
                }
            });
        } else if order.relevant > 0 {
            let (places, nu, kappa) = (order.leading(), self.normal.nu, self.normal.kappa);
            let prior = self.normal.scale(kappa, None, places);
            let largest = self.sums.occupied().map(|sums| sums.products[0] as usize).max();
            let (df, largest) = (nu + places.len() as f64, largest.unwrap_or(0) + 16);
            let wishart = Similarity::centred_wishart(&places[1..], df, &prior, largest);
            self.add_term(
                wishart,
                self.scores.table.clone(),
                |state, score, cell, slot| match state
                    .sums
                    .clusters
                    .get(slot)
                    .filter(|sums| sums.products[0] > 0.0)
                {
                    Some(sums) => {
                        let scale = state.normal.scale(kappa, Some(&sums.products), places);
                        score.fill(cell, sums.products[0], &scale);
                    }
                    None => score.fill_empty(cell),
                },
            );
        }
    }
}

impl State for ColumnsState<'_> {
    fn terms(&mut self, phase: Phase) -> &mut [Tracked] {
        // Rows are joining a chain that began on a subsample, and have no scores yet.
        let is_growing = || self.sums.total()[0] < self.data.table.rows() as f64;
        if self.kind == Terms::Stale && phase == Phase::Sweep && is_growing() {
            self.scores.set_forms(&self.scores.forms());
            self.prepare(Terms::Held);
        }
        &mut self.terms
    }

    fn start(
        &mut self,
        clusters: &Partition,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        self.fit_forms(clusters, stream);
        self.update(clusters, 0, stream, control)
    }

    fn before_sweep(&mut self, _: &Partition, _: u64, _: &mut Stream) -> Option<usize> {
        let is_held =
            self.age < self.data.settings.start.end || (self.data.has_missing && self.age % 2 == 1);
        self.prepare(if is_held { Terms::Held } else { Terms::Collapsed });
        // A held sweep opens no cluster, so it may close none.
        is_held.then_some(1)
    }

    fn after_sweep(&mut self, clusters: &Partition, stream: &mut Stream) {
        if self.kind == Terms::Collapsed {
            return;
        }
        self.terms.clear();
        if self.kind == Terms::Held && self.data.has_missing {
            self.scores.draw_for_moved(&self.components, clusters, &mut self.sums, stream);
        }
        self.sums.follow(self.data, &self.scores.table, clusters);
        self.prepare(Terms::Collapsed);
    }

    fn update(
        &mut self,
        clusters: &Partition,
        _: u64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        self.terms.clear();
        self.kind = Terms::Stale;
        self.sums.follow(self.data, &self.scores.table, clusters);
        self.draw_unknowns(clusters, stream, control)?;
        self.age += 1;
        Ok(())
    }

    /// Of the standardised columns, with each latent score at its draw.
    fn ln_likelihood(&self, _: &Partition) -> f64 {
        let of_cluster = |(sums, component): (&super::sums::Cluster, &Option<Component>)| {
            let levels = self.data.levels.0.iter();
            let levels = levels.map(|c| c.ln_marginal(&sums.counts, self.is_relevant[c.place]));
            let numbers = component.as_ref()?.ln_likelihood(&sums.products, self.data.size());
            Some(numbers + levels.sum::<f64>())
        };
        self.sums.clusters.iter().zip(&self.components).filter_map(of_cluster).sum::<f64>()
            + self.scores.ln_jacobians.iter().sum::<f64>()
    }

    fn location(&self, _: usize, _: usize) -> f64 {
        0.0
    }

    fn save(&self, order: &[usize], is_checkpoint: bool, unknowns: &mut Unknowns) {
        for &slot in order {
            let sums = &self.sums.clusters[slot];
            unknowns.push("size", [sums.products[0]]);
            unknowns.push("counts", sums.counts.iter().copied());
            let component = self.components.get(slot).and_then(Option::as_ref);
            unknowns.push("component", component.unwrap_or(&self.new_component).values());
        }
        unknowns.push("new_component", self.new_component.values());
        unknowns.push("relevant", self.is_relevant.iter().map(|&is| f64::from(is)));
        unknowns.push("transform", self.scores.forms().concat());
        unknowns.push("hyperparameters", [self.normal.nu, self.normal.kappa, self.normal.eta]);
        if is_checkpoint {
            unknowns.push("covariance", self.normal.covariance.iter().copied());
            unknowns.push("variances", self.normal.variances.iter().copied());
            unknowns.push("latent", self.scores.latent());
            unknowns.push("age", [self.age as f64]);
        }
    }

    fn restore(&mut self, unknowns: &Unknowns, clusters: &Partition) {
        let values = unknowns.get("hyperparameters");
        let [covariance, variances] = ["covariance", "variances"].map(|n| unknowns.get(n).to_vec());
        self.normal =
            Normal { nu: values[0], kappa: values[1], eta: values[2], covariance, variances };
        self.is_relevant = unknowns.get("relevant").iter().map(|&is| is > 0.0).collect();
        let components = unknowns.get("component").chunks(self.data.settings.component_width());
        self.components = components.map(|values| Some(Component::from_values(values))).collect();
        (self.age, self.kind) = (unknowns.get("age")[0] as u64, Terms::Stale);
        self.terms.clear();
        self.scores.set_forms(unknowns.get("transform").as_chunks().0);
        self.scores.set_latent(unknowns.get("latent"));
        self.sums.clear();
        self.sums.follow(self.data, &self.scores.table, clusters);
    }
}
