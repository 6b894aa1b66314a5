//! Takes a chain from one iteration to another, and records its draws.
//!
//! Every [`EPOCH`] iterations a chain is rebuilt from its checkpoint. Running sums therefore
//! cannot drift, and a chain that is resumed from its last checkpoint repeats itself exactly.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::Deserialize;

use super::chain::Chain;
use super::{Checkpoint, Moves};
use crate::error::require;
use crate::model::Model;
use crate::random::stream;
use crate::unknowns::Unknowns;
use crate::{Control, Result};

pub const EPOCH: u64 = 32;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub seed: u64,
    /// Up to this iteration, moves may follow the state, so that the draws are not valid.
    pub early: u64,
    pub burn_in: u64,
    pub thin: NonZeroU64,
    /// Whether draws have their labels, which diagnosing the chains does not need.
    pub has_labels: bool,
    pub moves: Moves,
}

/// Labels, one draw after another, in bytes for as long as they fit.
#[derive(Debug)]
pub enum StoredLabels {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

/// A chain's new draws.
#[derive(Debug)]
pub struct Record {
    pub clusters: Vec<u32>,
    pub patches: Vec<u32>,
    pub ln_likelihood: Vec<f64>,
    pub predictions: Vec<f64>,
    /// Each subject's patch.
    pub labels: StoredLabels,
    pub cluster_of: Vec<u32>,
    pub unknowns: Unknowns,
}

/// Runs chain `index` over these iterations, and returns its last checkpoint and its new draws.
/// A chain with no checkpoint starts afresh.
pub fn advance(
    model: &Model,
    plan: &Plan,
    index: usize,
    checkpoint: Option<Checkpoint>,
    iterations: Range<u64>,
    control: &Control,
) -> Result<(Checkpoint, Record)> {
    let mut chain = Chain::new(model, plan.moves, stream(plan.seed, index));
    let mut checkpoint = match checkpoint {
        Some(checkpoint) => checkpoint,
        None => chain.start(index, control).map(|()| chain.checkpoint())?,
    };
    require(checkpoint.iteration <= iterations.start, "the chain is past its schedule")?;
    let mut record = Record {
        clusters: Vec::new(),
        patches: Vec::new(),
        ln_likelihood: Vec::new(),
        predictions: Vec::new(),
        labels: StoredLabels::Narrow(Vec::new()),
        cluster_of: Vec::new(),
        unknowns: Unknowns::default(),
    };
    while checkpoint.iteration < iterations.end {
        chain.restore(&checkpoint);
        for iteration in checkpoint.iteration + 1..=iterations.end.min(checkpoint.iteration + EPOCH)
        {
            chain.advance(iteration <= plan.early, control)?;
            if iteration > iterations.start.max(plan.burn_in)
                && (iteration - plan.burn_in) % plan.thin == 0
            {
                record.keep(&mut chain, plan.has_labels);
            }
        }
        if chain.iteration < checkpoint.iteration + EPOCH {
            break;
        }
        checkpoint = chain.checkpoint();
    }
    Ok((checkpoint, record))
}

impl Record {
    fn keep(&mut self, chain: &mut Chain, has_labels: bool) {
        self.ln_likelihood.push(chain.ln_likelihood());
        self.predictions.extend(chain.predictions());
        let (patches, clusters) = (&chain.state.patches, chain.state.clusters());
        self.clusters.push(clusters.clusters() as u32);
        self.patches.push(patches.clusters() as u32);
        let order = chain.save(false, &mut self.unknowns, &mut self.cluster_of);
        if !has_labels {
            return;
        }
        if let StoredLabels::Narrow(labels) = &self.labels
            && order.len() > 256
        {
            self.labels = StoredLabels::Wide(labels.iter().map(|&label| label.into()).collect());
        }
        match &mut self.labels {
            StoredLabels::Narrow(labels) => {
                patches.write_labels(&order, |label| label as u8, labels)
            }
            StoredLabels::Wide(labels) => {
                patches.write_labels(&order, |label| label as u32, labels)
            }
        }
    }
}
