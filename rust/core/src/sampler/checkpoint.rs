//! All that decides a chain's future. It holds no running sums, which are rebuilt from it.

use std::collections::BTreeMap;

use super::chain::Chain;
use crate::Result;
use crate::error::require;
use crate::model::Model;
use crate::partition::{Partition, count_labels};
use crate::random::Stream;
use crate::unknowns::{Per, Unknowns};

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub iteration: u64,
    pub stream: Stream,
    /// Each subject's patch, numbered by first appearance.
    pub labels: Vec<u32>,
    /// In a nested model, each patch's cluster, numbered in the same way.
    pub cluster_of: Vec<u32>,
    pub unknowns: Unknowns,
}

impl Checkpoint {
    /// Takes the unknowns from arrays, and fails unless it then is one of this model's.
    pub fn with_unknowns(
        mut self,
        model: &Model,
        arrays: BTreeMap<String, Vec<f64>>,
    ) -> Result<Self> {
        let patches = count_labels(&self.labels)?;
        let nested = if model.nesting_mass.is_some() { patches } else { 0 };
        require(
            self.labels.len() == model.subjects() && self.cluster_of.len() == nested,
            "the chain's state does not match its model",
        )?;
        let clusters = if nested > 0 { count_labels(&self.cluster_of)? } else { patches };
        self.unknowns = Unknowns::checked(arrays, &model.shapes(), |per| {
            if per == Per::Cluster { clusters } else { 1 }
        })?;
        Ok(self)
    }
}

impl Chain<'_> {
    /// Appends the unknowns and each patch's cluster. Returns the patches' slots in their order.
    pub(super) fn save(
        &self,
        is_checkpoint: bool,
        unknowns: &mut Unknowns,
        cluster_of: &mut Vec<u32>,
    ) -> Vec<usize> {
        let patches = self.state.patches.slots_by_appearance();
        let mut clusters = Vec::new();
        match &self.state.nest {
            None => clusters.clone_from(&patches),
            Some(nest) => {
                for slot in patches.iter().map(|&patch| nest.nesting.cluster_of[patch] as usize) {
                    let label =
                        clusters.iter().position(|&seen| seen == slot).unwrap_or(clusters.len());
                    clusters.extend((label == clusters.len()).then_some(slot));
                    cluster_of.push(label as u32);
                }
            }
        }
        unknowns.push("cohesion", self.state.cohesion.values());
        self.response.save(&clusters, is_checkpoint, unknowns);
        patches
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let (mut unknowns, mut cluster_of, mut labels) =
            (Unknowns::default(), Vec::new(), Vec::new());
        let order = self.save(true, &mut unknowns, &mut cluster_of);
        self.state.patches.write_labels(&order, |label| label as u32, &mut labels);
        Checkpoint {
            iteration: self.iteration,
            stream: self.stream.clone(),
            labels,
            cluster_of,
            unknowns,
        }
    }

    pub fn restore(&mut self, checkpoint: &Checkpoint) {
        let Checkpoint { iteration, stream, labels, cluster_of, unknowns } = checkpoint;
        (self.iteration, self.stream) = (*iteration, stream.clone());
        self.state.cohesion.set(unknowns.get("cohesion"));
        self.state.patches.relabel(labels);
        if let Some(nest) = &mut self.state.nest {
            nest.clusters = Partition::gathered(&self.state.patches, cluster_of);
        }
        self.state.rebuild();
        self.response.restore(unknowns, self.state.clusters());
    }
}
