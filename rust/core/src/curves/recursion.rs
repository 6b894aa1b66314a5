//! The posterior by recursion: the forward pass, then a backward pass that hands each state's
//! posterior probability to the states that can precede it.

use std::sync::Arc;

use rayon::prelude::*;

use super::forward::{BATCH, Forward, LN_NEGLIGIBLE, State, TINY};
use super::grid::{Column, Grid};
use super::model::Model;
use super::runs::{Ending, Overview, Runs};
use crate::math::thinner::Thinner;
use crate::{Control, Result, vectorised};

/// The posterior probability that the backward pass may drop, in all.
const DROPPABLE: f64 = 1e-10;
/// The overview lists every run when there are no more than this many.
const MOST_LISTED: usize = 12_000;
/// Otherwise about this many of its runs cover each value.
const LISTED_PER_VALUE: f64 = 2000.0;

pub struct Solution {
    pub model: Arc<Model>,
    pub grid: Grid,
    /// A bound on the posterior probability that is left out, given the grid.
    pub dropped: f64,
    pub overview: Overview,
    pub(super) forward: Forward,
    /// For each node and k: P(run k ends there) × α / (k G_k), with G's scale left out.
    ratios: Vec<Vec<f64>>,
    /// `(first, end)` for each node at which a run may end, in descending order.
    pub(super) spans: Vec<(usize, usize)>,
}

/// The log evidence alone, which needs only the forward pass. Wide gaps add a little to it, as
/// the prior is not normalised for them.
pub fn ln_evidence(model: &Model, grid: &Grid, control: &Control) -> Result<f64> {
    Ok(Forward::new(model, grid, control)?.ln_evidence(model))
}

impl Solution {
    pub fn new(model: Arc<Model>, grid: Grid, control: &Control) -> Result<Self> {
        let forward = Forward::new(&model, &grid, control)?;
        let mut solution = Self {
            dropped: 4.0 * (grid.cuts.len() as f64).powi(2) * LN_NEGLIGIBLE.exp(),
            overview: Overview::empty(model.size()),
            ratios: vec![Vec::new(); grid.cuts.len()],
            spans: Vec::new(),
            model,
            grid,
            forward,
        };
        solution.go_backward(control)?;
        Ok(solution)
    }

    pub fn ln_evidence(&self, control: &Control) -> Result<f64> {
        let total = self.grid.of_prior().map(|grid| ln_evidence(&self.model, &grid, control));
        Ok(self.forward.ln_evidence(&self.model) - total.transpose()?.unwrap_or(0.0))
    }

    pub(super) fn columns(&self, spans: &[(usize, usize)]) -> Vec<Column> {
        self.forward.columns(&self.grid, spans)
    }

    /// The probability below which one run is dropped.
    fn floor(&self) -> f64 {
        DROPPABLE / (self.grid.cuts.len() as f64).powi(2)
    }

    fn go_backward(&mut self, control: &Control) -> Result<()> {
        let last = self.grid.last();
        // Each state's probability, and the same weighted by α / (the total number of runs + 1).
        let blank = |state: &State| vec![[0.0; 2]; state.shares.len()];
        let mut masses: Vec<_> = self.forward.states.iter().map(blank).collect();
        let whole = &self.forward.states[last];
        for ((mass, &share), k) in masses[last].iter_mut().zip(&whole.shares).zip(whole.fewest..) {
            *mass = [share, share * self.model.axis.opening(k)];
            self.overview.n_runs.push((k, share));
        }
        let lists_all = last * (last + 1) / 2 <= MOST_LISTED;
        let crowding = (whole.leading as f64 / 100.0).clamp(1.0, 100.0);
        let mut thinner = Thinner::new(if lists_all { 0.0 } else { crowding / LISTED_PER_VALUE });
        let mut columns: Vec<Column> = Vec::new();
        for end in (0..=last).rev() {
            control.check()?;
            let mut mass = std::mem::take(&mut masses[end]);
            let [probability, opening] = [0, 1].map(|i| mass.iter().map(|m| m[i]).sum::<f64>());
            self.overview.boundaries[self.grid.cuts[end]] = probability.min(1.0);
            self.overview.openings[self.grid.cuts[end]] = opening / self.grid.width(end);
            if end == 0 {
                break;
            }
            if probability < self.floor() * end as f64 {
                self.dropped += probability;
                continue;
            }
            // The largest k are the least likely, and every run would pay for them.
            while let Some([negligible, _]) =
                mass.pop_if(|mass| mass[0] < self.floor() * end as f64 / 8.0)
            {
                self.dropped += negligible;
            }
            while columns.pop_if(|column| column.end > end).is_some() {}
            if columns.is_empty() {
                let ends = (end + 1).saturating_sub(BATCH).max(1)..=end;
                let spans: Vec<_> = ends.map(|end| (self.forward.firsts[end], end)).collect();
                columns = self.columns(&spans);
            }
            let Some(column) = columns.pop() else { break };
            for (start, probability) in self.hand_back(&column, &mass, &mut masses) {
                if let Some(weight) = thinner.keep(probability) {
                    self.overview.runs.push(self.grid.cuts[start], self.grid.cuts[end], weight);
                }
            }
        }
        Ok(())
    }

