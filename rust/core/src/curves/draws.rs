//! Sampled partitions, stored as the ends of their runs.

use std::collections::BTreeMap;

use super::Polynomial;
use super::model::Model;
use super::runs::Overview;
use super::segment::Inference;
use crate::Result;
use crate::error::require;

#[derive(Clone, Debug, Default)]
pub struct Draws {
    /// The number of runs in each draw.
    pub counts: Vec<u32>,
    /// The end of each run, draw after draw.
    pub ends: Vec<u32>,
    /// For a family with a latent response, each run's coefficients in its own variable. Otherwise empty.
    pub coefficients: Vec<Polynomial>,
}

#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub ends: &'a [u32],
    pub coefficients: &'a [Polynomial],
}

impl Draws {
    pub(super) fn push(&mut self, ends: impl ExactSizeIterator<Item = u32>) {
        self.counts.push(ends.len() as u32);
        self.ends.extend(ends);
    }

    /// Checks that these are partitions of the model's values, as draws from a file may not be.
    pub fn checked(self, model: &Model) -> Result<Self> {
        let runs: usize = self.counts.iter().map(|&count| count as usize).sum();
        let is_augmented = matches!(model.segment.inference(), Inference::Augmented(_));
        let coefficients = if is_augmented { runs } else { 0 };
        let sized = runs == self.ends.len() && coefficients == self.coefficients.len();
        let valid = sized && self.each().iter().all(|draw| is_partition(draw.ends, model.size()));
        let finite = self.coefficients.as_flattened().iter().all(|value| value.is_finite());
        require(valid && finite, "the draws do not fit the data")?;
        Ok(self)
    }

    pub fn each(&self) -> Vec<Draw<'_>> {
        let draw = |first: &mut usize, &count: &u32| {
            let runs = *first..*first + count as usize;
            *first = runs.end;
            let coefficients = self.coefficients.get(runs.clone()).unwrap_or_default();
            Some(Draw { ends: &self.ends[runs], coefficients })
        };
        self.counts.iter().scan(0, draw).collect()
    }

    pub fn overview(&self, model: &Model) -> Overview {
        let mut overview = Overview::empty(model.size());
        let total = self.counts.len() as f64;
        let (mut n_runs, mut runs) = (BTreeMap::new(), Vec::with_capacity(self.ends.len()));
        for draw in self.each() {
            *n_runs.entry(draw.ends.len()).or_insert(0.0) += 1.0;
            runs.extend(draw.runs().map(|(start, end)| (end, start)));
            for &cut in draw.ends.iter().chain(&[0]) {
                overview.boundaries[cut as usize] += 1.0;
                overview.openings[cut as usize] += model.axis.opening(draw.ends.len()) / total;
            }
        }
        overview.boundaries.iter_mut().for_each(|count| *count /= total);
        overview.n_runs = n_runs.into_iter().map(|(k, count)| (k, count / total)).collect();
        runs.sort_unstable();
        for same in runs.chunk_by(|a, b| a == b) {
            overview.runs.push(same[0].1, same[0].0, same.len() as f64 / total);
        }
        overview
    }
}

impl Draw<'_> {
    /// The start and end of run `index`.
    pub fn run(&self, index: usize) -> (usize, usize) {
        (index.checked_sub(1).map_or(0, |i| self.ends[i] as usize), self.ends[index] as usize)
    }

    pub fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.ends.len()).map(|index| self.run(index))
    }

    /// The index of the run that holds `value`.
    pub fn holding(&self, value: usize) -> usize {
        self.ends.partition_point(|&end| end as usize <= value)
    }
}

/// Whether `ends` are those of runs that divide `size` values.
pub fn is_partition(ends: &[u32], size: usize) -> bool {
    ends.first() > Some(&0)
        && ends.last() == Some(&(size as u32))
        && ends.is_sorted_by(|a, b| a < b)
}
