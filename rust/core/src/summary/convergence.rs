//! Rank-normalised split R-hat and bulk effective sample size (Vehtari, Gelman, Simpson, Carpenter
//! and Bürkner, 2021).

use rayon::prelude::*;

use crate::error::require;
use crate::math::special::normal_quantile;
use crate::{Control, Result};

/// Values this close, relative to their size, are ties. Chains that sit in one partition reach
/// the same log likelihood by different sums, and ranks would blow that rounding up.
const ROUNDING: f64 = 1e-9;

/// R-hat and the effective sample size of each quantity in `traces`, (quantities, chains, draws).
///
/// Both are NaN with fewer than four draws or a NaN among them. A constant has R-hat 1.
pub fn diagnose(
    traces: &[f64],
    chains: usize,
    draws: usize,
    control: &Control,
) -> Result<Vec<(f64, f64)>> {
    let size = chains * draws;
    require(size > 0 && traces.len().is_multiple_of(size), "traces need whole chains")?;
    let half = draws / 2;
    let scores = NormalScores::new(2 * half * chains);
    let diagnose = |trace: &[f64]| {
        if draws < 4 || trace.iter().any(|value| value.is_nan()) {
            return Ok((f64::NAN, f64::NAN));
        }
        let halves = trace.chunks(draws).flat_map(|chain| [&chain[..half], &chain[draws - half..]]);
        let mut sorted: Vec<(f64, usize)> = halves.flatten().copied().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        snap_ties(&mut sorted);
        if sorted[0].0 == sorted[sorted.len() - 1].0 {
            return Ok((1.0, sorted.len() as f64));
        }
        let bulk = Halves::new(scores.of(&sorted), half);
        let tails = Halves::new(scores.of(&folded(&sorted)), half);
        // `max` passes over the NaN of two values at equal distances from the median.
        Ok((bulk.r_hat().max(tails.r_hat()), bulk.effective_size(control)?))
    };
    traces.par_chunks(size).map(diagnose).collect()
}

fn snap_ties(sorted: &mut [(f64, usize)]) {
    let mut anchor = sorted[0].0;
    for (value, _) in sorted {
        if anchor.is_finite() && *value - anchor <= ROUNDING * anchor.abs() {
            *value = anchor;
        }
        anchor = *value;
    }
}

/// The distances from the median in order, by merging the two sides. The length is even.
fn folded(sorted: &[(f64, usize)]) -> Vec<(f64, usize)> {
    let (below, above) = sorted.split_at(sorted.len() / 2);
    let median = (below[below.len() - 1].0 + above[0].0) / 2.0;
    let sides = below.iter().rev().chain(above);
    let mut distances: Vec<_> = sides.map(|&(value, at)| ((value - median).abs(), at)).collect();
    distances.sort_by(|a, b| a.0.total_cmp(&b.0));
    distances
}

/// Blom's normal score of each rank, shared by all quantities.
struct NormalScores(Vec<f64>);

impl NormalScores {
    fn new(size: usize) -> Self {
        let mut scores = vec![0.0; size];
        for place in 0..size / 2 {
            scores[place] = Self::at(place as f64, size);
            scores[size - 1 - place] = -scores[place];
        }
        Self(scores)
    }

    fn at(place: f64, size: usize) -> f64 {
        normal_quantile((place + 0.625) / (size as f64 + 0.25))
    }

    /// The scores in the original order. Ties share their mean rank.
    fn of(&self, sorted: &[(f64, usize)]) -> Vec<f64> {
        let mut scores = vec![0.0; sorted.len()];
        let mut start = 0;
        for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
            let score = match ties.len() {
                1 => self.0[start],
                many => Self::at(start as f64 + (many - 1) as f64 / 2.0, sorted.len()),
            };
            ties.iter().for_each(|&(_, at)| scores[at] = score);
            start += ties.len();
        }
        scores
    }
}

/// Half-chains, each less its mean.
struct Halves {
    centred: Vec<f64>,
    length: usize,
    variance_of_means: f64,
}

impl Halves {
    fn new(mut centred: Vec<f64>, length: usize) -> Self {
        let mut means: Vec<f64> = centred.chunks_mut(length).map(centre).collect();
        centre(&mut means);
        let variance_of_means = dot(&means, &means) / (means.len() - 1) as f64;
        Self { centred, length, variance_of_means }
    }

    fn autocovariance(&self, lag: usize) -> f64 {
        let halves = self.centred.chunks(self.length);
        let sum: f64 = halves.map(|half| dot(&half[..self.length - lag], &half[lag..])).sum();
        sum / self.centred.len() as f64
    }

    /// The variance within half-chains, and the estimate of the posterior's.
    fn variances(&self) -> (f64, f64) {
        let (biased, n) = (self.autocovariance(0), self.length as f64);
        (biased * n / (n - 1.0), biased + self.variance_of_means)
    }

    fn r_hat(&self) -> f64 {
        let (within, overall) = self.variances();
        (overall / within).sqrt()
    }

    /// Sums autocorrelations in pairs by Geyer's initial monotone sequence.
    fn effective_size(&self, control: &Control) -> Result<f64> {
        let (within, overall) = self.variances();
        let correlation = |lag| 1.0 - (within - self.autocovariance(lag)) / overall;
        let (mut even, mut odd) = (1.0, correlation(1));
        let (mut sum, mut ceiling, mut lag) = (0.0, f64::INFINITY, 2);
        while lag + 2 < self.length && even + odd > 0.0 {
            control.check()?;
            ceiling = ceiling.min(even + odd);
            sum += ceiling;
            (even, odd, lag) = (correlation(lag), correlation(lag + 1), lag + 2);
        }
        let last = if even + odd >= 0.0 { even } else { even.max(0.0) };
        let size = self.centred.len() as f64;
        Ok(size / (2.0 * sum - 1.0 + last).max(1.0 / size.log10()))
    }
}

/// Subtracts the mean and returns it. A constant becomes exactly zero.
fn centre(values: &mut [f64]) -> f64 {
    let first = values[0];
    let mean = first + values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    mean
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
