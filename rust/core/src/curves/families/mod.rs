//! One file for each family of responses.

use std::sync::Arc;

use serde::Deserialize;

use super::data::Data;
use super::segment::Segment;
use crate::Result;

mod counts;
mod gaussian;
mod probit;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "family", rename_all = "snake_case")]
pub enum Settings {
    Gaussian(gaussian::Settings),
    Probit(probit::Settings),
    Counts(counts::Settings),
}

impl Settings {
    pub(super) fn build(self, data: &Arc<Data>) -> Result<Box<dyn Segment>> {
        Ok(match self {
            Self::Gaussian(settings) => Box::new(gaussian::Gaussian::new(data, settings)?),
            Self::Probit(settings) => Box::new(probit::Probit::new(data, settings)?),
            Self::Counts(settings) => Box::new(counts::Counts::new(data, settings)?),
        })
    }
}
