//! The sums of any run, in a time that does not grow with n.
//!
//! Within a run the noise is a stationary Ornstein–Uhlenbeck process, which is AR(1) where x is
//! evenly spaced. The process is reversible, so a run's density is that of its last value times
//! that of each other value given the next. Tied rows carry the process in their mean.

use serde::Deserialize;

use super::sums::{Innovation, Sums};
use crate::curves::axis::{Span, Spot};
use crate::curves::data::{Data, Totals};

const LARGEST_BLOCK: usize = 48;

/// Neighbours a distance d apart have correlation exp(−max(d, `least_gap`) / `length`).
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correlation {
    pub length: f64,
    /// Without it, two values that happen to be very close could not differ.
    pub least_gap: f64,
    /// Predictions in a wider gap than this, or beyond the data, carry on their neighbours' noise.
    /// Others are of the curve with fresh noise.
    pub bridged_gap: f64,
}

/// A value whose residual, times `weight`, is expected to carry over to a new x.
pub struct Neighbour {
    pub x: f64,
    pub y: f64,
    pub correlation: f64,
    pub weight: f64,
}

impl Correlation {
    pub fn at(&self, distance: f64) -> f64 {
        (-distance.max(self.least_gap) / self.length).exp()
    }
}

#[derive(Clone)]
pub struct Series {
    pub x: Vec<f64>,
    pub totals: Vec<Totals>,
    pub terms: usize,
    pub correlation: Option<Correlation>,
    /// Each value given the next.
    pub(super) innovations: Vec<Innovation>,
    block: usize,
    /// A disjoint sparse table. Level 0 holds each block about its first x. Level l holds the
    /// blocks from each one to the middle of its group of 2ˡ, about the x at that middle.
    levels: Vec<Vec<Sums>>,
}

impl Series {
    pub fn new(data: &Data, terms: usize, correlation: Option<Correlation>) -> Self {
        let (x, totals) = (data.x.clone(), data.totals.clone());
        let block = (x.len() / 128).clamp(if terms > 4 { 8 } else { 1 }, LARGEST_BLOCK);
        let (innovations, levels) = (Vec::new(), Vec::new());
        let mut series = Self { x, totals, terms, correlation, innovations, block, levels };
        series.tabulate();
        series
    }

    /// A copy of some values whose table is quick to rebuild, for a response that changes.
    pub(super) fn changeable(&self, (start, end): Span) -> Self {
        let (x, totals) = (self.x[start..end].to_vec(), self.totals[start..end].to_vec());
        let block = self.block.max(16);
        Self { x, totals, block, innovations: Vec::new(), levels: Vec::new(), ..*self }
    }

    /// The number of distinct values, m.
    pub fn size(&self) -> usize {
        self.x.len()
    }

    /// The innovation of rows with these totals, given those at some distance beyond them.
    #[inline(always)]
    pub(super) fn innovation(&self, here: &Totals, beyond: Option<(f64, &Totals)>) -> Innovation {
        let (count, own) = (here.count, if here.count == 1.0 { 1.0 } else { here.count.sqrt() });
        let (response, squares) = (here.sum / own, here.squares + here.blur);
        let alone = Innovation { own, response, squares, count, ..Innovation::default() };
        let (Some(correlation), Some((gap, next))) = (self.correlation, beyond) else {
            return alone;
        };
        let phi = correlation.at(gap);
        let (precision, root) = (1.0 / (1.0 - phi * phi), next.count.sqrt());
        let scale = precision.sqrt();
        let innovation = scale * (response - phi * next.sum / root);
        let blur = here.blur / count;
        let within = (here.squares - response * response).max(0.0) + here.blur - blur;
        let blur = precision * (blur + phi * phi * next.blur / next.count);
        Innovation {
            own: scale * own,
            next: -scale * phi * root,
            gap,
            response: innovation,
            squares: within + blur + innovation * innovation,
            count,
            ln_jacobian: scale.ln(),
        }
    }

    /// Whether noise carries over to a new x.
    #[inline]
    pub fn is_bridged(&self, spot: &Spot) -> bool {
        let (x, index) = (&self.x, spot.index);
        let is_far =
            |c: Correlation| index % x.len() == 0 || x[index] - x[index - 1] > c.bridged_gap;
        !spot.is_seen && self.correlation.is_some_and(is_far)
    }

    /// The values of a run whose noise carries over to a new x that is bridged.
    pub fn neighbours(&self, (start, end): Span, spot: &Spot) -> impl Iterator<Item = Neighbour> {
        let (x, index, correlation) = (&self.x, spot.index, self.correlation);
        let sides = [(index > start).then(|| index - 1), (index < end).then_some(index)];
        let [left, right] =
            sides.map(|side| side.zip(correlation).map(|(v, c)| (v, c.at((x[v] - spot.x).abs()))));
        [(left, right), (right, left)].into_iter().filter_map(|(this, other)| {
            let ((value, near), far) = (this?, other.map_or(0.0, |other| other.1));
            let weight = near * (1.0 - far * far) / (1.0 - (near * far).powi(2));
            let y = self.totals[value].sum / self.totals[value].count;
            Some(Neighbour { x: self.x[value], y, correlation: near, weight })
        })
    }

    /// Brings the table up to date with `totals`.
    pub(super) fn tabulate(&mut self) {
        let mut innovations = std::mem::take(&mut self.innovations);
        innovations.clear();
        innovations.extend(self.totals.iter().enumerate().map(|(value, totals)| {
            let next = self.totals.get(value + 1);
            self.innovation(totals, next.map(|next| (self.x[value + 1] - self.x[value], next)))
        }));
        self.innovations = innovations;
        with_terms!(self.terms, |P| self.tabulate_terms::<P>());
    }

