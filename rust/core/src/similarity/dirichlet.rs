//! The Dirichlet–multinomial marginal likelihood of categorical columns.

use std::sync::Arc;

use serde::Deserialize;

use super::categories::Column;
use crate::error::require;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::math::special::{Tabulated, ln_gamma};
use crate::score::{Bank, Cell, CellMut, Gains, Score, changed_lanes};
use crate::table::{Members, Table};
use crate::{Result, vectorised};

/// A value is the index of its level.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    columns: Vec<Column>,
    concentration: f64,
    /// How many times each row counts. The double dipper is two copies over one.
    copies: u8,
}

// A column has one tally for all its levels and then one for each. A tally keeps the logarithms
// that a newcomer and a member would need, so that scoring takes none.
const COUNT: usize = 0;
const JOIN: usize = 1;
const STAY: usize = 2;
const TALLY: usize = 3;

struct Tallies {
    column: Column,
    first_field: usize,
    /// What one more row adds to the log rising factorial, for all levels and for one.
    steps: [Arc<Tabulated>; 2],
}

impl Tallies {
    #[inline(always)]
    fn of_level(&self, level: f64) -> usize {
        self.first_field + TALLY * (1 + level as u32 as usize)
    }
}

pub struct Dirichlet {
    columns: Vec<Tallies>,
    concentration: f64,
    copies: f64,
}

impl Settings {
    pub fn score(&self, table: &Table) -> Result<Dirichlet> {
        require(self.columns.len() == table.width(), super::MISMATCH)?;
        let Self { concentration, copies, .. } = *self;
        let step = |mass: f64| {
            Arc::new(Tabulated::new(table.subjects(), move |count| {
                let start = mass + f64::from(copies) * count;
                (0..copies).map(|copy| (start + f64::from(copy)).ln()).sum()
            }))
        };
        let (of_level, mut next_field) = (step(concentration), 0);
        let tallies = |&column: &Column| {
            let first_field = next_field;
            next_field += TALLY * (1 + column.levels);
            let steps = [step(concentration * column.levels as f64), of_level.clone()];
            Tallies { column, first_field, steps }
        };
        let columns = self.columns.iter().map(tallies).collect();
        Ok(Dirichlet { columns, concentration, copies: f64::from(copies) })
    }
}

#[inline(always)]
fn add_to_tally(cell: &mut CellMut, field: usize, step: &Tabulated, added: f64) {
    let count = cell[field + COUNT] + added;
    cell.write(field, [count, step.at(count), step.at((count - 1.0).max(0.0))]);
}

impl Score for Dirichlet {
    fn fields(&self) -> usize {
        self.columns.iter().map(|tallies| TALLY * (1 + tallies.column.levels)).sum()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        cell.clear();
        for (index, tallies) in self.columns.iter().enumerate() {
            members.observed(index).for_each(|level| cell[tallies.of_level(level) + COUNT] += 1.0);
            let mut observed = 0.0;
            for field in (0..tallies.column.levels).map(|level| tallies.of_level(level as f64)) {
                observed += cell[field + COUNT];
                add_to_tally(&mut cell, field, &tallies.steps[1], 0.0);
            }
            add_to_tally(&mut cell, tallies.first_field, &tallies.steps[0], observed);
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        for (lane, sign) in changed_lanes(signs) {
            let mut cell = CellMut::new(block, lane);
            for (tallies, &level) in
                self.columns.iter().zip(subject).filter(|(_, level)| !level.is_nan())
            {
                add_to_tally(&mut cell, tallies.first_field, &tallies.steps[0], sign);
                add_to_tally(&mut cell, tallies.of_level(level), &tallies.steps[1], sign);
            }
        }
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (tallies, &level) in self.columns.iter().zip(subject) {
            if level.is_nan() {
                continue;
            }
            let (all, alike) = (tallies.first_field, tallies.of_level(level));
            for (block, gain) in gains.over(bank) {
                let (all, alike) = (&block[all..][..TALLY], &block[alike..][..TALLY]);
                let [join, stay] =
                    [isa.load(alike[JOIN]) - all[JOIN], isa.load(alike[STAY]) - all[STAY]];
                gain.add(isa.load(gain.signs).below(0.0).select(stay, join) * tallies.column.power);
            }
        });
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let rising = |start: f64, field: usize| match cell[field + COUNT] {
            0.0 => 0.0,
            count => ln_gamma(start + self.copies * count) - ln_gamma(start),
        };
        let of_column = |tallies: &Tallies| {
            let Column { levels, power } = tallies.column;
            let each =
                (0..levels).map(|level| rising(self.concentration, tallies.of_level(level as f64)));
            power
                * (each.sum::<f64>()
                    - rising(self.concentration * levels as f64, tallies.first_field))
        };
        self.columns.iter().map(of_column).sum()
    }
}
