//! The response: what is observed of each subject, and how a cluster explains it.
//!
//! The sampler and the predictor know a response only through the traits here.

pub mod collapsed;
pub mod columns;
pub mod families;
mod law;
mod none;
pub mod regression;

use rand::SeedableRng;
use serde::Deserialize;

pub use law::{Law, Places, Share};

use crate::math::lanes::Quad;
use crate::partition::Partition;
use crate::random::Stream;
use crate::sampler::Moves;
use crate::score::{Bank, Gains, Tracked};
use crate::table::Inputs;
use crate::unknowns::{Shape, Unknowns};
use crate::{Control, Error, Result};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settings {
    None(none::NoResponse),
    Columns(Box<columns::Settings>),
    Regression(Box<regression::Settings>),
}

impl Settings {
    pub fn with_data(self, inputs: &Inputs) -> Result<Box<dyn Response>> {
        match self {
            Self::None(response) => inputs.allow(&[]).map(|()| Box::new(response) as _),
            Self::Columns(settings) => Ok(Box::new(columns::Columns::new(*settings, inputs)?)),
            Self::Regression(settings) => settings.family.clone().regression(*settings, inputs),
        }
    }
}

/// A response's settings and data.
pub trait Response: Send + Sync {
    fn subjects(&self) -> usize;

    /// The names and shapes of what it draws.
    fn shapes(&self) -> Vec<Shape>;

    /// Whether its states give [`State::components`].
    fn has_components(&self) -> bool {
        false
    }

    /// Its part of a chain in which no subject has a cluster yet.
    fn state(&self, moves: Moves) -> Box<dyn State + '_>;

    /// Rebuilds one stored draw, for [`Self::predictive`] and [`Self::left_out`].
    fn rebuild(&self, unknowns: Unknowns, clusters: &Partition, stream: Stream) -> Drawn;

    /// Adds a training subject's exact log likelihood in each cluster, leaving it out of its own.
    fn left_out<'s>(&'s self, drawn: &'s Drawn) -> LeftOut<'s>;

    /// Its law for new rows, whose tables it checks.
    fn predictive<'s>(
        &'s self,
        _: &'s [Drawn],
        _new: &'s Inputs,
    ) -> Result<Box<dyn Predictive + 's>> {
        Err(Error::Invalid("this model has no response to predict".into()))
    }
}

/// Takes the subject, its own cluster, a way to list that cluster's members, and gains of zero.
pub type LeftOut<'s> = Box<dyn FnMut(usize, usize, &dyn Fn() -> Vec<u32>, &mut Gains) + 's>;

/// The two sets of terms that a response gives the moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// For moving one subject at a time. They may hold the clusters' parameters.
    Sweep,
    /// For moving many at once, after the sweep. Cluster parameters are integrated out.
    Collapsed,
}

/// A response's part of one chain. A move keeps the terms of its own phase up to date.
pub trait State {
    fn terms(&mut self, phase: Phase) -> &mut [Tracked];

    /// Takes up a chain's first partition.
    fn start(&mut self, clusters: &Partition, stream: &mut Stream, control: &Control)
    -> Result<()>;

    /// Returns a size that no cluster may cross during the sweep, if there is one.
    fn before_sweep(
        &mut self,
        _clusters: &Partition,
        _iteration: u64,
        _: &mut Stream,
    ) -> Option<usize> {
        None
    }

    /// Makes the collapsed terms ready. It is also called where the chain makes no sweep.
    fn after_sweep(&mut self, _clusters: &Partition, _: &mut Stream) {}

    /// Draws its unknowns given the partition, and makes the sweep's terms ready.
    fn update(
        &mut self,
        clusters: &Partition,
        iteration: u64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()>;

    /// Its clusters between iterations, if they can be moved with the labels summed out.
    fn components(&self) -> Option<Box<dyn Components + '_>> {
        None
    }

    /// Takes up the partition that those moves leave, with each slot's parameters.
    fn adopt(&mut self, _clusters: &Partition, _parameters: &[Vec<f64>]) {}

