//! Merges whole clusters.

use super::estimate::{Cluster, Estimate};
use crate::Result;
use crate::summary::draws::Label;
use crate::summary::loss::least;

/// The path costs k³, so finer estimates rely on single moves alone.
const MOST_CLUSTERS: usize = 512;

/// The cluster that stays, and the later one that it takes in.
type Merge = (usize, usize);

/// A cluster beside the cells in which it has members.
struct Sparse {
    cluster: Cluster,
    occupied: Vec<u32>,
}

impl Sparse {
    fn new(cluster: Cluster) -> Self {
        let cells = 0..cluster.counts.len() as u32;
        let occupied = cells.filter(|&cell| cluster.counts[cell as usize] > 0).collect();
        Self { cluster, occupied }
    }
}

impl<L: Label> Estimate<'_, L> {
    /// Merges greedily down to one cluster, keeps the best stage, and says whether that is a new
    /// one. The variation of information can fall after several merges that each raise it.
    pub fn merge(&mut self) -> Result<bool> {
        if self.k() > MOST_CLUSTERS {
            return Ok(false);
        }
        let (mut path, scores) = self.merge_path()?;
        path.truncate(least(scores));
        let mut places: Vec<u32> = (0..self.k() as u32).collect();
        for &(kept, gone) in &path {
            absorb(&mut self.clusters, kept, gone);
            places.iter_mut().filter(|place| **place == gone as u32).for_each(|p| *p = kept as u32);
        }
        self.labels.iter_mut().for_each(|label| *label = places[*label as usize]);
        self.drop_empty();
        Ok(!path.is_empty())
    }

    /// The merges in order, and the change in score after none, one, two... of them.
    fn merge_path(&self) -> Result<(Vec<Merge>, Vec<f64>)> {
        let mut parts: Vec<Sparse> = self.clusters.iter().cloned().map(Sparse::new).collect();
        let mut pairs = Vec::new();
        for b in 0..parts.len() {
            for a in 0..b {
                pairs.push((a, b, self.merge_cost(&parts[a], &parts[b])?));
            }
        }
        let (mut path, mut scores) = (Vec::new(), vec![0.0]);
        while !pairs.is_empty() {
            let (kept, gone, cost) = pairs[least(pairs.iter().map(|pair| pair.2))];
            scores.push(scores[path.len()] + cost);
            path.push((kept, gone));
            let take = |part: &mut Sparse| std::mem::replace(&mut part.cluster, Cluster::empty(0));
            let mut united = take(&mut parts[kept]);
            united.absorb(&mut take(&mut parts[gone]));
            parts[kept] = Sparse::new(united);
            pairs.retain(|&(a, b, _)| a != gone && b != gone);
            for (a, b, cost) in pairs.iter_mut().filter(|(a, b, _)| *a == kept || *b == kept) {
                *cost = self.merge_cost(&parts[*a], &parts[*b])?;
            }
        }
        Ok((path, scores))
    }

    fn merge_cost(&self, a: &Sparse, b: &Sparse) -> Result<f64> {
        self.problem.control.check()?;
        let (terms, weights) = (self.problem.terms, &self.problem.weights);
        let cells = if a.occupied.len() < b.occupied.len() { &a.occupied } else { &b.occupied };
        let (a, b) = (&a.cluster, &b.cluster);
        let change = |cell: usize| weights[cell] * terms.union(a.counts[cell], b.counts[cell]);
        let shared: f64 = cells.iter().map(|&cell| change(cell as usize)).sum();
        Ok(terms.union(a.size, b.size) - 2.0 * shared)
    }
}

/// `kept` comes before `gone`.
fn absorb(clusters: &mut [Cluster], kept: usize, gone: usize) {
    let (before, after) = clusters.split_at_mut(gone);
    before[kept].absorb(&mut after[0]);
}
