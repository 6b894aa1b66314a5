//! A partition, with the running sums and cohesion weights that follow it.

use std::ops::Range;

use crate::cohesion::Cohesion;
use crate::math::lanes::{LANES, Quad};
use crate::partition::Partition;
use crate::score::{Bank, CellMut, Term};
use crate::weights::Pulls;

/// A move keeps a range of the terms up to date, and the chain rebuilds the others.
pub struct Clustering<'a> {
    pub partition: Partition,
    pub cohesion: Cohesion,
    pub pulls: Pulls,
    pub terms: Vec<Term<'a>>,
    pub banks: Vec<Bank>,
    /// Clusters of at least this size have their parameters held. No move may take a cluster
    /// across it, since that would change which are held.
    pub least_held: usize,
}

const UNITS: [Quad; LANES] =
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

/// The signs that add a subject to `slot`.
#[inline]
pub fn joining(slot: usize) -> Quad {
    UNITS[slot % LANES]
}

impl<'a> Clustering<'a> {
    pub fn new(subjects: usize, cohesion: Cohesion, terms: Vec<Term<'a>>) -> Self {
        let banks = terms.iter().map(|term| term.bank(1)).collect();
        Self {
            partition: Partition::new(subjects),
            cohesion,
            pulls: Pulls::default(),
            terms,
            banks,
            least_held: usize::MAX,
        }
    }

    /// Follows a change in the cohesion or in the set of clusters.
    pub fn refresh(&mut self) {
        self.pulls.refresh(&self.partition, &mut self.cohesion, self.partition.assigned());
        for (slot, ids) in self.partition.occupied() {
            if ids.len() + 1 == self.least_held {
                self.pulls.set(slot, 0.0);
            }
        }
        for (term, bank) in self.terms.iter().zip(&mut self.banks) {
            term.grow(bank, self.partition.blocks());
        }
    }

    pub fn rebuild_slot(&mut self, terms: Range<usize>, slot: usize) {
        let ids = self.partition.members(slot);
        for index in terms {
            self.terms[index].rebuild(&mut self.banks[index], slot, ids);
        }
    }

    /// Recomputes every cell of these terms from its members.
    pub fn rebuild(&mut self, terms: Range<usize>) {
        self.refresh();
        for slot in 0..self.banks[0].slots() {
            self.rebuild_slot(terms.clone(), slot);
        }
    }

    /// Visits the last term's cells of the clusters that are large enough to be held.
    pub fn for_large_clusters(&mut self, mut visit: impl FnMut(CellMut)) {
        let Some(bank) = self.banks.last_mut() else { return };
        for (slot, _) in self.partition.occupied().filter(|(_, ids)| ids.len() >= self.least_held) {
            visit(bank.cell_mut(slot));
        }
    }

    /// Moves a subject to another slot.
    #[inline]
    pub fn relocate(&mut self, terms: Range<usize>, subject: usize, to: usize) {
        let from = self.partition.slot_of(subject);
        let is_reshaped = self.partition.assign(subject, to);
        for index in terms.clone() {
            let (term, bank) = (&self.terms[index], &mut self.banks[index]);
            let rows = term.table.subject(subject);
            let mut shift = |block: usize, signs: Quad| {
                for lane in term.score.shift(bank.block_mut(block), rows, signs) {
                    let slot = block * LANES + lane;
                    term.rebuild(bank, slot, self.partition.members(slot));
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
        }
        if is_reshaped {
            if let Some(emptied) = from.filter(|&from| self.partition.members(from).is_empty()) {
                self.rebuild_slot(terms, emptied);
            }
            return self.refresh();
        }
        for slot in from.into_iter().chain([to]) {
            let size = self.partition.members(slot).len();
            let is_barred = size + 1 == self.least_held;
            self.pulls.set(slot, if is_barred { 0.0 } else { self.cohesion.pull(size) });
        }
    }
}
