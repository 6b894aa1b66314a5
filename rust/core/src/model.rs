//! A product partition model with its data: a cohesion, similarity terms and a response.

use serde::Deserialize;

use crate::Result;
use crate::cohesion::Process;
use crate::error::require;
use crate::response::{self, Response};
use crate::score::Term;
use crate::similarity::Similarity;
use crate::table::{Inputs, Table};
use crate::unknowns::{Per, Shape};

/// Every prior and tuning value, on the scale of the tables.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    cohesion: Process,
    similarity: Vec<Similarity>,
    nesting_mass: Option<f64>,
    response: response::Settings,
    watched: Vec<u32>,
    #[serde(default)]
    traces_given_parameters: bool,
}

/// Some subjects: one table of covariates for each similarity term, and the response's tables.
pub struct Subjects {
    pub covariates: Vec<Table>,
    pub inputs: Inputs,
}

pub struct Model {
    pub process: Process,
    pub similarity: Vec<Term>,
    /// The mass of the process that gathers patches into clusters. With none, each is its own.
    pub nesting_mass: Option<f64>,
    pub response: Box<dyn Response>,
    /// Subjects at whose covariates each draw records a prediction, to diagnose the chains by.
    pub watched: Vec<u32>,
    /// Whether the recorded log likelihood is given a draw of the clusters' parameters. The
    /// marginal one also moves with a learnt prior, which one cluster hardly determines.
    pub traces_given_parameters: bool,
}

impl Model {
    pub fn new(settings: Settings, subjects: Subjects) -> Result<Self> {
        let Settings {
            cohesion,
            similarity,
            nesting_mass,
            response,
            watched,
            traces_given_parameters,
        } = settings;
        let response = response.with_data(&subjects.inputs)?;
        let (count, covariates) = (response.subjects(), subjects.covariates);
        require(count > 0, "there are no subjects")?;
        let is_matched = covariates.len() == similarity.len()
            && covariates.iter().all(|table| table.subjects() == count);
        require(is_matched, "each similarity term needs one row for each subject")?;
        require(nesting_mass.is_none_or(|mass| mass > 0.0), "the nesting's mass must be positive")?;
        require(watched.iter().all(|&id| (id as usize) < count), "a watched subject is not there")?;
        let terms =
            similarity.iter().zip(covariates).map(|(similarity, table)| similarity.term(table));
        Ok(Self {
            process: cohesion,
            similarity: terms.collect::<Result<_>>()?,
            nesting_mass,
            response,
            watched,
            traces_given_parameters,
        })
    }

    pub fn subjects(&self) -> usize {
        self.response.subjects()
    }

    /// Whether it is a plain mixture, whose clusters can be moved with the labels summed out.
    pub fn can_sum_labels_out(&self) -> bool {
        self.similarity.is_empty() && self.nesting_mass.is_none() && self.response.has_components()
    }

    /// The unknowns beside the partition.
    pub fn shapes(&self) -> Vec<Shape> {
        let mut shapes = vec![Shape { name: "cohesion", per: Per::Draw, width: 3 }];
        shapes.extend(self.response.shapes().into_iter().filter(|shape| shape.width > 0));
        shapes
    }
}
