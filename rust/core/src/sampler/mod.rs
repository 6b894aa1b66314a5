//! Markov chains over partitions: collapsed Gibbs sweeps and split-merge moves.

mod chain;
mod checkpoint;
mod clustering;
mod driver;
mod gibbs;
mod regroup;
mod split_merge;
mod start;
mod unlabelled;

use std::num::NonZeroU64;

use serde::Deserialize;

pub use checkpoint::Checkpoint;
pub use driver::{EPOCH, Plan, Record, StoredLabels, advance};

/// Which moves a chain makes. Each keeps the posterior by itself, which is how they are tested.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moves {
    pub gibbs: bool,
    pub split_merge: bool,
    /// In a nested model: moving one patch at a time, and splitting and merging clusters.
    pub patch_gibbs: bool,
    pub cluster_split_merge: bool,
    /// Whether to stop narrowing a weight's bounds once the draw is decided.
    pub bounded: bool,
    /// Overrides the least size from which a cluster's parameters may be held during a sweep.
    pub held_from: Option<usize>,
    /// Overrides the number of turns for which a new cluster's proposed parameters are kept.
    pub reuse: Option<usize>,
    /// The shares of a sweep's visits that may go to reallocating pairs of patches, and, if it is
    /// not to follow the number of subjects, to splits and merges.
    pub reallocation: f64,
    pub effort: Option<f64>,
    /// Each cluster's attempts in an iteration at moves that sum the labels out, and the least
    /// weight with which it takes part in them.
    pub unlabelled: usize,
    pub least_weight: f64,
    /// The iterations over which a sweep is spread. Moves of many subjects come only in the first.
    pub sweep_parts: NonZeroU64,
    pub start: Start,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Each chain has its own number of clusters, on a subsample that then grows.
    Dispersed,
    /// The same, but every chain begins with many clusters.
    Many,
    One,
    Singletons,
}
