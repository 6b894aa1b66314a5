//! A candidate partition, with the counts that make its score cheap to update.

use crate::summary::draws::{Distinct, Label};
use crate::summary::loss::Terms;
use crate::summary::overlap::{Members, Tally};
use crate::{Control, Result};

/// The draws' clusters, laid end to end, are the *cells*.
pub(super) struct Problem<'a, L> {
    pub draws: &'a [Distinct<'a, L>],
    pub terms: &'a Terms,
    pub control: &'a Control,
    /// Each draw's first cell.
    pub offsets: Vec<usize>,
    /// The weight of each cell's draw.
    pub weights: Vec<f64>,
}

impl<'a, L: Label> Problem<'a, L> {
    pub fn new(draws: &'a [Distinct<'a, L>], terms: &'a Terms, control: &'a Control) -> Self {
        let (mut offsets, mut weights) = (Vec::new(), Vec::new());
        for draw in draws {
            offsets.push(weights.len());
            weights.extend(std::iter::repeat_n(draw.weight, draw.k));
        }
        Self { draws, terms, control, offsets, weights }
    }

    pub fn cells(&self) -> usize {
        self.weights.len()
    }

    /// The subject's cell in each draw.
    pub fn cells_of(&self, subject: usize) -> Result<Vec<usize>> {
        self.control.check()?;
        let drawn = self.draws.iter().zip(&self.offsets);
        Ok(drawn.map(|(draw, offset)| offset + draw.labels[subject].index()).collect())
    }

    /// What a subject adds to the loss in a cluster of its own.
    pub fn cost_alone(&self) -> f64 {
        -self.terms.step(0)
    }
}

#[derive(Clone)]
pub(super) struct Cluster {
    pub size: u32,
    /// Its members in each cell.
    pub counts: Vec<u32>,
}

impl Cluster {
    pub fn empty(cells: usize) -> Self {
        Self { size: 0, counts: vec![0; cells] }
    }

    /// Takes every member of `other`.
    pub fn absorb(&mut self, other: &mut Self) {
        self.size += std::mem::take(&mut other.size);
        for (own, theirs) in self.counts.iter_mut().zip(&mut other.counts) {
            *own += std::mem::take(theirs);
        }
    }
}

pub(super) struct Estimate<'a, L> {
    pub problem: &'a Problem<'a, L>,
    pub labels: Vec<u32>,
    pub clusters: Vec<Cluster>,
}

impl<'a, L: Label> Estimate<'a, L> {
    pub fn new(problem: &'a Problem<'a, L>, labels: Vec<u32>) -> Result<Self> {
        let members = Members::new(&labels)?;
        let sized = |members: &Vec<u32>| Cluster {
            size: members.len() as u32,
            ..Cluster::empty(problem.cells())
        };
        let mut clusters: Vec<Cluster> = members.0.iter().map(sized).collect();
        let mut tally = Tally::default();
        for (draw, offset) in problem.draws.iter().zip(&problem.offsets) {
            problem.control.check()?;
            members.intersect(draw.labels, draw.k, &mut tally, |cluster, label, size| {
                clusters[cluster].counts[offset + label] = size;
            });
        }
        let mut estimate = Self { problem, labels, clusters };
        estimate.drop_empty();
        Ok(estimate)
    }

    pub fn k(&self) -> usize {
        self.clusters.len()
    }

    /// The mean distance to the draws.
    pub fn loss(&self) -> f64 {
        let Problem { terms, weights, .. } = self.problem;
        let weighted = |counts: &[u32]| -> f64 {
            counts.iter().zip(weights).map(|(&count, weight)| weight * terms.at(count)).sum()
        };
        let (mut score, mut cell_sizes) = (0.0, vec![0; weights.len()]);
        for Cluster { size, counts } in &self.clusters {
            score += terms.at(*size) - 2.0 * weighted(counts);
            cell_sizes.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        score + weighted(&cell_sizes)
    }

    /// Moves subjects and merges clusters until no merge helps and a pass of moves gains no more
    /// than `tolerance` times the loss. An eager descent merges before the moves have stalled. That
    /// spares them slow work, but may join clusters that a few more moves would have told apart.
    pub fn descend(&mut self, most_clusters: usize, tolerance: f64, is_eager: bool) -> Result<()> {
        let enough = tolerance * self.loss().max(0.0);

        for pass in 1usize.. {
            let stalled = self.relocate(most_clusters)? <= enough;
            let merged = (stalled || (is_eager && pass.is_power_of_two())) && self.merge()?;
            if stalled && !merged {
                break;
            }
        }
        Ok(())
    }

    /// Descends, and shifts groups whenever that stalls.
    pub fn polish(&mut self, most_clusters: usize, tolerance: f64) -> Result<()> {
        loop {
            self.descend(most_clusters, tolerance, true)?;
            if self.shift_groups()? <= 10.0 * tolerance * self.loss().max(0.0) {
                return Ok(());
            }
        }
    }

    pub fn drop_empty(&mut self) {
        let mut kept = 0;
        let place = |cluster: &Cluster| {
            let place = kept;
            kept += u32::from(cluster.size > 0);
            place
        };
        let places: Vec<u32> = self.clusters.iter().map(place).collect();
        self.clusters.retain(|cluster| cluster.size > 0);
        self.labels.iter_mut().for_each(|label| *label = places[*label as usize]);
    }
}
