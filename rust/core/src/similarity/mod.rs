//! Similarities. One similarity is a product of terms, each a [`Score`] of some covariates.

mod categories;
mod compactness;
mod dirichlet;
mod normal_columns;
mod spread;
mod wishart;

use std::sync::Arc;

use serde::Deserialize;

use crate::Result;
use crate::math::lanes::{F4, Isa};
use crate::score::{Score, Term};
use crate::table::Table;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Similarity {
    NormalColumns(normal_columns::Settings),
    Wishart(wishart::Settings),
    Dirichlet(dirichlet::Settings),
    Categories(categories::Categories),
    Spread(spread::Spread),
    Compactness(compactness::Compactness),
}

impl Similarity {
    /// Checks the settings against the subjects, and pairs the two.
    pub fn term(&self, table: Table) -> Result<Term> {
        let score: Arc<dyn Score> = match self {
            Self::NormalColumns(settings) => Arc::new(settings.score(&table)?),
            Self::Wishart(settings) => Arc::new(settings.score(&table)?),
            Self::Dirichlet(settings) => Arc::new(settings.score(&table)?),
            Self::Categories(score) => Arc::new(score.checked(&table)?),
            Self::Spread(score) => Arc::new(score.checked(&table)?),
            Self::Compactness(score) => Arc::new(score.checked(&table)?),
        };
        Ok(Term { score, table })
    }
}

const MISMATCH: &str = "a similarity's settings do not match its covariates";

/// The number of pairs, or 1 if there are none, as the divisor of a mean over pairs.
fn pairs(count: f64) -> f64 {
    (0.5 * count * (count - 1.0)).max(1.0)
}

/// The mean over pairs with a subject less that without it. The cluster's pairs sum to `total`,
/// and the subject's to `added`.
#[inline(always)]
fn change_in_pair_mean<S: Isa>(total: F4<S>, added: F4<S>, count: F4<S>, signs: F4<S>) -> F4<S> {
    let others = count + signs.min(0.0);
    let without = added.mul_add(signs.min(0.0), total);
    (without + added) / (0.5 * others * (others + 1.0)).max(1.0)
        - without / (0.5 * others * (others - 1.0)).max(1.0)
}
