//! The cuts that the recursion may use, and the weights of the runs between them.

use std::sync::Arc;

use super::axis::Span;
use super::model::Model;
use super::segment::{Inference, Sweep};
use super::threads::map_chunks;
use crate::error::require;
use crate::math::lanes::LANES;
use crate::{Error, Result};

/// Every cut, or a selection in which each stands for the cuts nearest to it. A *node* is a
/// position in `cuts`.
#[derive(Clone)]
pub struct Grid {
    pub cuts: Vec<usize>,
    ln_gap_weights: Vec<f64>,
    scorer: Arc<dyn Sweep>,
}

/// ln w(s, t), a run's marginal likelihood times its cohesion, for nodes s in `first..end`.
pub(super) struct Column {
    pub first: usize,
    pub end: usize,
    pub values: Vec<f64>,
}

impl Grid {
    pub fn new(model: &Model, cuts: Vec<usize>) -> Result<Self> {
        let spans = cuts.first() == Some(&0) && cuts.last() == Some(&model.size());
        require(spans && cuts.is_sorted_by(|a, b| a < b), "cuts must increase from 0 to m")?;
        let Inference::Collapsed(segment) = model.segment.inference() else {
            return Err(Error::Invalid("this likelihood has no recursion".into()));
        };
        let ln_gap_weights = cuts.iter().map(|&cut| model.axis.gap_weight(cut).ln()).collect();
        Ok(Self { scorer: segment.over(&cuts), ln_gap_weights, cuts })
    }

    /// The same grid with no responses, whose evidence is the sum of the prior. `None` if that is 1.
    pub(super) fn of_prior(&self) -> Option<Self> {
        let has_wide_gap = self.ln_gap_weights.iter().any(|&weight| weight > 0.0);
        has_wide_gap.then(|| Self { scorer: Arc::new(NoResponse), ..self.clone() })
    }

    pub fn is_full(&self) -> bool {
        self.cuts[self.last()] == self.last()
    }

    pub(super) fn last(&self) -> usize {
        self.cuts.len() - 1
    }

    /// How many cuts a node stands for.
    pub(super) fn width(&self, node: usize) -> f64 {
        if node == 0 || node == self.last() {
            return 1.0;
        }
        0.5 * (self.cuts[node + 1] - self.cuts[node - 1]) as f64
    }

    /// A column for each `(first, end)`. Neighbours in the list should overlap, as they share work.
    pub(super) fn columns(&self, spans: &[Span]) -> Vec<Column> {
        let column = |(mut values, &(first, end)): (Vec<f64>, &Span)| {
            if self.ln_gap_weights[end] > 0.0 {
                values.iter_mut().for_each(|value| *value += self.ln_gap_weights[end]);
            }
            Column { first, end, values }
        };
        map_chunks(spans, LANES, |spans| {
            self.scorer.sweep(&self.cuts, spans).into_iter().zip(spans).map(column).collect()
        })
    }
}

impl Column {
    /// Each start node with the run's log weight.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        (self.first..self.end).zip(self.values.iter().copied())
    }
}

/// [`Sweep::sweep`] for a family that scores one run at a time.
pub(super) fn sweep_by(
    cuts: &[usize],
    spans: &[Span],
    ln_marginal: impl Fn(Span) -> f64,
) -> Vec<Vec<f64>> {
    let weight = |start: usize, end: usize| ln_marginal((start, end)) - ((end - start) as f64).ln();
    let column =
        |&(first, end): &Span| cuts[first..end].iter().map(|&s| weight(s, cuts[end])).collect();
    spans.iter().map(column).collect()
}

struct NoResponse;

impl Sweep for NoResponse {
    fn sweep(&self, cuts: &[usize], spans: &[Span]) -> Vec<Vec<f64>> {
        sweep_by(cuts, spans, |_| 0.0)
    }
}
