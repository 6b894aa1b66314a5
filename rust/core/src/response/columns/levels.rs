//! Categorical columns. A relevant one is Dirichlet–multinomial about its overall frequencies, and
//! any other has those frequencies in every cluster.

use std::ops::Range;
use std::sync::Arc;

use super::Settings;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::math::special::{Tabulated, ln_gamma};
use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::Members;
use crate::vectorised;

pub struct Column {
    /// Its place in a row.
    pub place: usize,
    /// Its levels' places among a cluster's counts.
    pub levels: Range<usize>,
    ln_frequencies: Vec<f64>,
    /// Each level's prior mass, and last their sum.
    masses: Vec<f64>,
    /// The log rising factorial of each of those.
    rising: Vec<Tabulated>,
}

pub struct Levels(pub Vec<Column>);

impl Levels {
    pub fn new(settings: &Settings, rows: usize) -> Self {
        let rising = |mass: f64| {
            Tabulated::new(rows + 1, move |count| ln_gamma(mass + count) - ln_gamma(mass))
        };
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
                masses: masses.collect(),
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

/// A product over this many columns stays in range.
const FACTORS: usize = 16;

/// One column's place in a row, and its fields: a count for each level, and last their sum.
#[derive(Clone, Copy)]
struct Tally {
    column: usize,
    place: usize,
    first: usize,
    last: usize,
}

/// The marginal likelihood of the relevant columns.
pub struct Tallies {
    levels: Arc<Levels>,
    relevant: Vec<Tally>,
    /// By field.
    masses: Vec<f64>,
}

impl Tallies {
    pub fn new(levels: &Arc<Levels>, is_relevant: &[bool]) -> Option<Self> {
        let (mut relevant, mut masses) = (Vec::new(), Vec::new());
        for (column, each) in levels.0.iter().enumerate().filter(|(_, c)| is_relevant[c.place]) {
            let (place, first) = (each.place, masses.len());
            relevant.push(Tally { column, place, first, last: first + each.levels.len() });
            masses.extend(&each.masses);
        }
        (!relevant.is_empty()).then(|| Self { levels: levels.clone(), relevant, masses })
    }

    /// Fills a cell from a cluster's counts of all columns' levels.
    pub fn fill(&self, mut cell: CellMut, counts: &[f64]) {
        for tally in &self.relevant {
            let counts = &counts[self.levels.0[tally.column].levels.clone()];
            cell.write(tally.first, counts.iter().copied().chain([counts.iter().sum()]));
        }
    }
}

impl Tally {
    /// The fields of a subject's level and of the sum, unless its value is missing.
    #[inline(always)]
    fn fields(&self, subject: &[f64]) -> Option<[usize; 2]> {
        let level = subject[self.place];
        (!level.is_nan()).then(|| [self.first + level as u32 as usize, self.last])
    }
}

impl Score for Tallies {
    fn fields(&self) -> usize {
        self.masses.len()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        cell.clear();
        for subject in members.subjects() {
            for [level, _] in self.relevant.iter().filter_map(|tally| tally.fields(subject)) {
                cell[level] += 1.0;
            }
        }
        for tally in &self.relevant {
            cell[tally.last] = (tally.first..tally.last).map(|level| cell[level]).sum();
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        vectorised!(|isa| for tally in &self.relevant {
            let Some([level, all]) = tally.fields(subject) else { continue };
            block[level] = (isa.load(signs) + block[level]).quad();
            block[all] = (isa.load(signs) + block[all]).quad();
        });
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            let own = isa.load(gain.signs).min(0.0);
            for tallies in self.relevant.chunks(FACTORS) {
                let [mut alike, mut total] = [isa.splat(1.0); 2];
                for tally in tallies {
                    let Some([level, all]) = tally.fields(subject) else { continue };
                    alike *= own + block[level] + self.masses[level];
                    total *= own + block[all] + self.masses[all];
                }
                gain.add((alike / total).ln());
            }
        });
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let of_column = |&Tally { column, first, last, .. }: &Tally| {
            let of = |field: usize| self.levels.0[column].rising[field - first].at(cell[field]);
            (first..last).map(of).sum::<f64>() - of(last)
        };
        self.relevant.iter().map(of_column).sum()
    }
}
