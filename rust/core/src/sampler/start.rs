//! Dispersed starts at a cost linear in n: cluster a subsample, then double it until all are in.

use rand::seq::SliceRandom;

use super::Start;
use super::chain::Chain;
use crate::{Control, Result};

const FIRST_SAMPLE: usize = 256;

/// The number of clusters from which each chain in turn starts.
const STARTING_CLUSTERS: [usize; 4] = [1, 64, 4, 16];
const MANY_CLUSTERS: [usize; 4] = [12, 16, 8, 20];

/// Splits are cheapest, and most needed, while the sample is small.
const SPLIT_MERGE_EFFORT: f64 = 1.0;

/// The iterations that a large split adds, and the visits that they may come to for one sample.
const PATIENCE: usize = 8;
const MOST_VISITS: usize = 400_000;

impl Chain<'_> {
    /// Gives every subject a cluster. `index` is the chain's place among its fellows.
    pub fn start(&mut self, index: usize, control: &Control) -> Result<()> {
        let subjects = self.model.subjects();
        let (mut size, clusters) = match self.moves.start {
            Start::Dispersed => {
                (subjects.min(FIRST_SAMPLE), STARTING_CLUSTERS[index % STARTING_CLUSTERS.len()])
            }
            Start::Many => {
                let clusters = MANY_CLUSTERS[index % MANY_CLUSTERS.len()];
                (subjects.min(FIRST_SAMPLE), clusters.min(subjects.div_ceil(4)))
            }
            Start::One => (subjects, 1),
            Start::Singletons => (subjects, subjects),
        };
        let mut order: Vec<u32> = (0..subjects as u32).collect();
        order.shuffle(&mut self.stream);
        let clusters = clusters.min(self.state.cohesion.most_clusters());
        for (place, &subject) in order[..size].iter().enumerate() {
            self.state.assign(subject as usize, place % clusters, place % clusters);
        }
        self.state.rebuild();
        self.response.start(self.state.clusters(), &mut self.stream, control)?;
        while size < subjects {
            self.settle(&order[..size], control)?;
            let newcomers = size..subjects.min(2 * size);
            size = newcomers.end;
            self.sweep(order[newcomers].iter().map(|&subject| subject as usize), control)?;
            self.response.after_sweep(self.state.clusters(), &mut self.stream);
            order[..size].sort_unstable();
        }
        Ok(())
    }

    /// Iterates over a subsample until it has gone some time without a large split.
    fn settle(&mut self, sample: &[u32], control: &Control) -> Result<()> {
        let (least, most) =
            ((4096 / sample.len()).max(2), (MOST_VISITS / sample.len()).clamp(2, 64));
        let mut end = least;
        for iteration in 0..most {
            let subjects = sample.iter().map(|&subject| subject as usize);
            let split_off = self.iterate(subjects, Some(SPLIT_MERGE_EFFORT), control)?;
            if 8 * split_off * self.state.patches.clusters() > sample.len() {
                end = end.max(iteration + PATIENCE);
            }
            if iteration + 1 >= end {
                break;
            }
        }
        Ok(())
    }
}
