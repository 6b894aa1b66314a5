//! Reversible jump over partitions into runs (Green, 1995), with coefficients and noise
//! integrated out. A move scores at most four runs, each in a time that does not grow with n.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;
use serde::Deserialize;

use super::Polynomial;
use super::axis::Axis;
use super::draws::{Draw, Draws, is_partition};
use super::model::Model;
use super::segment::{Inference, Marginal};
use crate::error::require;
use crate::math::lanes::LANES;
use crate::random::Stream;
use crate::{Control, Result};

/// Each kind of move is its own reverse.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// Splits a run, or merges two neighbours.
    SplitMerge,
    /// Moves one boundary.
    Shift,
    /// Cuts two or three neighbours afresh into one more, or the reverse. A smooth curve can
    /// gain or lose a run only if the boundaries around it move too.
    Recut,
}

/// What an iteration does, and which iterations are kept.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Proposals cycle through these.
    pub moves: Vec<Move>,
    pub proposals: usize,
    pub burn_in: u64,
    pub thin: u64,
}

/// Everything that decides how a chain goes on.
#[derive(Clone, Debug)]
pub struct Chain {
    pub ends: Vec<u32>,
    /// Empty unless the family has a latent response and the chain has begun.
    pub coefficients: Vec<Polynomial>,
    pub stream: Stream,
}

impl Chain {
    /// Runs these iterations, counted from 0, and returns those that the plan keeps.
    pub fn advance(
        &mut self,
        model: &Model,
        plan: &Plan,
        iterations: Range<u64>,
        control: &Control,
    ) -> Result<Draws> {
        let sized = self.coefficients.is_empty() || self.coefficients.len() == self.ends.len();
        require(
            sized && is_partition(&self.ends, model.size()),
            "the chain does not fit the data",
        )?;
        let mut inference = model.segment.inference();
        let (mut draws, mut scores) = (Draws::default(), Vec::new());
        for iteration in iterations {
            let marginal: &dyn Marginal = match &mut inference {
                Inference::Collapsed(segment) => *segment,
                Inference::Augmented(latent) => {
                    let draw = Draw { ends: &self.ends, coefficients: &self.coefficients };
                    latent.redraw(draw, &mut self.stream);
                    scores.clear();
                    &**latent
                }
            };
            let (axis, ends, stream) = (&model.axis, &mut self.ends, &mut self.stream);
            let mut walk = Walk { axis, marginal, ends, scores: &mut scores, stream };
            walk.score_all();
            for &kind in plan.moves.iter().cycle().take(plan.proposals) {
                control.check()?;
                walk.propose(kind);
            }
            if let Inference::Augmented(latent) = &inference {
                self.coefficients = latent.coefficients(&self.ends, &mut self.stream);
            }
            let since = (iteration + 1).saturating_sub(plan.burn_in);
            if since > 0 && since.is_multiple_of(plan.thin) {
                draws.push(self.ends.iter().copied());
                draws.coefficients.extend(&self.coefficients);
            }
        }
        Ok(draws)
    }
}

struct Walk<'a> {
    axis: &'a Axis,
    marginal: &'a dyn Marginal,
    ends: &'a mut Vec<u32>,
    /// Each run's log marginal likelihood.
    scores: &'a mut Vec<f64>,
    stream: &'a mut Stream,
}

