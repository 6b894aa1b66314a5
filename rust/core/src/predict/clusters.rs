//! Relates the clusters of each draw to those of one estimated partition.

use rayon::prelude::*;

use super::weigh::Workspace;
use super::{New, Predictor, Results};
use crate::Result;
use crate::error::require;
use crate::math::lanes::LANES;
use crate::math::mixture::Kernel;
use crate::partition::{Partition, count_labels};
use crate::response::Law;

/// How many subjects a draw's cluster shares with an estimated one.
#[derive(Clone, Copy)]
struct Overlap {
    slot: usize,
    estimated: usize,
    count: usize,
    /// The same as a share of the draw's cluster.
    share: f64,
}

impl Predictor<'_> {
    /// The number of estimated clusters, and each draw's overlaps that are not empty.
    fn overlaps(&self, estimate: &[u32]) -> Result<(usize, Vec<Vec<Overlap>>)> {
        require(
            estimate.len() == self.model.subjects(),
            "the partition needs one label for each subject",
        )?;
        let (clusters, estimate) = (count_labels(estimate)?, Partition::from_labels(estimate));
        let of_draw = |index: usize| {
            self.control.check()?;
            let draw = &self.draws.each[index];
            let (mut overlaps, mut counts, mut sizes) =
                (Vec::new(), vec![0; draw.clusters], vec![0.0; draw.clusters]);
            draw.patch_sizes
                .iter()
                .enumerate()
                .for_each(|(patch, &size)| sizes[draw.cluster_of(patch)] += f64::from(size));
            for (estimated, ids) in estimate.occupied() {
                ids.iter().for_each(|&id| counts[self.cluster_of(index, id as usize)] += 1);
                let counted = counts
                    .iter_mut()
                    .map(std::mem::take)
                    .enumerate()
                    .filter(|&(_, count)| count > 0);
                overlaps.extend(counted.map(|(slot, count)| Overlap {
                    slot,
                    estimated,
                    count,
                    share: count as f64 / sizes[slot],
                }));
            }
            Ok(overlaps)
        };
        Ok((
            clusters,
            (0..self.draws.each.len()).into_par_iter().map(of_draw).collect::<Result<_>>()?,
        ))
    }

    /// For each draw, and each estimated cluster in turn, the parameters of the draw's cluster
    /// that holds most of it.
    pub fn matched_parameters(&self, estimate: &[u32]) -> Result<Results> {
        let (clusters, overlaps) = self.overlaps(estimate)?;
        let size = self.draws.responses[0].reported.len() / self.draws.each[0].clusters;
        self.for_each(
            overlaps.len(),
            clusters * size,
            || (),
            |(), draw, out| {
                let by_estimate = overlaps[draw].chunk_by(|a, b| a.estimated == b.estimated);
                for best in
                    by_estimate.filter_map(|run| run.iter().max_by_key(|overlap| overlap.count))
                {
                    out[best.estimated * size..][..size].copy_from_slice(
                        &self.draws.responses[draw].reported[best.slot * size..][..size],
                    );
                }
            },
        )
    }

    /// For each case, the probability of each estimated cluster, and last that of a new one.
    /// A draw's cluster stands for the estimated ones in proportion to its members.
    pub fn assignments(&self, new: &New, estimate: &[u32]) -> Result<Results> {
        self.check(new)?;
        let (clusters, overlaps) = self.overlaps(estimate)?;
        self.for_each(
            new.cases,
            clusters + 1,
            || Workspace::new(Law::new(Kernel::Normal)),
            |work, case, out| {
                work.law.clear();
                for row in new.rows_of(case) {
                    self.add_weights(
                        work,
                        new,
                        row,
                        new.subject(case),
                        (new.completions as f64).recip(),
                        false,
                    );
                }
                for share in &work.law.shares {
                    let weight = |slot: usize| {
                        let places = work.law.places[share.places.clone()]
                            .get((slot / LANES).wrapping_sub(share.first_block));
                        places.map_or(0.0, |places| places.weight[slot % LANES])
                    };
                    overlaps[share.draw].iter().for_each(|overlap| {
                        out[overlap.estimated] += weight(overlap.slot) * overlap.share
                    });
                    out[clusters] += weight(self.draws.each[share.draw].clusters);
                }
            },
        )
    }
}
