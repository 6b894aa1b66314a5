//! What one subject would add to the log score of each cluster.

use super::Bank;
use crate::math::lanes::{F4, Isa, LANES, Quad};

/// The slack of a gain that has no useful lower bound.
pub const UNKNOWN: f64 = 1e9;

const SIGNS: [Quad; LANES + 1] = [
    [-1.0, 1.0, 1.0, 1.0],
    [1.0, -1.0, 1.0, 1.0],
    [1.0, 1.0, -1.0, 1.0],
    [1.0, 1.0, 1.0, -1.0],
    [1.0; LANES],
];

/// The gains of four clusters. Each lies between `upper - slack` and `upper`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub struct Gain {
    pub upper: Quad,
    pub slack: Quad,
    /// −1 for the subject's own cluster, which it would have to leave first, and otherwise 1.
    pub signs: Quad,
}

impl Gain {
    #[inline(always)]
    pub fn add<S: Isa>(&mut self, gain: F4<S>) {
        self.upper = (gain + self.upper).quad();
    }

    #[inline(always)]
    pub fn add_bounds<S: Isa>(&mut self, lower: F4<S>, upper: F4<S>) {
        self.add(upper);
        self.slack = ((upper - lower).max(0.0) + self.slack).quad();
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gains {
    pub blocks: Vec<Gain>,
}

impl Gains {
    /// Starts from zero for a subject that is now in the slot `own`.
    #[inline(always)]
    pub fn reset(&mut self, blocks: usize, own: Option<usize>) {
        self.blocks.resize(blocks, Gain::default());
        let own = own.unwrap_or(usize::MAX);
        for (block, gain) in self.blocks.iter_mut().enumerate() {
            let signs = SIGNS[own.wrapping_sub(block * LANES).min(LANES)];
            *gain = Gain { signs, ..Gain::default() };
        }
    }

    /// Each block of the bank with its gains.
    #[inline(always)]
    pub fn over<'s>(
        &'s mut self,
        bank: &'s Bank,
    ) -> impl Iterator<Item = (&'s [Quad], &'s mut Gain)> {
        let (mut rest, fields) = bank.quads_and_fields();
        self.blocks.iter_mut().map(
            #[inline(always)]
            move |gain| {
                let block;
                (block, rest) = rest.split_at(fields);
                (block, gain)
            },
        )
    }

    #[inline]
    pub fn upper(&self, slot: usize) -> f64 {
        self.blocks[slot / LANES].upper[slot % LANES]
    }

    #[inline]
    pub fn slack(&self, slot: usize) -> f64 {
        self.blocks[slot / LANES].slack[slot % LANES]
    }

    #[inline(always)]
    pub fn add_at(&mut self, slot: usize, upper: f64, slack: f64) {
        let block = &mut self.blocks[slot / LANES];
        block.upper[slot % LANES] += upper;
        block.slack[slot % LANES] += slack;
    }

    pub fn settle(&mut self, slot: usize, gain: f64) {
        let block = &mut self.blocks[slot / LANES];
        (block.upper[slot % LANES], block.slack[slot % LANES]) = (gain, 0.0);
    }
}
