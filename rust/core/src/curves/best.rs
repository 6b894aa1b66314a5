//! The most probable partitions: a forward pass with max for Σ, then a best-first search back.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::forward::BATCH;
use super::recursion::Solution;
use crate::{Control, Result};

/// The last runs of a partition, back to `node`, which `k` earlier runs must reach.
struct Tail {
    /// The log weight of the best partition that ends in this way.
    bound: f64,
    ln_weight: f64,
    node: usize,
    k: usize,
    /// The position, among the tails already expanded, of this one without its first run.
    parent: Option<usize>,
}

impl Ord for Tail {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bound.total_cmp(&other.bound).then(other.node.cmp(&self.node))
    }
}

impl PartialOrd for Tail {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Tail {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Tail {}

impl Solution {
    /// Up to `count` partitions, best first, each as its probability and the ends of its runs.
    pub fn most_probable(&self, count: usize, control: &Control) -> Result<Vec<(f64, Vec<usize>)>> {
        let (best, states, last) =
            (self.best_weights(control)?, &self.forward.states, self.grid.last());
        let whole = |(&bound, k)| Tail { bound, ln_weight: 0.0, node: last, k, parent: None };
        let mut heap: BinaryHeap<Tail> =
            best[last].iter().zip(states[last].fewest..).map(whole).collect();
        let (mut expanded, mut found) = (Vec::<Tail>::new(), Vec::new());
        while let Some(tail) =
            heap.pop().filter(|tail| found.len() < count && tail.bound.is_finite())
        {
            control.check()?;
            if tail.node == 0 {
                let path = std::iter::successors(tail.parent, |&index| expanded[index].parent);
                let ends = path.map(|index| self.grid.cuts[expanded[index].node]).collect();
                found.push(((tail.ln_weight - states[last].ln_scale).exp().min(1.0), ends));
                continue;
            }
            let (k, parent) = (tail.k - 1, Some(expanded.len()));
            let span = (self.forward.firsts[tail.node], tail.node);
            let mut longer = Vec::new();
            for (node, run) in self.columns(&[span])[0].entries() {
                if let Some(before) = best[node].get(k.wrapping_sub(states[node].fewest)) {
                    let ln_weight = tail.ln_weight + run + self.model.axis.opening(k).ln();
                    longer.push(Tail { bound: before + ln_weight, ln_weight, node, k, parent });
                }
            }
            longer.sort_unstable_by(|a, b| b.cmp(a));
            heap.extend(longer.into_iter().take(count - found.len()));
            expanded.push(tail);
        }
        Ok(found)
    }

    /// The log weight of the best partition that reaches each state.
    fn best_weights(&self, control: &Control) -> Result<Vec<Vec<f64>>> {
        let states = &self.forward.states;
        let mut best = vec![Vec::new(); states.len()];
        best[0].push(0.0);
        let ascending: Vec<_> = self.spans.iter().rev().copied().collect();
        for spans in ascending.chunks(BATCH) {
            control.check()?;
            for column in self.columns(spans) {
                let state = &states[column.end];
                let mut weights = vec![f64::NEG_INFINITY; state.shares.len()];
                for (start, run) in column.entries() {
                    let (here, there) = super::recursion::overlap(&states[start], state);
                    for (weight, before) in
                        weights[there..].iter_mut().zip(best[start].iter().skip(here))
                    {
                        *weight = weight.max(before + run);
                    }
                }
                for (weight, k) in weights.iter_mut().zip(state.fewest..) {
                    *weight += self.model.axis.opening(k - 1).ln();
                }
                best[column.end] = weights;
            }
        }
        Ok(best)
    }
}
