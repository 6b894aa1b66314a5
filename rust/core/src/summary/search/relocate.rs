//! Moves single subjects. A vectorised pass over the draws finds those that would gain, and only
//! they are then weighed one by one against the current counts.

use rayon::prelude::*;

use super::estimate::{Cluster, Estimate, Problem};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::summary::draws::{Distinct, Label};
use crate::summary::loss::{TIE, least};
use crate::{Result, vectorised};

/// Subjects screened together.
const BLOCK: usize = 1024;
/// Draws added up in registers between two stores.
const BATCH: usize = 4;

/// For four clusters: the weighted step in f on joining each, and on leaving each.
type Steps = [Quad; 2];

struct Wish {
    subject: usize,
    /// None stands for a new cluster.
    target: Option<usize>,
    gain: f64,
}

impl<L: Label> Estimate<'_, L> {
    /// One pass over the subjects. Returns the fall in loss.
    pub fn relocate(&mut self, most_clusters: usize) -> Result<f64> {
        let blocks = (0..self.labels.len()).into_par_iter().step_by(BLOCK);
        let room = self.k() < most_clusters;
        let wishes: Vec<_> = blocks.map(|start| self.screen(start, room)).collect::<Result<_>>()?;
        let mut wishes: Vec<Wish> = wishes.into_iter().flatten().collect();
        wishes.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let (problem, screened) = (self.problem, self.k());
        let (mut cells, mut gain) = (Vec::new(), 0.0);
        for Wish { subject, target, .. } in wishes {
            problem.control.check()?;
            cells.clear();
            let drawn = problem.draws.iter().zip(&problem.offsets);
            cells.extend(drawn.map(|(draw, offset)| offset + draw.labels[subject].index()));
            let own = self.labels[subject] as usize;
            let opened = screened..(self.k() + 1).min(most_clusters);
            let places: Vec<usize> = [own].into_iter().chain(target).chain(opened).collect();
            let cost = |&place: &usize| match self.clusters.get(place) {
                Some(cluster) => problem.cost(cluster, &cells, u32::from(place == own)),
                None => problem.cost_alone(),
            };
            let costs: Vec<f64> = places.iter().map(cost).collect();
            let best = least(costs.iter().copied());
            if places[best] != own {
                self.transfer(subject, &cells, places[best]);
                gain += costs[0] - costs[best];
            }
        }
        self.drop_empty();
        Ok(gain)
    }

    fn transfer(&mut self, subject: usize, cells: &[usize], place: usize) {
        if place == self.k() {
            self.clusters.push(Cluster::empty(self.problem.cells()));
        }
        let from = &mut self.clusters[self.labels[subject] as usize];
        from.size -= 1;
        cells.iter().for_each(|&cell| from.counts[cell] -= 1);
        let to = &mut self.clusters[place];
        to.size += 1;
        cells.iter().for_each(|&cell| to.counts[cell] += 1);
        self.labels[subject] = place as u32;
    }

    /// The subjects of one block that would lower the score if each alone moved.
    fn screen(&self, start: usize, room: bool) -> Result<Vec<Wish>> {
        let terms = self.problem.terms;
        let labels = &self.labels[start..self.labels.len().min(start + BLOCK)];
        let alone = if room { self.problem.cost_alone() } else { f64::INFINITY };
        let mut elsewhere = vec![(None, alone); labels.len()];
        let mut staying = vec![0.0; labels.len()];
        for (group, clusters) in self.clusters.chunks(LANES).enumerate() {
            let mut sums = vec![Steps::default(); labels.len()];
            vectorised!(|isa| self.sum_steps(isa, clusters, start, &mut sums))?;
            for (i, [joining, leaving]) in sums.iter().enumerate() {
                for (lane, cluster) in clusters.iter().enumerate() {
                    let place = group * LANES + lane;
                    let cost = terms.step(cluster.size) - 2.0 * joining[lane];
                    if place == labels[i] as usize {
                        staying[i] = terms.step(cluster.size - 1) - 2.0 * leaving[lane];
                    } else if cost < elsewhere[i].1 {
                        elsewhere[i] = (Some(place), cost);
                    }
                }
            }
        }
        let options = elsewhere.into_iter().zip(staying).zip(start..);
        let wishes = options.map(|(((target, cost), staying), subject)| Wish {
            subject,
            target,
            gain: staying - cost,
        });
        Ok(wishes.filter(|wish| wish.gain > TIE).collect())
    }

    /// Adds up, for each subject from `start` on, the steps of its cell in every draw.
    #[inline(always)]
    fn sum_steps(
        &self,
        isa: impl Isa,
        clusters: &[Cluster],
        start: usize,
        sums: &mut [Steps],
    ) -> Result<()> {
        let Problem { draws, control, .. } = self.problem;
        let mut tables: [Vec<Steps>; BATCH] = Default::default();
        for first in (0..draws.len()).step_by(BATCH) {
            control.check()?;
            // The last batch is filled up with copies of the last draw, at no weight.
            let mut rows: [&[L]; BATCH] = [&[]; BATCH];
            for (slot, table) in tables.iter_mut().enumerate() {
                let draw = (first + slot).min(draws.len() - 1);
                let weight = if draw == first + slot { draws[draw].weight } else { 0.0 };
                self.problem.tabulate(clusters, draw, weight, table);
                rows[slot] = &draws[draw].labels[start..][..sums.len()];
            }
            for (i, sum) in sums.iter_mut().enumerate() {
                let (mut joining, mut leaving) = (isa.load(sum[0]), isa.load(sum[1]));
                for slot in 0..BATCH {
                    let steps = &tables[slot][rows[slot][i].index()];
                    joining += steps[0];
                    leaving += steps[1];
                }
                *sum = [joining.quad(), leaving.quad()];
            }
        }
        Ok(())
    }
}

impl<L: Label> Problem<'_, L> {
    /// What a subject in these cells adds to the score in `cluster`; `own` is 1 for a member.
    fn cost(&self, cluster: &Cluster, cells: &[usize], own: u32) -> f64 {
        let step = |(&cell, draw): (&usize, &Distinct<L>)| {
            draw.weight * self.terms.step(cluster.counts[cell] - own)
        };
        let shared: f64 = cells.iter().zip(self.draws).map(step).sum();
        self.terms.step(cluster.size - own) - 2.0 * shared
    }

    fn cost_alone(&self) -> f64 {
        -self.terms.step(0)
    }

    fn tabulate(&self, clusters: &[Cluster], draw: usize, weight: f64, table: &mut Vec<Steps>) {
        table.resize(self.draws[draw].k, Steps::default());
        for (lane, cluster) in clusters.iter().enumerate() {
            for (steps, &count) in table.iter_mut().zip(&cluster.counts[self.offsets[draw]..]) {
                steps[0][lane] = weight * self.terms.step(count);
                steps[1][lane] = weight * self.terms.step(count.saturating_sub(1));
            }
        }
    }
}
