//! The marginal likelihoods of all runs that share an end, for the recursion.

use std::sync::Arc;

use super::Regression;
use super::factor::{Lanes, ln_likelihood};
use super::sums::Sums;
use crate::curves::axis::Span;
use crate::curves::segment::Sweep;
use crate::math::lanes::{Isa, LANES};
use crate::vectorised;

pub struct Cells {
    model: Arc<Regression>,
    /// The sums from each node to the next, about their last x. Empty when every cut is a node.
    cells: Vec<Sums>,
}

impl Cells {
    pub(in crate::curves) fn new(model: Arc<Regression>, cuts: &[usize]) -> Self {
        let series = &*model.series;
        let cell = |cuts: &[usize]| {
            let (mut sums, anchor) = (Sums::default(), series.x[cuts[1] - 1]);
            with_terms!(series.terms, |P| series.add::<P>(&mut sums, (cuts[0], cuts[1]), anchor));
            sums
        };
        let is_full = cuts.len() > series.size();
        let cells = if is_full { Vec::new() } else { cuts.windows(2).map(cell).collect() };
        Self { model, cells }
    }

    /// Grows up to four runs leftwards together, one in each lane.
    #[inline(always)]
    fn grow<S: Isa, const P: usize>(
        &self,
        isa: S,
        cuts: &[usize],
        spans: &[Span],
    ) -> Vec<Vec<f64>> {
        let (model, series) = (&*self.model, &*self.model.series);
        let margin = model.prior.margin.unwrap_or(0.0);
        let nodes: [usize; LANES] = std::array::from_fn(|l| spans[l.min(spans.len() - 1)].1);
        let end = isa.load(nodes.map(|node| cuts[node] as f64));
        let last = isa.load(nodes.map(|node| series.x[cuts[node] - 1]));
        let anchor = last + margin;
        // A run's last cell differs from the same cell in a longer run, so each lane starts with it.
        let [a, b, c, d] = nodes.map(|node| {
            series.sums((cuts[node - 1], cuts[node]), series.x[cuts[node] - 1] + margin)
        });
        let mut sums = Sums::gather::<P>(isa, [&a, &b, &c, &d]);
        let lowest = spans.iter().map(|span| span.0).min().unwrap_or(0);
        let highest = spans.iter().map(|span| span.1).max().unwrap_or(0);
        let mut quads = vec![[0.0; LANES]; highest - lowest];
        for node in (lowest..highest).rev() {
            let (start, stop) = (cuts[node], cuts[node + 1]);
            let begun = end.above(stop as f64).select(1.0, 0.0);
            let offset = (series.x[stop - 1] - anchor) * begun;
            if stop - start == 1 {
                sums.add_innovation::<P>(offset, &series.innovations[start].splat(isa), begun);
            } else {
                let cell = Sums::gather::<P>(isa, [&self.cells[node]; LANES]);
                sums.add::<P>(&cell.moved::<P>(offset), begun);
            }
            let mut lanes = Lanes { sums, anchor };
            if model.prior.margin.is_some() {
                lanes.sums =
                    sums.scaled::<P>(1.0 / ((last - series.x[start]).abs() + 2.0 * margin));
            }
            let size = (end - start as f64).max(1.0);
            quads[node - lowest] = ln_likelihood::<S, P>(model, &lanes, size).quad();
        }
        let column = |(lane, &(first, end)): (usize, &Span)| {
            quads[first - lowest..end - lowest].iter().map(|quad| quad[lane]).collect()
        };
        spans.iter().enumerate().map(column).collect()
    }
}

impl Sweep for Cells {
    fn sweep(&self, cuts: &[usize], spans: &[Span]) -> Vec<Vec<f64>> {
        with_terms!(self.model.series.terms, |P| vectorised!(
            |isa| self.grow::<_, P>(isa, cuts, spans)
        ))
    }
}
