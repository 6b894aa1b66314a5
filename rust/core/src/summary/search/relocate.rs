//! Moves subjects. The screen says which to try, and each is weighed against the current counts.

use std::collections::BTreeMap;

use super::estimate::{Cluster, Estimate, Problem};
use super::screen::Wish;
use crate::Result;
use crate::summary::draws::{Distinct, Label};
use crate::summary::loss::{TIE, least};

impl<L: Label> Estimate<'_, L> {
    /// Moves each subject that gains by moving alone. Returns the fall in loss.
    pub fn relocate(&mut self, most_clusters: usize) -> Result<f64> {
        let (problem, screened) = (self.problem, self.k());
        let wishes = self.screen(screened < most_clusters)?;
        let mut gain = 0.0;
        for Wish { subject, target, .. } in wishes.into_iter().take_while(|wish| wish.gain > TIE) {
            let cells = problem.cells_of(subject)?;
            let own = self.labels[subject] as usize;
            let opened = screened..(self.k() + 1).min(most_clusters);
            let places: Vec<usize> = [own].into_iter().chain(target).chain(opened).collect();
            let costs: Vec<f64> = places.iter().map(|&to| self.cost(subject, &cells, to)).collect();
            let best = least(costs.iter().copied());
            if places[best] != own {
                self.transfer(subject, &cells, places[best]);
                gain += costs[0] - costs[best];
            }
        }
        self.drop_empty();
        Ok(gain)
    }

    /// Moves groups that gain only together, as Kernighan and Lin do: subjects that lean from one
    /// cluster to another go over in turn, even at a loss, and the best stage is kept. Returns the
    /// fall in loss.
    pub fn shift_groups(&mut self) -> Result<f64> {
        let mut queues: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for Wish { subject, target, .. } in self.screen(false)? {
            if let Some(to) = target {
                queues.entry((self.labels[subject] as usize, to)).or_default().push(subject);
            }
        }
        let patience = (self.labels.len() / 50).clamp(32, 500);
        let mut gain = 0.0;
        for ((from, to), queue) in queues {
            let (mut changes, mut losing) = (vec![0.0], 0);
            for &subject in &queue {
                let cells = self.problem.cells_of(subject)?;
                let change = self.cost(subject, &cells, to) - self.cost(subject, &cells, from);
                self.transfer(subject, &cells, to);
                changes.push(changes[changes.len() - 1] + change);
                losing = if change < 0.0 { 0 } else { losing + 1 };
                if losing == patience {
                    break;
                }
            }
            let kept = least(changes.iter().copied());
            for &subject in &queue[kept..changes.len() - 1] {
                self.transfer(subject, &self.problem.cells_of(subject)?, from);
            }
            gain -= changes[kept];
        }
        self.drop_empty();
        Ok(gain)
    }

    /// What the subject, which lies in `cells`, adds to the loss in cluster `place` or a new one.
    fn cost(&self, subject: usize, cells: &[usize], place: usize) -> f64 {
        let Problem { draws, terms, .. } = self.problem;
        let Some(cluster) = self.clusters.get(place) else { return self.problem.cost_alone() };
        let own = u32::from(self.labels[subject] as usize == place);
        let step = |(&cell, draw): (&usize, &Distinct<L>)| {
            draw.weight * terms.step(cluster.counts[cell] - own)
        };
        terms.step(cluster.size - own) - 2.0 * cells.iter().zip(*draws).map(step).sum::<f64>()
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
}
