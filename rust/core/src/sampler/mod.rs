//! Markov chains over partitions: collapsed Gibbs sweeps and split-merge moves.

mod chain;
mod clustering;
mod driver;
mod gibbs;
mod parameters;
mod split_merge;
mod start;

use serde::Deserialize;

pub use chain::Checkpoint;
pub use driver::{Ending, Label, Plan, Record, Run, sample};

/// Which moves a chain makes. Each is valid alone, which is how they are tested.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Moves {
    pub gibbs: bool,
    pub split_merge: bool,
    /// Whether to stop narrowing a weight's bounds once the draw is decided.
    pub bounded: bool,
    /// Overrides the least size from which a cluster's parameters may be held during a sweep.
    pub held_from: Option<usize>,
    pub start: Start,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Each chain has its own number of clusters, on a subsample that then grows.
    Dispersed,
    One,
    Singletons,
}
