//! Similarities. One similarity is a product of terms, each a [`Score`] of some covariates.

mod categories;
mod compactness;
mod normal_columns;
mod spread;
mod wishart;

use std::sync::Arc;

use serde::Deserialize;

use crate::Result;
use crate::score::{Score, Term};
use crate::table::Table;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Similarity {
    NormalColumns(normal_columns::Settings),
    Wishart(wishart::Settings),
    Categories(categories::Categories),
    Spread(spread::Spread),
    Compactness(compactness::Compactness),
}

impl Similarity {
    /// Checks the settings against the subjects, and pairs the two.
    pub fn term<'a>(&self, table: Table<'a>) -> Result<Term<'a>> {
        let score: Arc<dyn Score> = match self {
            Self::NormalColumns(settings) => Arc::new(settings.score(&table)?),
            Self::Wishart(settings) => Arc::new(settings.score(&table)?),
            Self::Categories(score) => Arc::new(score.checked(&table)?),
            Self::Spread(score) => Arc::new(score.checked(&table)?),
            Self::Compactness(score) => Arc::new(score.checked(&table)?),
        };
        Ok(Term { score, table })
    }
}

const MISMATCH: &str = "a similarity's settings do not match its covariates";
