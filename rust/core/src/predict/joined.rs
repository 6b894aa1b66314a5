//! All draws' clusters end to end, so that one pass weighs a new row against every one.

use std::ops::Range;

use super::draws::Draw;
use crate::math::lanes::LANES;
use crate::model::Model;
use crate::score::Bank;
use crate::weights::Pulls;

pub struct Joined {
    /// One for each similarity term.
    pub banks: Vec<Bank>,
    /// On one scale for all draws, as the model of n + 1 subjects has them.
    pub pulls: Pulls,
    /// Each draw's blocks.
    pub blocks: Vec<Range<usize>>,
}

impl Joined {
    pub fn new(model: &Model, draws: &[Draw]) -> Self {
        let mut banks: Vec<Bank> = model.similarity.iter().map(|term| term.bank(0)).collect();
        let (mut pulls, mut blocks) = (Pulls::default(), Vec::new());
        let top = draws.iter().map(|draw| draw.ln_extension).fold(f64::MIN, f64::max);
        for draw in draws {
            banks.iter_mut().zip(&draw.banks).for_each(|(all, bank)| all.append(bank));
            blocks.push(pulls.blocks()..pulls.blocks() + draw.pulls.blocks());
            pulls.append(&draw.pulls, (draw.ln_extension - top).exp());
        }
        Self { banks, pulls, blocks }
    }

    /// The draw that a slot belongs to, and the slot's number there.
    pub fn locate(&self, slot: usize) -> (usize, usize) {
        let draw = self.blocks.partition_point(|blocks| blocks.end * LANES <= slot);
        (draw, slot - self.blocks[draw].start * LANES)
    }
}
