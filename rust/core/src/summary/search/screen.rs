//! One vectorised pass over the draws that finds every subject's best other place.

use rayon::prelude::*;

use super::estimate::{Cluster, Estimate, Problem};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::summary::draws::Label;
use crate::{Result, vectorised};

/// Subjects screened together.
const BLOCK: usize = 1024;
/// Draws added up in registers between two stores.
const BATCH: usize = 4;

/// For four clusters: the weighted step in f on joining each, and on leaving each.
type Steps = [Quad; 2];

/// A subject's best place other than its own, and the fall in loss if it alone moved there.
pub(super) struct Wish {
    pub subject: usize,
    /// None stands for a new cluster.
    pub target: Option<usize>,
    pub gain: f64,
}

impl<L: Label> Estimate<'_, L> {
    /// Each subject's wish, greatest gain first. A new cluster is a place if there is `room`.
    pub fn screen(&self, room: bool) -> Result<Vec<Wish>> {
        let starts = (0..self.labels.len()).into_par_iter().step_by(BLOCK);
        let blocks: Vec<_> =
            starts.map(|start| self.screen_block(start, room)).collect::<Result<_>>()?;
        let mut wishes: Vec<Wish> = blocks.into_iter().flatten().collect();
        wishes.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        Ok(wishes)
    }

    fn screen_block(&self, start: usize, room: bool) -> Result<Vec<Wish>> {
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
        Ok(wishes.collect())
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
