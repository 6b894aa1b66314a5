//! Relates the clusters of each draw to those of one estimated partition.

use rayon::prelude::*;

use super::Predictor;
use super::draws::Draw;
use crate::Result;
use crate::error::require;
use crate::math::lanes::LANES;
use crate::model::Subjects;
use crate::partition::Partition;

/// How many subjects a draw's cluster shares with an estimated one.
#[derive(Clone, Copy)]
struct Overlap {
    slot: usize,
    estimated: usize,
    count: usize,
}

impl Predictor<'_> {
    /// The number of estimated clusters, and each draw's overlaps that are not empty.
    fn overlaps(&self, estimate: &[u32]) -> Result<(usize, Vec<Vec<Overlap>>)> {
        require(
            estimate.len() == self.model.subjects(),
            "the partition needs one label for each subject",
        )?;
        let estimate = Partition::from_labels(estimate);
        let of_draw = |draw: &Draw| {
            self.control.check()?;
            let (mut overlaps, mut counts) = (Vec::new(), vec![0; draw.clusters]);
            for (estimated, ids) in estimate.occupied() {
                ids.iter().for_each(|&id| counts[self.labels.at(draw.index, id as usize)] += 1);
                let counted = counts
                    .iter_mut()
                    .map(std::mem::take)
                    .enumerate()
                    .filter(|&(_, count)| count > 0);
                overlaps.extend(counted.map(|(slot, count)| Overlap { slot, estimated, count }));
            }
            Ok(overlaps)
        };
        let clusters = estimate.occupied().last().map_or(0, |(slot, _)| slot + 1);
        Ok((clusters, self.draws.each.par_iter().map(of_draw).collect::<Result<_>>()?))
    }

    /// For each draw and estimated cluster, the parameters of the draw's cluster that holds most of it.
    pub fn matched_parameters(&self, estimate: &[u32]) -> Result<Vec<f64>> {
        let (clusters, overlaps) = self.overlaps(estimate)?;
        let score = self.model.likelihood.instantiated();
        self.for_each(
            overlaps.len(),
            clusters * score.size(),
            || (),
            |(), draw, out| {
                let matches = overlaps[draw]
                    .chunk_by(|a, b| a.estimated == b.estimated)
                    .filter_map(|run| run.iter().max_by_key(|overlap| overlap.count));
                for best in matches {
                    let parameters = score.parameters(self.draws.joined.sampled(draw, best.slot));
                    out[best.estimated * score.size()..]
                        .iter_mut()
                        .zip(parameters)
                        .for_each(|(out, value)| *out = value);
                }
            },
        )
    }

    /// For each new row, the probability of each estimated cluster, and last that of a new one.
    /// A draw's cluster stands for the estimated ones in proportion to its members.
    pub fn assignments(&self, new: &Subjects, estimate: &[u32]) -> Result<Vec<f64>> {
        self.model.check(new)?;
        let (clusters, overlaps) = self.overlaps(estimate)?;
        self.for_each(
            new.observations.rows.rows(),
            clusters + 1,
            || self.law(),
            |law, row, out| {
                self.of_new_subject(law, new, row);
                for (((places, _), draw), overlaps) in
                    law.draws.iter().zip(&self.draws.each).zip(&overlaps)
                {
                    let weight =
                        |slot: usize| law.places[places.start + slot / LANES].weight[slot % LANES];
                    for &Overlap { slot, estimated, count } in overlaps {
                        out[estimated] += weight(slot) * count as f64 / draw.size(slot);
                    }
                    out[clusters] += weight(draw.clusters);
                }
            },
        )
    }
}
