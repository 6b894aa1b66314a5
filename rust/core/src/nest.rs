//! Patches gathered into clusters, by a Chinese restaurant process over the patches.
//!
//! The cohesion and the similarity score the patches, and the response scores the clusters. This
//! is close to the enriched Dirichlet process (Wade, Dunson, Petrone and Trippa, 2014).

use crate::math::lanes::{Isa, LANES};
use crate::partition::Partition;
use crate::score::{Gains, UNKNOWN};

/// Which cluster each patch is in.
#[derive(Clone, Debug, Default)]
pub struct Nesting {
    pub mass: f64,
    /// By patch slot, up to a whole block. An empty slot has cluster 0.
    pub cluster_of: Vec<u32>,
    /// The number of patches, by cluster slot.
    pub counts: Vec<u32>,
    /// The slot that a new cluster would take.
    pub open: usize,
}

/// What a subject that is about to move leaves behind.
#[derive(Clone, Copy, Default)]
pub struct Leaving {
    /// Its cluster, if it is alone in its patch, which therefore does not count.
    pub alone_in: Option<usize>,
}

impl Nesting {
    /// Follows a change in the set of patches or in their clusters.
    pub fn recount(&mut self, patches: &Partition, clusters: &Partition) {
        self.cluster_of.clear();
        self.cluster_of.resize(patches.blocks() * LANES, 0);
        self.counts.clear();
        self.counts.resize(clusters.span(), 0);
        self.open = clusters.open();
        for (patch, ids) in patches.occupied() {
            let cluster = clusters.slot_of(ids[0] as usize).expect("a member has a cluster");
            self.cluster_of[patch] = cluster as u32;
            self.counts[cluster] += 1;
        }
    }

    /// Each cluster that a new patch could join, with its prior probability. A subject that is
    /// alone in its cluster keeps that slot as the new one.
    #[inline]
    pub fn shares(&self, leaving: Leaving) -> impl Iterator<Item = (usize, f64)> + Clone {
        let others = self.counts.iter().sum::<u32>() - u32::from(leaving.alone_in.is_some());
        let unit = (self.mass + f64::from(others)).recip();
        let new = leaving.alone_in.filter(|&own| self.counts[own] == 1).unwrap_or(self.open);
        self.counts.iter().enumerate().filter_map(move |(slot, &count)| {
            let count = count - u32::from(leaving.alone_in == Some(slot));
            let weight = if slot == new { self.mass } else { f64::from(count) };
            (weight > 0.0).then_some((slot, weight * unit))
        })
    }

    /// The response's gain from a new patch, given its exact gain in each cluster.
    pub fn gain_of_new_patch(&self, by_cluster: &Gains, leaving: Leaving) -> f64 {
        let top =
            self.shares(leaving).map(|(slot, _)| by_cluster.upper(slot)).fold(f64::MIN, f64::max);
        let terms =
            self.shares(leaving).map(|(slot, share)| share * (by_cluster.upper(slot) - top).exp());
        top + terms.sum::<f64>().ln()
    }

    /// The response's gain from any patch, where `new` stands for a new one.
    pub fn gain_of(&self, patch: usize, new: usize, by_cluster: &Gains, leaving: Leaving) -> f64 {
        match patch == new {
            true => self.gain_of_new_patch(by_cluster, leaving),
            false => by_cluster.upper(self.cluster_of[patch] as usize),
        }
    }

    /// Bounds on the gain from a new patch, as (upper, slack), from any bounds by cluster.
    #[inline(always)]
    pub fn ceiling_of_new_patch(&self, by_cluster: &Gains) -> (f64, f64) {
        let mut top = by_cluster.upper(self.open);
        for (slot, &count) in self.counts.iter().enumerate() {
            if count > 0 && by_cluster.upper(slot) > top {
                top = by_cluster.upper(slot);
            }
        }
        (top, UNKNOWN)
    }

    /// Adds to each patch the gain of its cluster, and `bounds` to the patch `new` instead.
    #[inline(always)]
    pub fn add_gains(
        &self,
        isa: impl Isa,
        by_cluster: &Gains,
        new: usize,
        bounds: (f64, f64),
        by_patch: &mut Gains,
    ) {
        let mut place = new as f64;
        for (gain, clusters) in
            by_patch.blocks.iter_mut().zip(self.cluster_of.as_chunks::<LANES>().0)
        {
            let (mut uppers, mut slacks) = ([0.0; LANES], [0.0; LANES]);
            for lane in 0..LANES {
                let cluster = clusters[lane] as usize;
                (uppers[lane], slacks[lane]) =
                    (by_cluster.upper(cluster), by_cluster.slack(cluster));
            }
            // Whole vectors are written, as the next step reads them whole.
            let is_new = (isa.load([0.0, 1.0, 2.0, 3.0]) - place).abs().below(0.5);
            gain.add(is_new.select(bounds.0, uppers));
            gain.slack = (is_new.select(bounds.1, slacks) + gain.slack).quad();
            place -= LANES as f64;
        }
    }

    /// Adds up a new subject's weights by patch into weights by cluster. `new` is the open patch.
    #[inline]
    pub fn pool(&self, by_patch: &[f64], new: usize, mut add: impl FnMut(usize, f64)) {
        by_patch[..new]
            .iter()
            .zip(&self.cluster_of)
            .for_each(|(&weight, &cluster)| add(cluster as usize, weight));
        self.shares(Leaving::default()).for_each(|(slot, share)| add(slot, share * by_patch[new]));
    }
}
