//! Independent draws from a solution, by sampling each partition's runs from last to first.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};

use super::draws::Draws;
use super::forward::{BATCH, exponentiate};
use super::grid::Column;
use super::recursion::Solution;
use crate::random::{Stream, stream};
use crate::{Control, Result, vectorised};

struct Walker {
    stream: Stream,
    /// The number of runs still to draw.
    k: usize,
    ends: Vec<u32>,
}

impl Solution {
    /// Each draw has a stream of its own, so asking for more leaves the earlier ones as they were.
    pub fn sample(
        &self,
        seed: u64,
        chains: usize,
        draws: u64,
        control: &Control,
    ) -> Result<Vec<Draws>> {
        let whole = &self.forward.states[self.grid.last()];
        let law_of_k = running_totals(whole.shares.iter().copied());
        let mut walkers = Vec::new();
        for chain in 0..chains {
            let key: u64 = stream(seed, chain).random();
            walkers.extend((0..draws).map(|number| {
                let mut stream = Stream::seed_from_u64(key.wrapping_add(number));
                let k = whole.fewest + pick(&law_of_k, &mut stream);
                Walker { stream, k, ends: Vec::with_capacity(k) }
            }));
        }
        let mut waiting =
            BTreeMap::from([(self.grid.last(), (0..walkers.len()).collect::<Vec<_>>())]);
        let mut columns = BTreeMap::new();
        while let Some((end, mut here)) = waiting.pop_last().filter(|(end, _)| *end > 0) {
            control.check()?;
            if !columns.contains_key(&end) {
                let near = waiting.range(end.saturating_sub(BATCH).max(1)..).map(|(&end, _)| end);
                let missing = near.chain([end]).filter(|end| !columns.contains_key(end));
                let spans: Vec<_> = missing.map(|end| (self.forward.firsts[end], end)).collect();
                columns.extend(self.columns(&spans).into_iter().map(|c| (c.end, c)));
            }
            let Some(column) = columns.remove(&end) else { break };
            let weights = self.start_weights(&column);
            here.sort_unstable_by_key(|&index| walkers[index].k);
            let (mut law, mut law_k) = (Vec::new(), 0);
            for index in here {
                let walker = &mut walkers[index];
                if walker.k != law_k {
                    law_k = walker.k;
                    let states = self.forward.states[column.first..].iter();
                    law = running_totals(
                        weights.iter().zip(states).map(|(w, s)| w * s.share(law_k - 1)),
                    );
                }
                walker.ends.push(self.grid.cuts[end] as u32);
                walker.k -= 1;
                waiting
                    .entry(column.first + pick(&law, &mut walker.stream))
                    .or_default()
                    .push(index);
            }
        }
        let mut draws = vec![Draws::default(); chains];
        for (index, walker) in walkers.iter().enumerate() {
            draws[index / (walkers.len() / chains)].push(walker.ends.iter().rev().copied());
        }
        Ok(draws)
    }

    fn start_weights(&self, column: &Column) -> Vec<f64> {
        let mut weights: Vec<f64> =
            column.entries().map(|(s, w)| self.forward.states[s].ln_scale + w).collect();
        let top = weights.iter().copied().fold(f64::MIN, f64::max);
        weights.iter_mut().for_each(|weight| *weight -= top);
        vectorised!(|isa| exponentiate(isa, &mut weights));
        weights
    }
}

pub(super) fn running_totals(weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |total: &mut f64, weight| {
        *total += weight;
        Some(*total)
    };
    weights.scan(0.0, add).collect()
}

/// An index drawn with the weights whose running totals are given.
pub(super) fn pick(totals: &[f64], stream: &mut Stream) -> usize {
    let target = (1.0 - stream.random::<f64>()) * totals[totals.len() - 1];
    totals.partition_point(|&total| total < target)
}