impl Walk<'_> {
    fn start(&self, run: usize) -> u32 {
        run.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The scores of up to four consecutive runs.
    fn score(&self, mut start: u32, ends: &[u32]) -> [f64; LANES] {
        let mut runs = [(0, 0); LANES];
        for (run, &end) in runs.iter_mut().zip(ends) {
            *run = (start as usize, end as usize);
            start = end;
        }
        self.marginal.ln_marginals(&runs[..ends.len()])
    }

    fn score_all(&mut self) {
        for first in (self.scores.len()..self.ends.len()).step_by(LANES) {
            let ends = &self.ends[first..self.ends.len().min(first + LANES)];
            let scores = self.score(self.start(first), ends);
            self.scores.extend(&scores[..ends.len()]);
        }
    }

    /// Proposes to replace `old` neighbouring runs by `new` ones. The reverse move has as many
    /// groups of neighbours to choose from, so only the cuts' own probabilities enter the ratio.
    fn propose(&mut self, kind: Move) {
        let (old, new) = match kind {
            Move::Shift => (2, 2),
            Move::SplitMerge => [(1, 2), (2, 1)][self.stream.random_range(0..2)],
            Move::Recut => [(2, 3), (3, 2), (3, 4), (4, 3)][self.stream.random_range(0..4)],
        };
        let k = self.ends.len();
        if k < old {
            return;
        }
        let first = self.stream.random_range(0..=k - old);
        let (start, end) = (self.start(first), self.ends[first + old - 1]);
        let gaps = end - start - 1;
        if (gaps as usize) < new - 1 {
            return;
        }
        let mut ends = [end; LANES];
        let ends = &mut ends[..new];
        let mut ratio = 1.0;
        if old == new {
            let (cut, step) = (self.ends[first], log_uniform(gaps, self.stream));
            ends[0] = if self.stream.random() {
                cut.saturating_add(step)
            } else {
                cut.saturating_sub(step)
            };
        } else {
            draw_cuts(start, gaps, &mut ends[..new - 1], self.stream);
            ratio = cuts_probability(start, gaps, &self.ends[first..first + old - 1])
                / cuts_probability(start, gaps, &ends[..new - 1]);
            ratio *=
                if new > old { self.axis.opening(k) } else { self.axis.opening(k - 1).recip() };
        }
        if ends[0] <= start || !ends.is_sorted_by(|a, b| a < b) {
            return;
        }
        let replaced = first..first + old;
        ratio *= cohesion(self.axis, start, ends)
            / cohesion(self.axis, start, &self.ends[replaced.clone()]);
        let scores = &self.score(start, ends)[..new];
        let gain = scores.iter().sum::<f64>() - self.scores[replaced.clone()].iter().sum::<f64>();
        if gain + ratio.ln() + self.stream.sample::<f64, _>(Exp1) > 0.0 {
            self.ends.splice(replaced.clone(), ends.iter().copied());
            self.scores.splice(replaced, scores.iter().copied());
        }
    }
}

fn cohesion(axis: &Axis, start: u32, ends: &[u32]) -> f64 {
    let starts = std::iter::once(&start).chain(ends);
    ends.iter()
        .zip(starts)
        .map(|(&end, &start)| axis.cohesion((start as usize, end as usize)))
        .product()
}

/// A step from 1 to `most`, as likely to be of any one order of magnitude as of another.
fn log_uniform(most: u32, stream: &mut Stream) -> u32 {
    ((f64::from(most + 1).ln() * stream.random::<f64>()).exp() as u32).clamp(1, most)
}

/// Cuts among the `gaps` after `start`. A lone cut is near an end half the time, because the
/// prior puts much of its mass on short runs.
fn draw_cuts(start: u32, gaps: u32, cuts: &mut [u32], stream: &mut Stream) {
    if cuts.len() == 1 && stream.random() {
        let step = log_uniform(gaps, stream);
        cuts[0] = start + if stream.random() { step } else { gaps + 1 - step };
    } else {
        cuts.fill_with(|| start + stream.random_range(1..=gaps));
        cuts.sort_unstable();
    }
}

fn cuts_probability(start: u32, gaps: u32, cuts: &[u32]) -> f64 {
    let uniform = (1..=cuts.len()).map(|i| i as f64 / f64::from(gaps)).product();
    let &[cut] = cuts else { return uniform };
    let [left, right] =
        [cut - start, start + gaps + 1 - cut].map(|step| 1.0 + f64::from(step).recip());
    0.5 * uniform + 0.25 * (left * right).ln() / f64::from(gaps + 1).ln()
}
