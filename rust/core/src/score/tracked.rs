//! A term whose sums follow a partition as it changes.

use super::{Bank, Term};
use crate::math::lanes::{LANES, Quad};
use crate::partition::Partition;

const UNITS: [Quad; LANES] =
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

/// The signs that add a subject to `slot`.
#[inline]
pub fn joining(slot: usize) -> Quad {
    UNITS[slot % LANES]
}

pub struct Tracked {
    pub term: Term,
    pub bank: Bank,
}

impl Tracked {
    pub fn new(term: Term) -> Self {
        Self { bank: term.bank(1), term }
    }

    /// The term, its bank and a subject's rows.
    #[inline(always)]
    pub fn with(&self, subject: usize) -> (&Term, &Bank, &[f64]) {
        (&self.term, &self.bank, self.term.table.subject(subject))
    }

    pub fn grow(&mut self, partition: &Partition) {
        self.term.grow(&mut self.bank, partition.blocks());
    }

    pub fn rebuild_slot(&mut self, partition: &Partition, slot: usize) {
        self.grow(partition);
        self.term.rebuild(&mut self.bank, slot, partition.members(slot));
    }

    /// Recomputes every cell from its members.
    pub fn rebuild(&mut self, partition: &Partition) {
        self.grow(partition);
        (0..self.bank.slots()).for_each(|slot| self.rebuild_slot(partition, slot));
    }

    pub fn ln_score(&self, partition: &Partition, slot: usize) -> f64 {
        self.term.ln_score(&self.bank, slot, partition.members(slot))
    }

    /// Follows the move of one subject, which `partition` has already made.
    #[inline]
    pub fn follow(
        &mut self,
        partition: &Partition,
        subject: usize,
        from: Option<usize>,
        to: usize,
    ) {
        let Self { term, bank } = self;
        let mut shift = |block: usize, signs: Quad| {
            for lane in term.score.shift(bank.block_mut(block), term.table.subject(subject), signs)
            {
                let slot = block * LANES + lane;
                term.rebuild(bank, slot, partition.members(slot));
            }
        };
        let mut signs = joining(to);
        if let Some(from) = from {
            let leaving = joining(from).map(|unit| -unit);
            if from / LANES == to / LANES {
                signs = std::array::from_fn(|lane| signs[lane] + leaving[lane]);
            } else {
                shift(from / LANES, leaving);
            }
        }
        shift(to / LANES, signs);
        if let Some(emptied) = from.filter(|&from| partition.members(from).is_empty()) {
            term.rebuild(bank, emptied, &[]);
        }
    }
}
