//! No response at all, which leaves the prior on partitions.

use serde::Deserialize;

use super::{Drawn, LeftOut, Phase, Response, State};
use crate::partition::Partition;
use crate::random::Stream;
use crate::sampler::Moves;
use crate::score::{Bank, Tracked};
use crate::unknowns::{Shape, Unknowns};
use crate::{Control, Result};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoResponse {
    subjects: usize,
}

impl Response for NoResponse {
    fn subjects(&self) -> usize {
        self.subjects
    }

    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }

    fn state(&self, _: Moves) -> Box<dyn State + '_> {
        Box::new(*self)
    }

    fn rebuild(&self, unknowns: Unknowns, _: &Partition, _: Stream) -> Drawn {
        let (parameters, reported) = (Bank::default(), Vec::new());
        Drawn { unknowns, parameters, collapsed: None, reported, shock: 0.0, seed: 0 }
    }

    fn left_out<'s>(&'s self, _: &'s Drawn) -> LeftOut<'s> {
        Box::new(|_, _, _, _| ())
    }
}

impl State for NoResponse {
    fn terms(&mut self, _: Phase) -> &mut [Tracked] {
        &mut []
    }

    fn start(&mut self, _: &Partition, _: &mut Stream, _: &Control) -> Result<()> {
        Ok(())
    }

    fn update(&mut self, _: &Partition, _: u64, _: &mut Stream, _: &Control) -> Result<()> {
        Ok(())
    }

    fn ln_likelihood(&self, _: &Partition) -> f64 {
        0.0
    }

    fn location(&self, _: usize, _: usize) -> f64 {
        0.0
    }

    fn save(&self, _: &[usize], _: bool, _: &mut Unknowns) {}

    fn restore(&mut self, _: &Unknowns, _: &Partition) {}
}
