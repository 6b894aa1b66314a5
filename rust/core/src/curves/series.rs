//! The data, by distinct value of x, with the sums of any run in a time that does not grow with n.

use super::sample::running_totals;
use super::sums::Sums;
use crate::Result;
use crate::error::require;

/// The count, Σ y and Σ y² of the rows at one value of x.
pub type Totals = [f64; 3];

const LARGEST_BLOCK: usize = 32;

#[derive(Clone)]
pub struct Series {
    pub(super) x: Vec<f64>,
    pub(super) totals: Vec<Totals>,
    pub(super) terms: usize,
    block: usize,
    /// A disjoint sparse table. Level 0 holds each block about its first x. Level l holds the
    /// blocks from each one to the middle of its group of 2ˡ, about the x at that middle.
    levels: Vec<Vec<Sums>>,
}

impl Series {
    /// `terms` is the most coefficients that any prior for this series will have.
    pub fn new(x: Vec<f64>, totals: Vec<Totals>, terms: usize) -> Result<Self> {
        require(!x.is_empty() && x.len() == totals.len(), "each value of x needs its totals")?;
        require(u32::try_from(x.len()).is_ok(), "x has too many values")?;
        require(x.is_sorted_by(|a, b| a < b), "the values of x must increase")?;
        let finite = x.iter().chain(totals.as_flattened()).all(|value| value.is_finite());
        require(finite, "x and the response must be finite")?;
        require(terms <= super::TERMS, "a run has at most 8 coefficients")?;
        let block = (x.len() / 256).clamp(1, LARGEST_BLOCK);
        let mut series = Self { x, totals, terms, block, levels: Vec::new() };
        series.tabulate();
        Ok(series)
    }

    /// A copy whose table is quick to rebuild, for a response that changes.
    pub(super) fn changeable(&self) -> Self {
        let (x, totals) = (self.x.clone(), self.totals.clone());
        let block = self.block.max(LARGEST_BLOCK / 2);
        Self { x, totals, terms: self.terms, block, levels: Vec::new() }
    }

    /// The number of distinct values, m.
    pub fn size(&self) -> usize {
        self.x.len()
    }

    /// Brings the table up to date with `totals`.
    pub(super) fn tabulate(&mut self) {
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
                    sums.add_moved::<P>(base[0][index], offset, 1.0);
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
        for (x, totals) in self.x[start..end].iter().zip(&self.totals[start..end]) {
            sums.add_value::<P>(x - anchor, *totals);
        }
    }

    /// Adds the values `start..end` to sums about `anchor`.
    #[inline(always)]
    pub(super) fn add<const P: usize>(
        &self,
        sums: &mut Sums,
        start: usize,
        end: usize,
        anchor: f64,
    ) {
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
            inner.add::<P>(&entries[last]);
        }
        sums.add_moved::<P>(inner, self.x[middle * block] - anchor, 1.0);
    }

    /// The sums of the values `start..end` about `anchor`.
    pub(super) fn sums(&self, start: usize, end: usize, anchor: f64) -> Sums {
        let mut sums = Sums::default();
        with_terms!(self.terms, |P| self.add::<P>(&mut sums, start, end, anchor));
        sums
    }

    /// The number of rows before each cut.
    pub(super) fn rows_before(&self) -> Vec<f64> {
        running_totals(std::iter::once(0.0).chain(self.totals.iter().map(|totals| totals[0])))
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
            let totals = (0..size).map(|i| [1.0, 2.0 + (i as f64).sin(), 9.0]).collect();
            let series = Series::new(x, totals, TERMS).unwrap();
            for step in 0..200 {
                let start = step * 7919 % size;
                let end = start + 1 + step * step * 31 % (size - start);
                let (anchor, mut plain) = (series.x[end - 1], Sums::default());
                series.scan::<TERMS>(&mut plain, start, end, anchor);
                let fast = series.sums(start, end, anchor);
                for (a, b) in fast.x.iter().chain(&fast.xy).zip(plain.x.iter().chain(&plain.xy)) {
                    assert!((a - b).abs() <= 1e-9 * b.abs(), "{size}: {start}..{end}");
                }
            }
        }
    }
}