    fn tabulate_terms<const P: usize>(&mut self) {
        let (block, blocks) = (self.block, self.size() / self.block);
        let mut levels = std::mem::take(&mut self.levels);
        let depth = blocks.next_power_of_two().ilog2() as usize;
        levels.resize_with(depth + 1, || vec![Sums::default(); blocks]);
        let (base, upper) = levels.split_at_mut(1);
        for (index, sums) in base[0].iter_mut().enumerate() {
            *sums = Sums::default();
            self.scan::<P>(sums, index * block, (index + 1) * block, self.x[index * block]);
        }
        for (level, entries) in upper.iter_mut().enumerate() {
            let half = 1 << level;
            for middle in (half..blocks).step_by(2 * half) {
                let mut extend = |sums: &mut Sums, index: usize| {
                    let offset = self.x[index * block] - self.x[middle * block];
                    sums.add::<P>(&base[0][index].moved::<P>(offset), 1.0);
                    entries[index] = *sums;
                };
                let (mut left, mut right) = (Sums::default(), Sums::default());
                (middle - half..middle).rev().for_each(|index| extend(&mut left, index));
                (middle..blocks.min(middle + half)).for_each(|index| extend(&mut right, index));
            }
        }
        self.levels = levels;
    }

    #[inline(always)]
    fn scan<const P: usize>(&self, sums: &mut Sums, start: usize, end: usize, anchor: f64) {
        for (x, innovation) in self.x[start..end].iter().zip(&self.innovations[start..end]) {
            sums.add_innovation::<P>(x - anchor, innovation, 1.0);
        }
    }

    /// Adds the values `start..end`, each given the next, to sums about `anchor`.
    pub(super) fn add<const P: usize>(&self, sums: &mut Sums, (start, end): Span, anchor: f64) {
        let block = self.block;
        if end - start <= 2 * block {
            return self.scan::<P>(sums, start, end, anchor);
        }
        let (first, last) = (start.div_ceil(block), end / block - 1);
        self.scan::<P>(sums, start, first * block, anchor);
        self.scan::<P>(sums, (last + 1) * block, end, anchor);
        let (mut inner, mut middle) = (self.levels[0][first], first);
        if let Some(level) = (first ^ last).checked_ilog2() {
            let entries = &self.levels[level as usize + 1];
            (inner, middle) = (entries[first], last >> level << level);
            inner.add::<P>(&entries[last], 1.0);
        }
        sums.add::<P>(&inner.moved::<P>(self.x[middle * block] - anchor), 1.0);
    }

    /// The sums of the run `start..end` about `anchor`.
    pub(super) fn sums(&self, (start, end): Span, anchor: f64) -> Sums {
        let (mut sums, last) = (Sums::default(), self.innovation(&self.totals[end - 1], None));
        with_terms!(self.terms, |P| {
            sums.add_innovation::<P>(self.x[end - 1] - anchor, &last, 1.0);
            self.add::<P>(&mut sums, (start, end - 1), anchor);
        });
        sums
    }

    /// Takes one row, with response `y` at `value`, out of the sums of `run`.
    pub(super) fn remove(&self, sums: &mut Sums, run: Span, anchor: f64, value: usize, y: f64) {
        let whole = self.totals[value];
        let rest = Totals {
            count: whole.count - 1.0,
            sum: whole.sum - y,
            squares: whole.squares - y * y,
            blur: whole.blur * (1.0 - whole.count.recip()),
            ..whole
        };
        let at = |value: usize| (self.x[value], &self.totals[value]);
        let before = (value > run.0 && self.correlation.is_some()).then(|| at(value - 1));
        let after = (value + 1 < run.1).then(|| at(value + 1));
        for (here, weight) in [(Some(&whole), -1.0), ((rest.count > 0.0).then_some(&rest), 1.0)] {
            let here = here.map(|totals| (self.x[value], totals));
            for (this, next) in [(before, here.or(after)), (here, after)] {
                let Some((x, totals)) = this else { continue };
                let innovation = self.innovation(totals, next.map(|next| (next.0 - x, next.1)));
                with_terms!(self.terms, |P| sums.add_innovation::<P>(
                    x - anchor,
                    &innovation,
                    weight
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::curves::TERMS;

    #[test]
    fn tabulated_sums_match_a_scan_far_from_the_origin() {
        for size in [1, 2, 7, 300, 1500, 9001] {
            let x: Vec<f64> = (0..size).map(|i| 1e9 + (i as f64).powf(1.3)).collect();
            let row = Totals { count: 1.0, squares: 9.0, exposure: 1.0, ..Totals::default() };
            let totals = (0..size).map(|i| Totals { sum: 2.0 + (i as f64).sin(), ..row }).collect();
            let correlation = Some(Correlation { length: 0.5, least_gap: 0.1, bridged_gap: 1.0 });
            let series = Series::new(&Data::new(x, totals).unwrap(), TERMS, correlation);
            for step in 0..200 {
                let start = step * 7919 % size;
                let end = start + 1 + step * step * 31 % (size - start);
                let (anchor, [mut plain, mut fast]) = (series.x[end - 1], [Sums::default(); 2]);
                series.scan::<TERMS>(&mut plain, start, end, anchor);
                series.add::<TERMS>(&mut fast, (start, end), anchor);
                for (i, j) in (0..TERMS).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    for (a, b) in [(fast.xx(i, j), plain.xx(i, j)), (fast.xy[i], plain.xy[i])] {
                        assert!((a - b).abs() <= 1e-9 * b.abs(), "{size}: {start}..{end}");
                    }
                }
            }
        }
    }
}
