//! Dispersed starts at a cost linear in n: cluster a subsample, then double it until all are in.

use rand::seq::SliceRandom;

use super::Start;
use super::chain::Chain;
use crate::{Control, Result};

const FIRST_SAMPLE: usize = 256;

/// The number of clusters from which each chain in turn starts.
const STARTING_CLUSTERS: [usize; 4] = [1, 64, 4, 16];

/// Splits are cheapest, and most needed, while the sample is small.
const SPLIT_MERGE_EFFORT: f64 = 1.0;

impl Chain<'_, '_> {
    /// Gives every subject a cluster. `index` is the chain's place among its fellows.
    pub fn start(&mut self, index: usize, control: &Control) -> Result<()> {
        let subjects = self.model.subjects();
        let (mut size, clusters) = match self.moves.start {
            Start::Dispersed => {
                (subjects.min(FIRST_SAMPLE), STARTING_CLUSTERS[index % STARTING_CLUSTERS.len()])
            }
            Start::One => (subjects, 1),
            Start::Singletons => (subjects, subjects),
        };
        let mut order: Vec<u32> = (0..subjects as u32).collect();
        order.shuffle(&mut self.stream);
        let clusters = clusters.min(self.state.cohesion.most_clusters());
        for (place, &subject) in order[..size].iter().enumerate() {
            self.state.partition.assign(subject as usize, place % clusters);
        }
        self.follow_globals();
        self.start_parameters(control)?;
        while size < subjects {
            for _ in 0..(8192 / size).max(2) {
                self.iterate(|place| order[place] as usize, SPLIT_MERGE_EFFORT, control)?;
            }
            let newcomers = size..subjects.min(2 * size);
            size = newcomers.end;
            self.sweep(order[newcomers].iter().map(|&subject| subject as usize), control)?;
            order[..size].sort_unstable();
        }
        Ok(())
    }

    fn start_parameters(&mut self, control: &Control) -> Result<()> {
        let Some(offers) = &self.gibbs.offers else { return Ok(()) };
        let base = self.conjugate.base();
        let noise = base.shape.map_or(1.0, |shape| (base.scale / shape).sqrt());
        let typical: Vec<f64> = base.mean.iter().copied().chain([noise]).collect();
        for (slot, _) in self.state.partition.occupied() {
            offers.score.set(self.state.banks[0].cell_mut(slot), &typical);
        }
        self.draw_latent_values();
        self.draw_parameters(control)
    }
}
