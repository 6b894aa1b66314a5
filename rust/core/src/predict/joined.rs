//! All draws' clusters end to end, so that one pass weighs a new row against every one.

use std::ops::Range;

use super::draws::Draw;
use crate::math::lanes::LANES;

use crate::score::{Bank, Cell};
use crate::weights::Pulls;

/// The running sums of one draw's clusters, or of many draws'.
#[derive(Default)]
pub struct Cells {
    /// The similarity terms, then the conjugate likelihood if there are no latent values.
    pub banks: Vec<Bank>,
    /// Cluster parameters, as the instantiated likelihood holds them.
    pub sampled: Bank,
}

#[derive(Default)]
pub struct Joined {
    pub cells: Cells,
    /// On one scale for all draws, as the model of n + 1 subjects has them.
    pub pulls: Pulls,
    /// Each draw's blocks.
    pub blocks: Vec<Range<usize>>,
}

impl Joined {
    pub fn push(&mut self, draw: &Draw, cells: &Cells) {
        let first = self.blocks.last().map_or(0, |blocks| blocks.end);
        self.blocks.push(first..first + draw.pulls.blocks());
        self.cells.banks.resize_with(cells.banks.len(), Bank::default);
        self.cells.banks.iter_mut().zip(&cells.banks).for_each(|(all, bank)| all.append(bank));
        self.cells.sampled.append(&cells.sampled);
    }

    /// Follows the last [`Self::push`].
    pub fn join_pulls(&mut self, draws: &[Draw]) {
        let top = draws.iter().map(|draw| draw.ln_extension).fold(f64::MIN, f64::max);
        draws
            .iter()
            .for_each(|draw| self.pulls.append(&draw.pulls, (draw.ln_extension - top).exp()));
    }

    /// A copy of one draw's cells.
    pub fn cells_of(&self, draw: usize) -> Cells {
        let part = |bank: &Bank| bank.part(self.blocks[draw].clone());
        Cells {
            banks: self.cells.banks.iter().map(part).collect(),
            sampled: part(&self.cells.sampled),
        }
    }

    /// The parameters' cell of a draw's slot.
    pub fn sampled(&self, draw: usize, slot: usize) -> Cell<'_> {
        self.cells.sampled.cell(self.blocks[draw].start * LANES + slot)
    }

    /// The draw that a slot belongs to, and the slot's number there.
    pub fn locate(&self, slot: usize) -> (usize, usize) {
        let draw = self.blocks.partition_point(|blocks| blocks.end * LANES <= slot);
        (draw, slot - self.blocks[draw].start * LANES)
    }
}