    /// Shares out the mass of the states at the column's end. Returns each run's probability.
    fn hand_back(
        &mut self,
        column: &Column,
        mass: &[[f64; 2]],
        masses: &mut [Vec<[f64; 2]>],
    ) -> Vec<(usize, f64)> {
        let state = &self.forward.states[column.end];
        let mut ratios = mass.to_vec();
        for ((ratio, &share), k) in ratios.iter_mut().zip(&state.shares).zip(state.fewest..) {
            // Mass this close to underflow is the sign that some was lost to it.
            self.dropped += if share < TINY * 1e20 { ratio[0] } else { 0.0 };
            *ratio = ratio.map(|mass| mass / (share.max(TINY) * k as f64));
        }
        self.ratios[column.end] = ratios.iter().map(|ratio| ratio[0]).collect();
        let (weights, dropped) = self.weights(column);
        self.dropped += dropped;
        let mut runs = weights;
        for (start, weight) in &mut runs {
            let (start, before) = (*start, &self.forward.states[*start]);
            let (here, there) = overlap(before, state);
            let pairs = before.shares[here..].iter().zip(&ratios[there.min(ratios.len())..]);
            let mut probability = 0.0;
            for (mass, (share, ratio)) in masses[start][here..].iter_mut().zip(pairs) {
                let share = share * *weight;
                *mass = [mass[0] + share * ratio[0], mass[1] + share * ratio[1]];
                probability += share * ratio[0];
            }
            *weight = probability;
        }
        if let Some(&(first, _)) = runs.first() {
            self.spans.push((first, column.end));
        }
        runs
    }

    /// α w(s, t) on the states' scales for the starts that matter, and a bound on the rest.
    fn weights(&self, column: &Column) -> (Vec<(usize, f64)>, f64) {
        let states = &self.forward.states;
        let factor = self.grid.width(column.end).ln() + self.model.axis.prior.alpha.ln();
        let shift = factor - states[column.end].ln_scale;
        let mut weights: Vec<f64> =
            column.entries().map(|(s, w)| states[s].ln_scale + w + shift).collect();
        vectorised!(|isa| super::forward::exponentiate(isa, &mut weights));
        let largest = self.ratios[column.end].iter().copied().fold(0.0, f64::max);
        let (floor, mut dropped) = (self.floor(), 0.0);
        let mut kept = Vec::with_capacity(weights.len());
        for (start, weight) in (column.first..).zip(weights) {
            if weight * largest < floor {
                dropped += weight * largest;
            } else {
                kept.push((start, weight));
            }
        }
        (kept, dropped)
    }

    fn ending(&self, column: &Column) -> Ending {
        let (states, cuts) = (&self.forward.states, &self.grid.cuts);
        let mut ending = Ending { end: cuts[column.end], ..Ending::default() };
        for (start, weight) in self.weights(column).0 {
            let (here, there) = overlap(&states[start], &states[column.end]);
            let ratios = self.ratios[column.end].get(there..).unwrap_or(&[]);
            let sum = super::dot(&states[start].shares[here..], ratios);
            ending.starts.push(cuts[start]);
            ending.probabilities.push(sum * weight);
        }
        ending
    }
}

/// The offsets into the two states' shares from which k runs `before` line up with k + 1 `after`.
pub(super) fn overlap(before: &State, after: &State) -> (usize, usize) {
    let k = before.fewest.max(after.fewest - 1);
    ((k - before.fewest).min(before.shares.len()), (k + 1 - after.fewest).min(after.shares.len()))
}

impl Runs for Solution {
    fn overview(&self) -> &Overview {
        &self.overview
    }

    fn visit(
        &self,
        (low, high): (usize, usize),
        control: &Control,
        visitor: &mut dyn FnMut(&[Ending]),
    ) -> Result<()> {
        let cuts = &self.grid.cuts;
        let touches = |&(first, end): &(usize, usize)| cuts[first] <= high && cuts[end] >= low;
        let spans: Vec<_> = self.spans.iter().copied().filter(touches).collect();
        for spans in spans.chunks(BATCH) {
            control.check()?;
            let columns = self.columns(spans);
            visitor(&columns.par_iter().map(|column| self.ending(column)).collect::<Vec<_>>());
        }
        Ok(())
    }
}
