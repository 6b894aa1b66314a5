//! Binder's loss and the variation of information, which differ in one function f of a count.
//!
//! The distance between two partitions is Σ f(size) over the clusters of each, less twice
//! Σ f(size) over their intersections. The *score* of an estimate is its mean distance to the
//! draws without the draws' own term, which no estimate changes.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Loss {
    /// The share of the n² ordered pairs that one partition joins and the other parts.
    #[serde(rename = "binder")]
    Binder,
    /// Meilă's (2007) distance, in bits.
    #[serde(rename = "vi")]
    VariationOfInformation,
}

/// f for each count up to n.
pub(crate) struct Terms(Vec<f64>);

impl Terms {
    pub fn new(loss: Loss, n: usize) -> Self {
        let term = |count: usize| {
            let share = count as f64 / n as f64;
            match loss {
                Loss::Binder => share * share,
                Loss::VariationOfInformation => share * (count.max(1) as f64).log2(),
            }
        };
        Self((0..=n + 1).map(term).collect())
    }

    #[inline(always)]
    pub fn at(&self, count: u32) -> f64 {
        self.0[count as usize]
    }

    /// What one more member adds to a set of `count`.
    #[inline(always)]
    pub fn step(&self, count: u32) -> f64 {
        self.0[count as usize + 1] - self.0[count as usize]
    }

    /// What uniting two sets adds.
    #[inline(always)]
    pub fn union(&self, a: u32, b: u32) -> f64 {
        self.at(a + b) - self.at(a) - self.at(b)
    }
}

/// Scores closer than this count as equal, so that rounding never keeps a search going.
pub(super) const TIE: f64 = 1e-13;

/// The position of the first of the least values.
pub(super) fn least(values: impl IntoIterator<Item = f64>) -> usize {
    let keep_less = |best: (usize, f64), next: (usize, f64)| {
        if next.1 < best.1 - TIE { next } else { best }
    };
    values.into_iter().enumerate().fold((0, f64::INFINITY), keep_less).0
}
