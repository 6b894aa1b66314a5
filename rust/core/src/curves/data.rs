//! The rows, grouped by distinct value of x.

use std::sync::{Arc, Mutex, PoisonError};

use super::regression::series::{Correlation, Series};
use super::sample::running_totals;
use crate::Result;
use crate::error::require;

/// Sums over the rows at one value of x.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub count: f64,
    pub sum: f64,
    pub squares: f64,
    /// Of the variances of the intervals that the responses stand for.
    pub blur: f64,
    pub exposure: f64,
}

pub struct Data {
    pub x: Vec<f64>,
    pub totals: Vec<Totals>,
    /// The number of rows before each cut.
    pub rows_before: Vec<f64>,
    /// A search over priors asks for the same table many times in a row.
    latest: Mutex<Option<Arc<Series>>>,
}

impl Data {
    pub fn new(x: Vec<f64>, totals: Vec<Totals>) -> Result<Self> {
        require(!x.is_empty() && x.len() == totals.len(), "each value of x needs its totals")?;
        require(u32::try_from(x.len()).is_ok(), "x has too many values")?;
        require(x.is_sorted_by(|a, b| a < b), "the values of x must increase")?;
        let sums = totals.iter().flat_map(|t| [t.count, t.sum, t.squares, t.blur, t.exposure]);
        let finite = sums.chain(x.iter().copied()).all(f64::is_finite);
        require(finite, "x and the response must be finite")?;
        let positive = totals.iter().all(|t| t.count >= 1.0 && t.blur >= 0.0 && t.exposure > 0.0);
        require(positive, "each value of x needs a row and a positive exposure")?;
        let counts = std::iter::once(0.0).chain(totals.iter().map(|totals| totals.count));
        Ok(Self { rows_before: running_totals(counts), x, totals, latest: Mutex::default() })
    }

    /// The sums that a regression on `terms` powers of x needs.
    pub(super) fn series(&self, terms: usize, correlation: Option<Correlation>) -> Arc<Series> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|series| series.terms != terms || series.correlation != correlation);
        latest.get_or_insert_with(|| Arc::new(Series::new(self, terms, correlation))).clone()
    }
}
