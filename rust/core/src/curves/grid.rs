//! The cuts that the recursion may use, and the weights of the runs between them.

use rayon::prelude::*;

use super::factor::{Lanes, ln_likelihood};
use super::model::Model;
use super::series::Series;
use super::sums::Sums;
use crate::error::require;
use crate::math::lanes::{Isa, LANES};
use crate::{Result, vectorised};

/// Every cut, or a selection in which each stands for the cuts nearest to it. A *node* is a
/// position in `cuts`.
#[derive(Clone)]
pub struct Grid {
    pub cuts: Vec<usize>,
    /// The sums from each node to the next, about their last x. Empty when every cut is a node.
    cells: Vec<Sums>,
}

/// ln w(s, t), a run's marginal likelihood over its number of values, for nodes s in `first..end`.
pub(super) struct Column {
    pub first: usize,
    pub end: usize,
    pub values: Vec<f64>,
}

impl Grid {
    pub fn full(series: &Series) -> Self {
        Self { cuts: (0..=series.size()).collect(), cells: Vec::new() }
    }

    pub fn new(series: &Series, cuts: Vec<usize>) -> Result<Self> {
        let spans = cuts.first() == Some(&0) && cuts.last() == Some(&series.size());
        require(spans && cuts.is_sorted_by(|a, b| a < b), "cuts must increase from 0 to m")?;
        if cuts.len() > series.size() {
            return Ok(Self::full(series));
        }
        let cells = cuts.windows(2).map(|c| series.sums(c[0], c[1], series.x[c[1] - 1])).collect();
        Ok(Self { cuts, cells })
    }

    pub fn is_full(&self) -> bool {
        self.cells.is_empty()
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
    pub(super) fn columns(&self, model: &Model, spans: &[(usize, usize)]) -> Vec<Column> {
        let quads = spans.par_chunks(LANES).flat_map_iter(|spans| {
            with_terms!(model.prior.terms(), |P| vectorised!(
                |isa| self.sweep::<_, P>(isa, model, spans)
            ))
        });
        quads.collect()
    }

    /// Grows up to four runs leftwards together, one in each lane.
    #[inline(always)]
    fn sweep<S: Isa, const P: usize>(
        &self,
        isa: S,
        model: &Model,
        spans: &[(usize, usize)],
    ) -> Vec<Column> {
        let series = &*model.series;
        let ends: [usize; LANES] =
            std::array::from_fn(|l| self.cuts[spans[l.min(spans.len() - 1)].1]);
        let end = isa.load(ends.map(|end| end as f64));
        let last = isa.load(ends.map(|end| series.x[end - 1]));
        let anchor = last + model.prior.margin.unwrap_or(0.0);
        let lowest = spans.iter().map(|span| span.0).min().unwrap_or(0);
        let highest = spans.iter().map(|span| span.1).max().unwrap_or(0);
        let mut quads = vec![[0.0; LANES]; highest - lowest];
        let mut sums = Sums::filled(isa.splat(0.0));
        for node in (lowest..highest).rev() {
            let (start, stop) = (self.cuts[node], self.cuts[node + 1]);
            let size = end - start as f64;
            let begun = size.above(0.0).select(1.0, 0.0);
            let offset = (series.x[stop - 1] - anchor) * begun;
            if stop - start == 1 {
                let [count, sum, squares] = series.totals[start];
                sums.add_value::<P>(offset, [begun * count, begun * sum, begun * squares]);
            } else {
                sums.add_moved::<P>(
                    Sums::gather::<P>(isa, [&self.cells[node]; LANES]),
                    offset,
                    begun,
                );
            }
            let mut lanes = Lanes { sums, anchor };
            if let Some(margin) = model.prior.margin {
                lanes.sums =
                    sums.scaled::<P>(1.0 / ((last - series.x[start]).abs() + 2.0 * margin));
            }

            quads[node - lowest] = ln_likelihood::<S, P>(model, &lanes, size.max(1.0)).quad();
        }
        let column = |(lane, &(first, end)): (usize, &(usize, usize))| {
            let values =
                quads[first - lowest..end - lowest].iter().map(|quad| quad[lane]).collect();
            Column { first, end, values }
        };
        spans.iter().enumerate().map(column).collect()
    }
}

impl Column {
    /// Each start node with the run's log weight.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        (self.first..self.end).zip(self.values.iter().copied())
    }
}
