//! What the draws say of new rows, and of each training subject left out.

mod clusters;
mod draws;
mod events;
mod joined;
mod law;
mod left_out;
mod responses;
mod waiting;

pub use draws::{Draws, Labels, Stored};
pub use waiting::Waiting;

use std::borrow::Cow;

use rayon::prelude::*;

use crate::model::Model;
use crate::score::{Bank, Term};
use crate::weights::{Pulls, Weights};
use crate::{Control, Result, vectorised};

/// Bounds on a subject's weights are narrowed until they leave this share of the total in doubt.
const TOLERANCE: f64 = 1e-3;

/// A model with its draws.
#[derive(Clone, Copy)]
pub struct Predictor<'p> {
    pub model: &'p Model<'p>,
    pub draws: &'p Draws,
    pub labels: Labels<'p>,
    pub control: &'p Control,
}

/// A training subject's place in a draw.
#[derive(Clone, Copy)]
struct Own {
    id: u32,
    slot: usize,
    pull: f64,
}

impl Predictor<'_> {
    /// Fills `width` results for each of `count` items, in parallel, each thread with its own `W`.
    fn for_each<W>(
        &self,
        count: usize,
        width: usize,
        workspace: impl Fn() -> W + Send + Sync,
        fill: impl Fn(&mut W, usize, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let mut results = vec![0.0; count * width];
        results
            .par_chunks_mut(width.max(1))
            .enumerate()
            .try_for_each_init(workspace, |workspace, (item, out)| {
                self.control.check().map(|()| fill(workspace, item, out))
            })?;
        // An item may have stopped part of the way through.
        self.control.check().map(|()| results)
    }

    fn members(&self, draw: usize, slot: usize) -> Cow<'_, [u32]> {
        let draw = &self.draws.each[draw];
        draw.members(slot).map_or_else(|| self.labels.members(draw.index, slot).into(), Cow::from)
    }

    /// Turns the gathered gains into weights, to within [`TOLERANCE`]. `locate` gives a slot's
    /// draw, and its number there.
    #[inline(always)]
    fn weigh<'r>(
        &self,
        weights: &mut Weights,
        locate: impl Fn(usize) -> (usize, usize),
        (terms, banks, pulls): (&[Term], &[Bank], &Pulls),
        own: Option<Own>,
        rows_in: impl Fn(usize) -> &'r [f64],
    ) {
        loop {
            vectorised!(|isa| weights.exponentiate(isa, pulls, own.map_or(0.0, |own| own.pull)));
            if weights.error.is_nan() || weights.error <= TOLERANCE * weights.total {
                return;
            }
            let members = |slot: usize| {
                let (draw, slot) = locate(slot);
                self.members(draw, slot)
            };
            let own = own.map(|own| (own.slot, own.id));
            weights.settle((terms, banks), |_| true, members, own, |term| rows_in(term));
        }
    }
}
