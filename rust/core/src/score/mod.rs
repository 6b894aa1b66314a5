//! A score per cluster: what a similarity and a likelihood have in common.
//!
//! A [`Score`] holds only its settings. The running sums of each cluster are one cell of a
//! [`Bank`], four clusters to a block, so that one vector operation serves four clusters.

mod bank;
#[cfg(test)]
mod conformance;
mod gains;
mod tracked;

use std::sync::Arc;

pub use bank::{Bank, Cell, CellMut, changed_lanes};
pub use gains::{Gain, Gains, UNKNOWN};
pub use tracked::{Tracked, joining};

use crate::math::lanes::{LaneSet, Quad};
use crate::random::Stream;
use crate::table::{Members, Table};

pub trait Score: Send + Sync {
    /// How many numbers one cluster keeps.
    fn fields(&self) -> usize;

    /// Fills a cell from scratch.
    fn rebuild(&self, cell: CellMut, members: Members);

    /// Adds the subject to the lane whose sign is 1 and removes it from the lane whose sign is −1.
    /// Returns the lanes that have lost accuracy and must be rebuilt.
    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet;

    /// For each cluster, adds bounds on ln score(with the subject) − ln score(without it).
    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains);

    /// Wider bounds that are quicker to find, where the score has any. Only for training subjects.
    fn rough_gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        self.gains(bank, subject, gains);
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64;

    /// The gain itself, where [`Self::gains`] left slack. `own` is the subject's id if it is a member.
    fn exact_gain(&self, _cell: Cell, members: Members, subject: &[f64], own: Option<u32>) -> f64 {
        let others: Vec<u32> = members.ids.iter().copied().filter(|&id| Some(id) != own).collect();
        let mut bank = Bank::new(self.fields(), 1);
        self.rebuild(bank.cell_mut(0), members.table.members(&others));
        let mut gains = Gains::default();
        gains.reset(1, None);
        self.gains(&bank, subject, &mut gains);
        gains.upper(0)
    }

    /// Narrows the cell's bounds by a pass over its members, or returns false if that would not help.
    fn tighten(&self, _cell: CellMut, _members: Members) -> bool {
        false
    }

    /// Whether [`Self::exact_gain`] is needed in ordinary use.
    fn is_bounded(&self) -> bool {
        false
    }

    /// Whether cells hold parameters in place of sums, so that subjects' gains simply add up.
    fn is_instantiated(&self) -> bool {
        false
    }

    /// Gives an empty cell parameters from their prior, if cells hold any.
    fn draw_from_prior(&self, _cell: CellMut, _stream: &mut Stream) {}

    /// The log likelihood under one draw of what the score integrates out, less the score itself.
    fn ln_occam_factor(&self, _cell: Cell, _members: Members, _stream: &mut Stream) -> f64 {
        0.0
    }

    /// The standard error of a cluster's regression at a subject, if the score integrates it out.
    fn standard_error(&self, _cell: Cell, _subject: &[f64]) -> f64 {
        0.0
    }

    fn pooled(&self) -> Option<&dyn Pooled> {
        None
    }
}

/// A score of sums that add over subjects, so that a whole patch moves at the cost of one.
pub trait Pooled {
    fn sums(&self, members: Members) -> Vec<f64>;

    /// It may overwrite the sums.
    fn ln_score_of(&self, sums: &mut [f64]) -> f64;
}

/// A score with the subjects that it scores.
#[derive(Clone)]
pub struct Term {
    pub score: Arc<dyn Score>,
    pub table: Table,
}

impl Term {
    /// A bank of empty clusters.
    pub fn bank(&self, blocks: usize) -> Bank {
        let mut bank = Bank::new(self.score.fields(), 0);
        self.grow(&mut bank, blocks);
        bank
    }

    pub fn grow(&self, bank: &mut Bank, blocks: usize) {
        for slot in bank.grow(blocks) {
            self.rebuild(bank, slot, &[]);
        }
    }

    pub fn rebuild(&self, bank: &mut Bank, slot: usize, ids: &[u32]) {
        self.score.rebuild(bank.cell_mut(slot), self.table.members(ids));
    }

    pub fn ln_score(&self, bank: &Bank, slot: usize, ids: &[u32]) -> f64 {
        self.score.ln_score(bank.cell(slot), self.table.members(ids))
    }
}
