//! A regression in each cluster. Given its latent values, every family's is Gaussian:
//!
//! ```text
//! latent = x′β_j + shared offset + s_j (subject's effect) + ψ_j |N(0, 1)| + N(0, s_j²)
//! ```
//!
//! Exact Gaussian responses are swept with β and s integrated out. Others are swept given those,
//! with the latent values integrated out, since holding them would pin a subject to its cluster.

mod components;
mod effects;
mod events;
mod instantiated;
mod interweave;
mod missing;
mod predictive;
mod shared;
mod state;
mod stopping;
mod subject;
mod updates;

use serde::Deserialize;

pub use instantiated::Instantiated;

use super::collapsed::Conjugate;
use super::collapsed::base::Base;
use super::collapsed::hierarchy::Hierarchy;
use super::families::{self, Family, Observed};
use super::{Drawn, LeftOut, Predictive, Response, State};
use crate::Result;
use crate::error::require;
use crate::math::matrix::{Matrix, Vector, packed_len};
use crate::partition::Partition;
use crate::random::Stream;
use crate::sampler::Moves;
use crate::table::{Inputs, Table};
use crate::unknowns::{Per, Shape, Unknowns};
use effects::Effects;
use missing::Missing;
use shared::{Shared, SharedPrior};
use stopping::{OUTCOMES, Stopping};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub family: families::Settings,
    mean: Vec<f64>,
    precision: Vec<f64>,
    shape: f64,
    scale: f64,
    hierarchy: Option<Hierarchy>,
    shared: Option<SharedPrior>,
    /// The prior scale of each of a subject's random effects, in units of the noise.
    effect_scales: Vec<f64>,
    /// For times between events, of which any may be a subject's last.
    stopping: Option<Stopping>,
}

/// The tables that training rows and new rows both have.
#[derive(Clone)]
struct Rows {
    /// The design values, then the response if it is exact.
    design: Table,
    /// The shared predictors, then the by-occasion ones and the occasion, if any.
    shared: Option<Table>,
    /// What a subject's random effects multiply.
    effects: Option<Table>,
    /// A known part of the location, its standard error, and a factor on the row's whole law.
    offset: Option<Table>,
}

impl Rows {
    fn read(inputs: &Inputs) -> Result<Self> {
        inputs.allow(&["rows", "shared", "effects", "offset", "limits", "missing"])?;
        let [shared, effects, offset] =
            ["shared", "effects", "offset"].map(|name| inputs.get(name).cloned());
        Ok(Self { design: inputs.required("rows")?.clone(), shared, effects, offset })
    }

    #[inline(always)]
    fn x(&self, row: usize) -> &[f64] {
        &self.design.row(row)[..self.design.width() - 1]
    }

    /// Writes a value for each line of the missing predictors.
    fn impute(&mut self, missing: &Missing, value: impl Fn(usize) -> f64) {
        let own = self.design.width() - 1;
        let (mut design, mut shared) = (self.design.edit(), self.shared.as_mut().map(Table::edit));
        for line in 0..missing.count() {
            match (missing.place(line), &mut shared) {
                ((row, column), Some(shared)) if column >= own => {
                    shared.row(row)[column - own] = value(line)
                }
                ((row, column), _) => design.row(row)[column] = value(line),
            }
        }
    }

    #[inline(always)]
    fn known_offset(&self, row: usize) -> f64 {
        self.offset.as_ref().map_or(0.0, |table| table.row(row)[0])
    }
}

pub struct Regression<F> {
    family: F,
    rows: Rows,
    /// Each row's [`Observed`], unless all are exact.
    limits: Option<Table>,
    conjugate: Conjugate,
    hierarchy: Option<Hierarchy>,
    shared: Option<SharedPrior>,
    effects: Option<Effects>,
    missing: Option<Missing>,
    stopping: Option<Stopping>,
}

impl<F: Family> Regression<F> {
    pub fn new(family: F, settings: Settings, inputs: &Inputs) -> Result<Self> {
        let Settings {
            mean,
            precision,
            shape,
            scale,
            hierarchy,
            shared,
            effect_scales,
            stopping,
            ..
        } = settings;
        let (rows, size) = (Rows::read(inputs)?, mean.len());
        let is_proper = size > usize::from(F::HAS_SKEW)
            && precision.len() == size * size
            && shape > 0.0
            && scale > 0.0
            && stopping.is_none_or(Stopping::is_valid);
        require(is_proper, "the prior of the cluster parameters is not valid")?;
        let base = Base {
            mean: Vector::from_vec(mean),
            precision: Matrix::from_row_slice(size, size, &precision),
            shape: F::HAS_NOISE.then_some(shape),
            scale,
        };
        let effects = rows.effects.clone().map(|table| Effects::new(table, effect_scales));
        let regression = Self {
            family,
            limits: inputs.get("limits").cloned(),
            conjugate: Conjugate::new(base, rows.design.rows()),
            hierarchy,
            stopping,
            shared,
            effects: effects.transpose()?,
            missing: inputs.get("missing").map(|table| Missing::new(table, &rows)).transpose()?,
            rows,
        };
        regression.check(&regression.rows)?;
        let count = regression.rows.design.rows();
        let is_valid = regression
            .limits
            .as_ref()
            .is_none_or(|limits| (limits.rows(), limits.width()) == (count, 2))
            && (0..count).all(|row| regression.family.allows(regression.recorded(row)));
        require(is_valid, "the responses do not suit their likelihood").map(|()| regression)
    }

