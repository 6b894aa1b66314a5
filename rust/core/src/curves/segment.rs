//! The seam between partitions into runs and the model of one run.
//!
//! The recursion, the sampler and the summaries of partitions know a family only through this.

use std::sync::Arc;

use super::Polynomial;
use super::axis::{Axis, Span, Spot};
use super::draws::{Draw, Draws};
use super::runs::Runs;
use crate::math::lanes::{LANES, Quad};
use crate::random::Stream;
use crate::{Control, Result};

/// The marginal likelihoods of runs.
pub trait Marginal {
    /// The log marginal likelihoods of one to four runs.
    fn ln_marginals(&self, runs: &[Span]) -> Quad;

    fn ln_marginal(&self, run: Span) -> f64 {
        self.ln_marginals(&[run])[0]
    }
}

/// A family of responses with its data and prior.
pub trait Segment: Send + Sync {
    fn inference(&self) -> Inference<'_>;

    /// The log density of all responses, given the draw.
    fn ln_likelihood(&self, draw: &Draw) -> f64;

    /// The log density of each of `rows`, which are in the draw's `run`, given the run's others.
    fn left_out(&self, draw: &Draw, run: usize, rows: &[Row]) -> Vec<f64>;

    /// For a row that joins the draw's `run`, which spans `without`, at its edge: the log of any
    /// factor that its x alone brings, and the log density of its response.
    fn joined(&self, draw: &Draw, run: usize, without: Span, row: Row) -> (f64, f64);

    /// The log density of a row in a run of its own.
    fn alone(&self, row: Row) -> f64;

    /// For each new row, which ascend in x, the numbers that `question` asks for.
    fn predict(
        &self,
        posterior: &Posterior,
        rows: &[NewRow],
        question: Question,
        control: &Control,
    ) -> Result<Vec<f64>>;

    /// A run's coefficients of the powers of (x − `origin`), and its noise.
    fn describe(&self, run: Span, origin: f64, tails: [f64; 2]) -> Description;

    /// Draws of a run's coefficients from their posterior.
    fn sample(&self, run: Span, count: usize, stream: &mut Stream) -> Vec<Polynomial>;

    /// The expected response at a spot, given a run's coefficients.
    fn expected(&self, run: Span, coefficients: &Polynomial, spot: &Spot) -> f64;

    /// A draw of the expected response in a run not yet seen, where the runs beside it give `near`.
    fn sample_alone(&self, x: f64, near: f64, remoteness: f64, stream: &mut Stream) -> f64;
}

/// How a family's runs are scored.
pub enum Inference<'a> {
    /// In closed form, so the recursion applies.
    Collapsed(&'a dyn Collapsed),
    /// Given a latent response, of which each chain has its own.
    Augmented(Box<dyn Latent + 'a>),
}

pub trait Collapsed: Marginal + Sync {
    /// The scorer of all runs between these cuts.
    fn over(&self, cuts: &[usize]) -> Arc<dyn Sweep>;
}

pub trait Sweep: Send + Sync {
    /// For up to four `(first, end)`, which are positions in `cuts`: the log of the marginal
    /// likelihood over the number of values, for the run from each of `first..end` to `end`.
    fn sweep(&self, cuts: &[usize], spans: &[Span]) -> Vec<Vec<f64>>;
}

pub trait Latent: Marginal {
    /// Draws the latent response, given the runs and their coefficients, if there are any yet.
    fn redraw(&mut self, draw: Draw, stream: &mut Stream);

    /// Draws each run's coefficients.
    fn coefficients(&self, ends: &[u32], stream: &mut Stream) -> Vec<Polynomial>;
}

/// The sum of the log marginal likelihoods of a draw's runs.
pub(super) fn ln_marginal_of(marginal: &dyn Marginal, draw: &Draw) -> f64 {
    let runs: Vec<_> = draw.runs().collect();
    runs.chunks(LANES)
        .flat_map(|runs| marginal.ln_marginals(runs).into_iter().take(runs.len()))
        .sum()
}

/// A row that was fitted.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its position among the values of x.
    pub value: usize,
    pub y: f64,
    pub exposure: f64,
}

/// A row to predict, whose expected response is `shift` + `scale` × the curve.
#[derive(Clone, Copy, Debug)]
pub struct NewRow {
    pub spot: Spot,
    pub shift: f64,
    pub scale: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// The mean, its limits and a new response's limits, at these two probabilities.
    Bands([f64; 2]),
    Quantiles(&'a [f64]),
    /// P(Y > y) at each point.
    Survival(&'a [f64]),
    /// The density, or for whole numbers the mass, at each point.
    Density(&'a [f64]),
}

pub struct Posterior<'a> {
    pub axis: &'a Axis,
    pub runs: &'a dyn Runs,
    /// Empty if the runs' probabilities came from the recursion.
    pub draws: &'a Draws,
}

/// A posterior mean and the limits of its interval.
pub type Interval = [f64; 3];

pub struct Description {
    /// As many as the run needs, constant first.
    pub coefficients: Vec<Interval>,
    /// The standard deviation, in a family that has one.
    pub noise: Option<Interval>,
}
