//! A product partition model with its data: a cohesion, similarity terms and a likelihood.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cohesion::{Cohesion, Process};
use crate::error::require;
use crate::likelihood::base::Base;
use crate::likelihood::{self, Family, Likelihood, Observations};
use crate::math::matrix::{Matrix, Vector};
use crate::score::Term;
use crate::similarity::Similarity;
use crate::table::Table;

/// Every prior and tuning value, on the scale of the tables.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    cohesion: Process,
    similarity: Vec<Similarity>,
    likelihood: likelihood::Settings,
}

/// Some subjects: one table of covariates for each similarity term, and their observations.
#[derive(Clone)]
pub struct Subjects<'a> {
    pub covariates: Vec<Table<'a>>,
    pub observations: Observations<'a>,
}

pub struct Model<'a> {
    pub process: Process,
    pub similarity: Vec<Term<'a>>,
    pub likelihood: Likelihood<'a>,
}

impl<'a> Model<'a> {
    pub fn new(settings: &Settings, subjects: Subjects<'a>) -> Result<Self> {
        let Subjects { covariates, observations } = subjects;
        let count = observations.rows.subjects();
        require(count > 0, "there are no subjects")?;
        let is_matched = covariates.len() == settings.similarity.len()
            && covariates.iter().all(|table| table.subjects() == count);
        require(is_matched, "each similarity term needs one row for each subject")?;
        let terms = settings
            .similarity
            .iter()
            .zip(covariates)
            .map(|(similarity, table)| similarity.term(table));
        Ok(Self {
            process: settings.cohesion.clone(),
            similarity: terms.collect::<Result<_>>()?,
            likelihood: Likelihood::new(&settings.likelihood, observations)?,
        })
    }

    pub fn subjects(&self) -> usize {
        self.likelihood.data.rows.subjects()
    }

    /// Fails unless `new` has the columns of the training subjects.
    pub fn check(&self, new: &Subjects) -> Result<()> {
        let shape = |table: &Table| (table.width(), table.subjects());
        let wanted =
            self.similarity.iter().map(|term| (term.table.width(), new.observations.rows.rows()));
        require(wanted.eq(new.covariates.iter().map(shape)), "the new covariates do not match")?;
        self.likelihood.check(&new.observations)
    }

    /// Where a chain starts.
    pub fn starting_globals(&self) -> Globals {
        let likelihood = &self.likelihood;
        let mut globals = Globals {
            cohesion: Cohesion::new(&self.process).values().to_vec(),
            ..Globals::default()
        };
        if let Some(hierarchy) = likelihood.hierarchy {
            globals.set_base(likelihood.conjugate.base());
            globals.shrinkage = hierarchy.starting_scales(globals.base_mean.len());
        }
        if let Some(prior) = &likelihood.shared {
            globals.shared = prior.starting_coefficients();
            globals.occasion_variance.extend(prior.starting_variance());
        }
        if let Family::Ordinal { levels } = likelihood.family {
            globals.cuts = (1..levels).map(|cut| 3.0 * (cut - 1) as f64 / levels as f64).collect();
        }
        globals
    }

    /// The base measure under these values.
    pub fn base(&self, globals: &Globals) -> Base {
        let given = self.likelihood.conjugate.base();
        let Some(&scale) = globals.base_scale.first() else { return given.clone() };
        Base {
            mean: Vector::from_column_slice(&globals.base_mean),
            precision: Matrix::from_diagonal(&Vector::from_column_slice(&globals.base_precision)),
            shape: given.shape,
            scale,
        }
    }
}

/// The unknowns that belong to no one cluster. Those that a model lacks are empty.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Globals {
    pub cohesion: Vec<f64>,
    pub base_mean: Vec<f64>,
    pub base_precision: Vec<f64>,
    pub base_scale: Vec<f64>,
    pub shrinkage: Vec<f64>,
    pub shared: Vec<f64>,
    pub occasion_variance: Vec<f64>,
    pub cuts: Vec<f64>,
}

impl Globals {
    /// The parts by name, in the order in which a draw stores them.
    pub fn parts(&mut self) -> [(&'static str, &mut Vec<f64>); 8] {
        [
            ("cohesion", &mut self.cohesion),
            ("base_mean", &mut self.base_mean),
            ("base_precision", &mut self.base_precision),
            ("base_scale", &mut self.base_scale),
            ("shrinkage", &mut self.shrinkage),
            ("shared", &mut self.shared),
            ("occasion_variance", &mut self.occasion_variance),
            ("cuts", &mut self.cuts),
        ]
    }

    pub fn width(&mut self) -> usize {
        self.parts().iter().map(|(_, part)| part.len()).sum()
    }

    /// Takes its values from a stored draw.
    pub fn read(&mut self, stored: &[f64]) {
        let values = self.parts().into_iter().flat_map(|(_, part)| part);
        values.zip(stored).for_each(|(value, stored)| *value = *stored);
    }

    pub fn set_base(&mut self, base: &Base) {
        self.base_mean = base.mean.as_slice().to_vec();
        self.base_precision = base.precision.diagonal().as_slice().to_vec();
        self.base_scale = vec![base.scale];
    }
}