    /// Fails unless `rows` has the columns that this regression reads.
    fn check(&self, rows: &Rows) -> Result<()> {
        let count = rows.design.rows();
        let has = |table: &Option<Table>, width: Option<usize>| {
            table.as_ref().map(|table| (table.rows(), table.width()))
                == width.map(|width| (count, width))
        };
        let is_matched = rows.design.width() + usize::from(F::HAS_SKEW) == self.size()
            && has(&rows.shared, self.shared.as_ref().map(SharedPrior::width))
            && has(&rows.effects, self.effects.as_ref().map(Effects::size))
            && has(&rows.offset, self.rows.offset.as_ref().map(|_| 3));
        require(is_matched, "the likelihood's settings do not match its data")
    }

    /// A cluster's number of parameters: β, any ψ, and s.
    fn size(&self) -> usize {
        self.conjugate.base().mean.len() + 1
    }

    #[inline(always)]
    fn recorded(&self, row: usize) -> Observed {
        match &self.limits {
            Some(limits) => [limits.row(row)[0], limits.row(row)[1]],
            None => [self.rows.design.row(row)[self.rows.design.width() - 1]; 2],
        }
    }

    fn has_latent_values(&self) -> bool {
        !F::IS_CONJUGATE || self.limits.is_some() || self.stopping.is_some()
    }

    /// Whether the cluster parameters are stored, as they cannot be had from the partition alone.
    fn keeps_parameters(&self) -> bool {
        self.has_latent_values() || self.effects.is_some() || self.missing.is_some()
    }

    fn shared_of<'s>(&'s self, rows: &'s Rows) -> Option<Shared<'s>> {
        Some(Shared { prior: self.shared.as_ref()?, table: rows.shared.as_ref()? })
    }

    /// All that is added to a row's location whatever its cluster.
    #[inline(always)]
    fn offset(&self, rows: &Rows, row: usize, coefficients: &[f64]) -> f64 {
        rows.known_offset(row)
            + self.shared_of(rows).map_or(0.0, |shared| shared.offset(row, coefficients))
    }

    /// The rows of an exact response, net of their offsets.
    fn net_rows(&self, coefficients: &[f64]) -> Table {
        let mut table = self.rows.design.clone();
        if self.shared.is_some() || self.rows.offset.is_some() {
            let (response, mut editor) = (self.rows.design.width() - 1, table.edit());
            for row in 0..self.rows.design.rows() {
                editor.row(row)[response] -= self.offset(&self.rows, row, coefficients);
            }
        }
        table
    }

    /// The likelihood under the prior that these unknowns hold, if it is learnt.
    fn conjugate_under(&self, unknowns: &Unknowns) -> Conjugate {
        let mut base = self.conjugate.base().clone();
        if let &[scale] = unknowns.get("base_scale") {
            base.mean = Vector::from_column_slice(unknowns.get("base_mean"));
            base.precision =
                Matrix::from_diagonal(&Vector::from_column_slice(unknowns.get("base_precision")));
            base.scale = scale;
        }
        self.conjugate.under(base)
    }
}

impl<F: Family> Response for Regression<F> {
    fn subjects(&self) -> usize {
        self.rows.design.subjects()
    }

    fn shapes(&self) -> Vec<Shape> {
        let learnt = |width: usize| if self.hierarchy.is_some() { width } else { 0 };
        let (shared, effects) =
            (self.shared.as_ref(), self.effects.as_ref().map_or(0, Effects::size));
        let shapes = [
            ("base_mean", Per::Draw, learnt(self.size() - 1)),
            ("base_precision", Per::Draw, learnt(self.size() - 1)),
            ("base_scale", Per::Draw, learnt(1)),
            ("shrinkage", Per::Chain, learnt(self.size())),
            ("shared", Per::Draw, shared.map_or(0, |prior| prior.starting_coefficients().len())),
            (
                "occasion_variance",
                Per::Draw,
                shared.and_then(SharedPrior::starting_variance).iter().len(),
            ),
            (F::OWN, Per::Draw, self.family.starting_own().len()),
            ("effect_root", Per::Draw, packed_len(effects)),
            ("effects", Per::Chain, effects * self.subjects()),
            ("imputed", Per::Chain, self.missing.as_ref().map_or(0, Missing::count)),
            ("parameters", Per::Cluster, if self.keeps_parameters() { self.size() } else { 0 }),
            ("stopping", Per::Cluster, self.stopping.map_or(0, |_| OUTCOMES)),
        ];
        shapes.map(|(name, per, width)| Shape { name, per, width }).to_vec()
    }

    fn has_components(&self) -> bool {
        let is_plain = !F::HAS_SKEW && self.stopping.is_none() && self.effects.is_none();
        is_plain && self.rows.design.is_ungrouped() && self.size() <= components::MOST_PARAMETERS
    }

    fn state(&self, moves: Moves) -> Box<dyn State + '_> {
        Box::new(state::RegressionState::new(self, moves))
    }

    fn rebuild(&self, unknowns: Unknowns, clusters: &Partition, stream: Stream) -> Drawn {
        self.drawn(unknowns, clusters, stream)
    }

    fn left_out<'s>(&'s self, drawn: &'s Drawn) -> LeftOut<'s> {
        self.scorer(drawn)
    }

    fn predictive<'s>(
        &'s self,
        draws: &'s [Drawn],
        new: &'s Inputs,
    ) -> Result<Box<dyn Predictive + 's>> {
        let rows = Rows::read(new)?;
        self.check(&rows)?;
        Ok(Box::new(predictive::NewRows { model: self, draws, rows }))
    }
}
