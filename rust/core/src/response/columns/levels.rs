//! Categorical columns. A relevant one is Dirichlet–multinomial about its overall frequencies, and
//! any other has those frequencies in every cluster.

use std::ops::Range;
use std::sync::Arc;

use super::Settings;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::math::special::{Tabulated, ln_gamma};
use crate::score::{Bank, Cell, CellMut, Gains, Score, changed_lanes};
use crate::table::Members;
use crate::vectorised;

pub struct Column {
    /// Its place in a row.
    pub place: usize,
    /// Its levels' places among a cluster's counts.
    pub levels: Range<usize>,
    ln_frequencies: Vec<f64>,
    /// The log rising factorial of each level's mass, and last of their sum.
    rising: Vec<Tabulated>,
    /// What one more row adds to each of those.
    steps: Vec<Tabulated>,
}

pub struct Levels(pub Vec<Column>);

impl Levels {
    pub fn new(settings: &Settings, rows: usize) -> Self {
        let rising = |mass: f64| {
            Tabulated::new(rows + 1, move |count| ln_gamma(mass + count) - ln_gamma(mass))
        };
        let steps = |mass: f64| Tabulated::new(rows + 1, move |count| (mass + count).ln());
        let mut end = 0;
        let column = |(at, frequencies): (usize, &Vec<f64>)| {
            let mass = settings.prior.concentration * frequencies.len() as f64;
            let masses = frequencies.iter().chain([&1.0]).map(|share| mass * share);
            end += frequencies.len();
            Column {
                place: settings.numeric.len() + at,
                levels: end - frequencies.len()..end,
                ln_frequencies: frequencies.iter().map(|share| share.ln()).collect(),
                rising: masses.clone().map(rising).collect(),
                steps: masses.map(steps).collect(),
            }
        };
        Self(settings.frequencies.iter().enumerate().map(column).collect())
    }
}

impl Column {
    /// The log probability of one cluster's values, from its counts of all columns' levels.
    pub fn ln_marginal(&self, counts: &[f64], is_relevant: bool) -> f64 {
        let counts = &counts[self.levels.clone()];
        if !is_relevant {
            return crate::math::matrix::dot(counts, &self.ln_frequencies);
        }
        let each = counts.iter().zip(&self.rising).map(|(&count, rising)| rising.at(count));
        each.sum::<f64>() - self.rising[counts.len()].at(counts.iter().sum())
    }
}

// A tally keeps the logarithms that a newcomer and a member would need, so that scoring takes none.
const COUNT: usize = 0;
const JOIN: usize = 1;
const STAY: usize = 2;
const TALLY: usize = 3;

/// The marginal likelihood of the relevant columns.
pub struct Tallies {
    levels: Arc<Levels>,
    /// Each relevant column's index and first field. Its last tally is of all its levels.
    relevant: Vec<(usize, usize)>,
    fields: usize,
}

impl Tallies {
    pub fn new(levels: &Arc<Levels>, is_relevant: &[bool]) -> Option<Self> {
        let (mut relevant, mut fields) = (Vec::new(), 0);
        for (index, column) in levels.0.iter().enumerate().filter(|(_, c)| is_relevant[c.place]) {
            relevant.push((index, fields));
            fields += TALLY * column.rising.len();
        }
        (fields > 0).then(|| Self { levels: levels.clone(), relevant, fields })
    }

    #[inline(always)]
    fn columns(&self) -> impl Iterator<Item = (&Column, usize)> {
        self.relevant.iter().map(|&(index, first)| (&self.levels.0[index], first))
    }

    /// Fills a cell from a cluster's counts of all columns' levels.
    pub fn fill(&self, mut cell: CellMut, counts: &[f64]) {
        for (column, first) in self.columns() {
            let counts = &counts[column.levels.clone()];
            let with_total = counts.iter().copied().chain([counts.iter().sum()]);
            for (at, (count, steps)) in with_total.zip(&column.steps).enumerate() {
                cell.write(first + TALLY * at, [count, steps.at(count), steps.at(count - 1.0)]);
            }
        }
    }
}

impl Score for Tallies {
    fn fields(&self) -> usize {
        self.fields
    }

    fn rebuild(&self, cell: CellMut, members: Members) {
        let mut counts = vec![0.0; self.levels.0.last().map_or(0, |column| column.levels.end)];
        for (column, _) in self.columns() {
            for level in members.observed(column.place) {
                counts[column.levels.start + level as u32 as usize] += 1.0;
            }
        }
        self.fill(cell, &counts);
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        for (lane, sign) in changed_lanes(signs) {
            let mut cell = CellMut::new(block, lane);
            for (column, first) in self.columns().filter(|(c, _)| !subject[c.place].is_nan()) {
                for at in [subject[column.place] as u32 as usize, column.levels.len()] {
                    // One of the two logarithms is the other's old value.
                    let (field, steps) = (first + TALLY * at, &column.steps[at]);
                    let count = cell[field + COUNT] + sign;
                    let tally = match sign > 0.0 {
                        true => [count, steps.at(count), cell[field + JOIN]],
                        false => [count, cell[field + STAY], steps.at(count - 1.0)],
                    };
                    cell.write(field, tally);
                }
            }
        }
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            let [mut join, mut stay] = [isa.splat(0.0); 2];
            for (column, first) in self.columns() {
                let level = subject[column.place];
                if !level.is_nan() {
                    let alike = &block[first + TALLY * (level as u32 as usize)..][..TALLY];
                    let all = &block[first + TALLY * column.levels.len()..][..TALLY];
                    join += isa.load(alike[JOIN]) - all[JOIN];
                    stay += isa.load(alike[STAY]) - all[STAY];
                }
            }
            gain.add(isa.load(gain.signs).below(0.0).select(stay, join));
        });
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let of_column = |(column, first): (&Column, usize)| {
            let of = |at: usize| column.rising[at].at(cell[first + TALLY * at + COUNT]);
            (0..column.levels.len()).map(of).sum::<f64>() - of(column.levels.len())
        };
        self.columns().map(of_column).sum()
    }
}
