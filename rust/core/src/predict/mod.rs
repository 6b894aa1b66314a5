//! What the draws say of new rows, and of each training subject left out.

mod band;
mod clusters;
mod draws;
mod labels;
mod left_out;
mod responses;
mod waiting;
mod weigh;

pub use draws::{Draws, Stored};
pub use labels::Labels;

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::error::require;
use crate::model::Model;
use crate::response::Predictive;
use crate::score::{Bank, Term};
use crate::table::{Inputs, Table};
use crate::weights::{Joins, Weights};
use crate::{Control, Result, vectorised};
use weigh::Workspace;

/// Bounds on a subject's weights are narrowed until they leave this share of the total in doubt.
const TOLERANCE: f64 = 1e-3;

/// A model with its draws.
#[derive(Clone, Copy)]
pub struct Predictor<'p> {
    pub model: &'p Model,
    pub draws: &'p Draws,
    pub labels: Labels<'p>,
    pub control: &'p Control,
}

/// The cases to predict.
pub struct New {
    pub covariates: Vec<Table>,
    pub inputs: Inputs,
    pub cases: usize,
    /// The rows of each case, which are equally likely ways to complete it.
    pub completions: usize,
    /// Each case's training subject, or a negative number for a new one.
    pub subjects: Option<Vec<i64>>,
}

impl New {
    fn rows_of(&self, case: usize) -> Range<usize> {
        case * self.completions..(case + 1) * self.completions
    }

    fn subject(&self, case: usize) -> Option<usize> {
        self.subjects.as_ref()?[case].try_into().ok()
    }
}

/// A training subject's place in a draw.
#[derive(Clone, Copy)]
struct Own {
    id: u32,
    slot: usize,
    staying: f64,
}

/// Results with a row for each item.
pub struct Results {
    pub values: Vec<f64>,
    pub shape: [usize; 2],
}

impl<'p> Predictor<'p> {
    /// Fails unless `new` has the covariates of the training subjects.
    fn check(&self, new: &New) -> Result<()> {
        let wanted = self
            .model
            .similarity
            .iter()
            .map(|term| (term.table.width(), new.cases * new.completions));
        let is_matched = wanted
            .eq(new.covariates.iter().map(|table| (table.width(), table.rows())))
            && new.subjects.as_ref().is_none_or(|ids| {
                ids.len() == new.cases && ids.iter().all(|&id| id < self.model.subjects() as i64)
            });
        require(is_matched, "the new rows do not match the fitted ones")
    }

    fn response(&self, new: &'p New) -> Result<Box<dyn Predictive + 'p>> {
        self.check(new)?;
        let response = self.model.response.predictive(&self.draws.responses, &new.inputs)?;
        require(response.rows() == new.cases * new.completions, "the new tables differ in length")
            .map(|()| response)
    }

    /// Fills `width` results from the law of each case.
    fn for_each_case(
        &self,
        new: &'p New,
        width: usize,
        has_bands: bool,
        fill: impl Fn(&dyn Predictive, &mut Workspace, usize, &mut [f64]) + Sync,
    ) -> Result<Results> {
        let response = &*self.response(new)?;
        self.for_each(
            new.cases,
            width,
            || Workspace::new(response.law()),
            |work, case, out| {
                self.of_case(work, response, new, case, has_bands);
                fill(response, work, case, out);
            },
        )
    }

    /// Fills `width` results for each of `count` items, in parallel, each thread with its own `W`.
    fn for_each<W>(
        &self,
        count: usize,
        width: usize,
        workspace: impl Fn() -> W + Send + Sync,
        fill: impl Fn(&mut W, usize, &mut [f64]) + Sync,
    ) -> Result<Results> {
        let mut values = vec![0.0; count * width];
        values
            .par_chunks_mut(width.max(1))
            .enumerate()
            .try_for_each_init(workspace, |workspace, (item, out)| {
                self.control.check().map(|()| fill(workspace, item, out))
            })?;
        // An item may have stopped part of the way through.
        self.control.check().map(|()| Results { values, shape: [count, width] })
    }

    #[inline]
    fn cluster_of(&self, draw: usize, subject: usize) -> usize {
        let draw = &self.draws.each[draw];
        draw.cluster_of(self.labels.at(draw.index, subject))
    }

    /// Turns the gathered gains into weights, to within [`TOLERANCE`]. `locate` gives a slot's
    /// draw and its number there, and `rest` the part of its gain that is not from `terms`.
    #[inline(always)]
    fn weigh<'r>(
        &'r self,
        weights: &mut Weights,
        locate: impl Fn(usize) -> (usize, usize),
        terms: impl Iterator<Item = (&'r Term, &'r Bank, &'r [f64])> + Clone,
        joins: &Joins,
        own: Option<Own>,
        rest: impl Fn(usize) -> f64,
    ) {
        loop {
            vectorised!(|isa| weights.exponentiate(isa, joins, own.map_or(0.0, |own| own.staying)));
            if weights.error.is_nan() || weights.error <= TOLERANCE * weights.total {
                return;
            }
            let members = |slot: usize| {
                let (draw, patch) = locate(slot);
                let draw = &self.draws.each[draw];
                draw.members(patch).map_or_else(
                    || self.labels.members(draw.index, |label| label == patch).into(),
                    Cow::from,
                )
            };
            weights.settle(
                terms.clone(),
                |_| true,
                members,
                own.map(|own| (own.slot, own.id)),
                &rest,
            );
        }
    }
}