    fn ln_likelihood(&self, clusters: &Partition) -> f64;

    /// The centre that a cluster would give a subject's response, on any steady scale.
    fn location(&self, slot: usize, subject: usize) -> f64;

    /// Appends its unknowns, with the clusters in this order. A checkpoint takes all of them.
    fn save(&self, order: &[usize], is_checkpoint: bool, unknowns: &mut Unknowns);

    /// The inverse of [`Self::save`], where a cluster's slot is its place in the order.
    fn restore(&mut self, unknowns: &Unknowns, clusters: &Partition);
}

/// Clusters as the components of a mixture, each a vector of parameters.
pub trait Components {
    /// The number of free parameters, which is also the length of a contrast.
    fn size(&self) -> usize;

    /// The parameters that the chain holds, or else a draw of them.
    fn of_cluster(&self, slot: usize, stream: &mut Stream) -> Vec<f64>;

    fn select(&mut self, subjects: &[u32]);

    /// Each selected subject's likelihood, padded with 1.
    fn likelihoods(&self, parameters: &[f64], out: &mut Vec<Quad>);

    fn ln_prior(&self, parameters: &[f64]) -> f64;

    /// Two components with the moments of the whole, of which the second has this share, and the
    /// log Jacobian. They overlap much if the contrast's length is about 1.
    fn split(&self, whole: &[f64], share: f64, contrast: &[f64]) -> ([Vec<f64>; 2], f64);

    /// The inverse: the whole and the contrast.
    fn merge(&self, parts: [&[f64]; 2], share: f64) -> (Vec<f64>, Vec<f64>);
}

/// A response under one stored draw. A cluster's slot is its label, and a new one's is the next.
pub struct Drawn {
    pub unknowns: Unknowns,
    pub parameters: Bank,
    /// The clusters' sums, where their parameters can be integrated out.
    pub collapsed: Option<Bank>,
    /// The parameters of the clusters that have members, one cluster after another.
    pub reported: Vec<f64>,
    /// A standard normal, for anything uncertain that the chain did not draw.
    pub shock: f64,
    /// It depends on the draw alone, so that a prediction is a function of the fit and the row.
    pub seed: u64,
}

impl Drawn {
    /// A stream that depends on the draw and the subject alone.
    pub fn stream_for(&self, subject: usize) -> Stream {
        Stream::seed_from_u64(self.seed.wrapping_add(subject as u64))
    }
}

/// What [`Predictive::evaluate`] can give for each cluster.
#[derive(Clone, Copy)]
pub enum Quantity {
    /// The mean of the recorded response, in the data's units.
    Mean,
    /// The probability of exceeding a value on the sampler's scale.
    Survival(f64),
    /// For a time: its mean, where it counts as 0 unless it exceeds a value on the sampler's scale.
    MeanBeyond(f64),
}

/// The law of new rows' responses, given the clusters' weights.
pub trait Predictive: Sync {
    fn rows(&self) -> usize;

    /// An empty law of this response's kind.
    fn law(&self) -> Law;

    /// Gives the row's component to each place of the law's shares from `first` on.
    fn locate(&self, law: &mut Law, first: usize, row: usize, subject: Option<usize>);

    /// Fills each place's `value` and `sampled_value`.
    fn evaluate(&self, law: &mut Law, quantity: Quantity);

    /// On the sampler's scale.
    fn quantiles(&self, law: &mut Law, probabilities: &[f64], out: &mut [f64]);

    fn densities(&self, law: &mut Law, grid: &[f64], out: &mut [f64], control: &Control);

    /// Simulates a training subject's future under a draw, for a response that is a time between
    /// events: each row's number of events within `window` of the end of its wait, and then its
    /// chance of having any more at all.
    fn events(
        &self,
        draw: usize,
        subjects: &[(usize, usize)],
        waited: &[f64],
        window: f64,
        control: &Control,
        out: &mut [f64],
    );
}
