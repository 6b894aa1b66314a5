//! Runs chains side by side and records their draws.
//!
//! Every [`EPOCH`] iterations a chain is rebuilt from its checkpoint. Running sums therefore
//! cannot drift, and a chain that is resumed from its last checkpoint repeats itself exactly.

use std::time::Instant;

use rayon::prelude::*;
use serde::Deserialize;

use super::Moves;
use super::chain::{Chain, Checkpoint};
use crate::error::require;
use crate::model::Model;
use crate::random::stream;
use crate::{Control, Error, Result};

const EPOCH: u64 = 32;

/// Chains wait for each other about this often, so that an interruption finds them level.
const ROUND_SECONDS: f64 = 0.5;

pub trait Label: Copy + Default + Send + Sync + Into<u32> + TryFrom<usize> {}
impl<L: Copy + Default + Send + Sync + Into<u32> + TryFrom<usize>> Label for L {}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Plan {
    pub seed: u64,
    pub burn_in: u64,
    pub thin: u64,
    /// How many draws each chain has already, and how many it is to end with.
    pub kept: u64,
    pub draws: u64,
    pub moves: Moves,
}

/// A chain's new draws, less their labels.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub clusters: Vec<u32>,
    pub ln_likelihood: Vec<f64>,
    pub globals: Vec<f64>,
    pub parameters: Vec<f64>,
}

pub struct Run<'l, L> {
    /// Picks the chain's random stream and start.
    pub index: usize,
    pub checkpoint: Option<Checkpoint>,
    /// Room for the labels of the new draws.
    pub labels: &'l mut [L],
    pub record: Record,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Interrupted,
    /// A draw has more clusters than the label type can name.
    NeedsWiderLabels,
}

/// Whatever the ending, the draws that all records have are valid, and the checkpoints lead on to them.
pub fn sample<L: Label>(
    model: &Model,
    plan: &Plan,
    runs: &mut [Run<L>],
    control: &Control,
) -> Result<Ending> {
    let room = plan.draws.saturating_sub(plan.kept) as usize * model.subjects();
    require(
        plan.thin > 0 && runs.iter().all(|run| run.labels.len() == room),
        "the labels do not match the plan",
    )?;
    let end = plan.burn_in + plan.draws * plan.thin;
    let mut reached = runs
        .iter()
        .map(|run| run.checkpoint.as_ref().map_or(0, |at| at.iteration))
        .min()
        .unwrap_or(end);
    let mut length = 200_000 / model.subjects() as u64;
    loop {
        let (target, began) =
            (end.min(reached + length.max(1).next_multiple_of(EPOCH)), Instant::now());
        let advance = |run: &mut Run<L>| run.advance(model, plan, target, control);
        let outcomes: Vec<_> = runs.par_iter_mut().with_max_len(1).map(advance).collect();
        let checkpoints = match outcomes.into_iter().collect::<Result<Option<Vec<_>>>>() {
            Ok(Some(checkpoints)) => checkpoints,
            Ok(None) => return Ok(Ending::NeedsWiderLabels),
            Err(Error::Interrupted) => return Ok(Ending::Interrupted),
            Err(error) => return Err(error),
        };
        for (run, checkpoint) in runs.iter_mut().zip(checkpoints) {
            run.checkpoint = Some(checkpoint);
        }
        if target == end {
            return Ok(Ending::Finished);
        }
        length = ((target - reached) as f64 * ROUND_SECONDS / began.elapsed().as_secs_f64())
            .min(1e12) as u64;
        reached = target;
    }
}

impl<L: Label> Run<'_, L> {
    /// Runs to iteration `target`, and returns the last checkpoint, or None if labels overflowed.
    fn advance(
        &mut self,
        model: &Model,
        plan: &Plan,
        target: u64,
        control: &Control,
    ) -> Result<Option<Checkpoint>> {
        let mut chain = Chain::new(model, plan.moves, stream(plan.seed, self.index));
        let mut checkpoint = match &self.checkpoint {
            Some(checkpoint) => checkpoint.clone(),
            None => {
                chain.start(self.index, control)?;
                chain.checkpoint()
            }
        };
        while checkpoint.iteration < target {
            chain.restore(&checkpoint)?;
            for iteration in checkpoint.iteration + 1..=target.min(checkpoint.iteration + EPOCH) {
                chain.advance(2 * iteration <= plan.burn_in, control)?;
                control.advance(1);
                let next_draw = plan.kept + self.record.clusters.len() as u64 + 1;
                if iteration == plan.burn_in + next_draw * plan.thin
                    && self.keep(&mut chain).is_none()
                {
                    return Ok(None);
                }
            }
            if chain.iteration < checkpoint.iteration + EPOCH {
                break;
            }
            checkpoint = chain.checkpoint();
        }
        Ok(Some(checkpoint))
    }

    fn keep(&mut self, chain: &mut Chain) -> Option<()> {
        let (partition, record) = (&chain.state.partition, &mut self.record);
        let (order, subjects) = (partition.slots_by_appearance(), partition.assigned());
        partition.write_labels(
            &order,
            &mut self.labels[record.clusters.len() * subjects..][..subjects],
        )?;
        record.clusters.push(order.len() as u32);
        record.ln_likelihood.push(chain.ln_likelihood());
        record.parameters.extend(chain.parameters(&order));
        chain
            .current_globals()
            .parts()
            .iter()
            .for_each(|(_, part)| record.globals.extend_from_slice(part));
        Some(())
    }
}
