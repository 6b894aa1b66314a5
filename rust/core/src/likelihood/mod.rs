//! Likelihoods. Given its latent values, each is a Gaussian regression within each cluster.
//!
//! A plain Gaussian response is reallocated with the cluster parameters integrated out
//! ([`Conjugate`]), but for those of large clusters ([`Held`]).
//! Any other is reallocated with the latent values integrated out instead
//! ([`Instantiated`]), since holding those fixed would pin each subject to its cluster.

pub mod base;
mod conjugate;
mod held;
pub mod hierarchy;
mod instantiated;
pub mod latent;
pub mod shared;

use std::sync::Arc;

use serde::Deserialize;

pub use conjugate::Conjugate;
pub use held::Held;
pub use instantiated::Instantiated;

use crate::Result;
use crate::error::require;
use crate::math::matrix::{Matrix, Vector};
use crate::table::Table;
use base::Base;
use hierarchy::Hierarchy;
use shared::{Shared, SharedPrior};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Gaussian,
    SkewNormal,
    /// The response is the index of its level. The probit is the case of two.
    Ordinal {
        levels: usize,
    },
}

#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    family: Family,
    mean: Vec<f64>,
    precision: Vec<f64>,
    shape: f64,
    scale: f64,
    hierarchy: Option<Hierarchy>,
    shared: Option<SharedPrior>,
}

/// What the likelihood reads of some subjects.
#[derive(Clone)]
pub struct Observations<'a> {
    /// Each row's design values, then its response.
    pub rows: Table<'a>,
    pub censored: Option<&'a [bool]>,
    /// Each row's shared predictors, then its by-occasion predictors and its occasion, if any.
    pub shared: Option<Table<'a>>,
}

pub struct Likelihood<'a> {
    pub family: Family,
    pub data: Observations<'a>,
    pub conjugate: Conjugate,
    pub hierarchy: Option<Hierarchy>,
    pub shared: Option<SharedPrior>,
}

impl<'a> Likelihood<'a> {
    pub fn new(settings: &Settings, data: Observations<'a>) -> Result<Self> {
        let Settings { family, hierarchy, .. } = *settings;
        let size = settings.mean.len();
        require(settings.precision.len() == size * size, "the prior's sizes differ")?;
        let base = Base {
            mean: Vector::from_column_slice(&settings.mean),
            precision: Matrix::from_row_slice(size, size, &settings.precision),
            shape: (!matches!(family, Family::Ordinal { .. })).then_some(settings.shape),
            scale: settings.scale,
        };
        let conjugate = Conjugate::new(base, data.rows.rows());
        let likelihood =
            Self { family, data, conjugate, hierarchy, shared: settings.shared.clone() };
        likelihood.check(&likelihood.data)?;
        Ok(likelihood)
    }

    /// Fails unless `data` has the columns that this likelihood reads.
    pub fn check(&self, data: &Observations) -> Result<()> {
        let rows = data.rows.rows();
        let shared = data.shared.as_ref().map(|table| (table.rows(), table.width()));
        let is_matched = data.rows.width() == self.instantiated().design + 1
            && data.censored.is_none_or(|flags| flags.len() == rows)
            && shared == self.shared.as_ref().map(|prior| (rows, prior.width()));
        require(is_matched, "the likelihood's settings do not match its data")
    }

    pub fn instantiated(&self) -> Instantiated {
        let design =
            self.conjugate.base().mean.len() - usize::from(self.family == Family::SkewNormal);
        Instantiated { family: self.family, design }
    }

    /// This likelihood under some prior, able to hold its clusters' parameters.
    pub fn held(&self, conjugate: Arc<Conjugate>) -> Arc<Held> {
        Arc::new(Held::new(conjugate, self.conjugate.base().mean.clone()))
    }

    pub fn has_latent_values(&self) -> bool {
        self.family != Family::Gaussian || self.data.censored.is_some()
    }

    /// The passes that one iteration makes. Censored values say little of their clusters, so where
    /// they are many the partition and the parameters follow each other only slowly.
    pub fn passes(&self) -> usize {
        let flags = self.data.censored.unwrap_or(&[false]);
        let share = flags.iter().filter(|&&flag| flag).count() as f64 / flags.len() as f64;
        1 + ((16.0 * share * share) as usize).min(7)
    }

    /// The shared predictors of `data`, if the model has any.
    pub fn shared_of<'s>(&'s self, data: &'s Observations) -> Option<Shared<'s>> {
        Some(Shared { prior: self.shared.as_ref()?, table: data.shared.as_ref()? })
    }

    /// What the shared coefficients add to a training row.
    #[inline]
    pub fn offset(&self, row: usize, coefficients: &[f64]) -> f64 {
        self.shared_of(&self.data).map_or(0.0, |shared| shared.offset(row, coefficients))
    }

    /// Writes a training row, less its offset, as the score of the sweep reads it.
    #[inline]
    pub fn write_row(&self, row: usize, offset: f64, cuts: &[f64], out: &mut [f64]) {
        let values = self.data.rows.row(row);
        let response = values.len() - 1;
        out[..response].copy_from_slice(&values[..response]);
        out[response] = values[response] - offset;
        if let Family::Ordinal { .. } = self.family {
            let (lower, upper) = latent::limits(cuts, values[response] as usize);
            (out[response], out[response + 1]) = (lower - offset, upper - offset);
        } else if self.has_latent_values() {
            out[response + 1] =
                f64::from(u8::from(self.data.censored.is_some_and(|flags| flags[row])));
        }
    }

    /// The rows of a plain Gaussian response, net of the shared coefficients.
    pub fn net_rows(&self, coefficients: &[f64]) -> Table<'a> {
        let mut rows = self.data.rows.clone();
        if self.shared.is_some() {
            for row in 0..rows.rows() {
                self.write_row(row, self.offset(row, coefficients), &[], rows.row_mut(row));
            }
        }
        rows
    }

    /// The width of the rows that [`Self::write_row`] writes.
    pub fn row_width(&self) -> usize {
        self.data.rows.width() + usize::from(self.has_latent_values())
    }
}
