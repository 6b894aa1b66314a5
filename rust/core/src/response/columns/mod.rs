//! A table's columns as the response, so that its rows are clustered by all of them.
//!
//! Each numeric column is transformed to a normal score z. In a cluster, the *relevant* scores are
//! N(μ, Σ), and the others follow one regression on them that all clusters share (Raftery and
//! Dean, 2006). Relevant categorical columns are independent given the cluster.
//!
//! ```text
//! μ | Σ ~ N(0, Σ / κ)      Σ ~ inverse Wishart(ν + r + 1, ν Ψ)      Ψ ~ Wishart(d + η, D / (d + η))
//! ```
//!
//! A large ν has the clusters share Ψ, and a large η draws Ψ towards the diagonal D.

mod component;
mod draws;
mod levels;
mod normal;
mod predictive;
mod prior;
mod scores;
mod state;
mod sums;
mod transform;
mod updates;
mod weigh;

use std::sync::Arc;

use serde::Deserialize;

pub use predictive::{Mixtures, Rows};

use super::{Drawn, LeftOut, Response, State};
use crate::Result;
use crate::error::require;
use crate::math::matrix::packed_len;
use crate::partition::Partition;
use crate::random::Stream;
use crate::sampler::Moves;
use crate::score::Bank;
use crate::table::{Inputs, Table};
use crate::unknowns::{Per, Shape, Unknowns};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    numeric: Vec<transform::Column>,
    /// For each categorical column, the overall frequency of each level.
    frequencies: Vec<Vec<f64>>,
    /// Numeric columns that are always relevant.
    pinned: Vec<usize>,
    prior: prior::Prior,
    start: updates::Start,
}

impl Settings {
    /// A row holds its numbers, then the indices of its levels.
    fn check(&self, table: &Table) -> Result<()> {
        let size = self.numeric.len();
        require(table.width() == size + self.frequencies.len(), "the columns do not match")?;
        let is_known = |(&level, frequencies): (&f64, &Vec<f64>)| {
            level.is_nan() || (0.0..frequencies.len() as f64).contains(&level)
        };
        let mut rows = (0..table.rows()).map(|row| &table.row(row)[size..]);
        require(
            rows.all(|row| row.iter().zip(&self.frequencies).all(is_known)),
            "a level is out of range",
        )
    }

    /// The numbers in a component: its packed precision, then the log of its root determinant.
    fn component_width(&self) -> usize {
        packed_len(self.numeric.len() + 1) + 1
    }

    fn levels(&self) -> usize {
        self.frequencies.iter().map(Vec::len).sum()
    }

    /// What each stored draw holds.
    fn drawn_shapes(&self) -> Vec<Shape> {
        let (size, shape) = (self.numeric.len(), |name, per, width| Shape { name, per, width });
        vec![
            shape("size", Per::Cluster, 1),
            shape("component", Per::Cluster, self.component_width()),
            shape("counts", Per::Cluster, self.levels()),
            shape("new_component", Per::Draw, self.component_width()),
            shape("relevant", Per::Draw, size + self.frequencies.len()),
            shape("transform", Per::Draw, 3 * size),
            shape("hyperparameters", Per::Draw, 3),
        ]
    }
}

pub struct Columns {
    settings: Settings,
    table: Table,
    levels: Arc<levels::Levels>,
    /// For each numeric column, the rows whose score is known only to lie in an interval.
    latent: Vec<Vec<u32>>,
    has_missing: bool,
}

impl Columns {
    pub fn new(settings: Settings, inputs: &Inputs) -> Result<Self> {
        inputs.allow(&["columns"])?;
        let table = inputs.required("columns")?.clone();
        settings.check(&table)?;
        let (rows, size) = (0..table.rows() as u32, settings.numeric.len());
        let latent = settings.numeric.iter().enumerate().map(|(at, column)| {
            let is_latent = |&row: &u32| {
                let [lower, upper] = column.interval(table.row(row as usize)[at]);
                lower < upper
            };
            rows.clone().filter(is_latent).collect()
        });
        Ok(Self {
            latent: latent.collect(),
            has_missing: (0..table.rows())
                .any(|row| table.row(row)[..size].iter().any(|value| value.is_nan())),
            levels: Arc::new(levels::Levels::new(&settings, table.rows())),
            settings,
            table,
        })
    }

    fn size(&self) -> usize {
        self.settings.numeric.len()
    }
}

impl Response for Columns {
    fn subjects(&self) -> usize {
        self.table.rows()
    }

    fn shapes(&self) -> Vec<Shape> {
        let shape = |name, width| Shape { name, per: Per::Chain, width };
        let mut shapes = self.settings.drawn_shapes();
        shapes.extend([
            shape("covariance", packed_len(self.size())),
            shape("variances", self.size()),
            shape("latent", self.latent.iter().map(Vec::len).sum()),
            shape("age", 1),
        ]);
        shapes
    }

    fn state(&self, _: Moves) -> Box<dyn State + '_> {
        Box::new(state::ColumnsState::new(self))
    }

    /// [`Mixtures`] predicts from the stored components, which need no rebuilding.
    fn rebuild(&self, unknowns: Unknowns, _: &Partition, _: Stream) -> Drawn {
        let (parameters, reported) = (Bank::default(), Vec::new());
        Drawn { unknowns, parameters, collapsed: None, reported, shock: 0.0, seed: 0 }
    }

    fn left_out<'s>(&'s self, _: &'s Drawn) -> LeftOut<'s> {
        Box::new(|_, _, _, _| ())
    }
}
