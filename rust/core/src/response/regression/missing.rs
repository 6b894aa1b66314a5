//! Missing predictors. Those of one row have a fixed prior: one of a few candidate completions,
//! each equally likely, plus independent normal noise in each column.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Rows;
use crate::Result;
use crate::error::require;
use crate::random::{Stream, choose};
use crate::table::Table;

// The table has a line for each missing value, sorted by row.
const ROW: usize = 0;
/// Counts the design's columns and then the shared table's.
const COLUMN: usize = 1;
const SPREAD: usize = 2;
const CANDIDATES: usize = 3;

pub struct Missing {
    table: Table,
    /// Each row's first line, then the number of lines.
    starts: Vec<u32>,
}

impl Missing {
    pub(super) fn new(table: &Table, rows: &Rows) -> Result<Self> {
        let columns = rows.design.width() - 1 + rows.shared.as_ref().map_or(0, Table::width);
        let lines = (0..table.rows()).map(|line| table.row(line));
        let is_valid = table.width() > CANDIDATES
            && lines.clone().map(|line| line[ROW]).is_sorted()
            && lines.clone().all(|line| {
                (line[ROW] as usize) < rows.design.rows() && (line[COLUMN] as usize) < columns
            });
        require(is_valid, "the missing values do not match their rows")?;
        let mut starts = vec![0; rows.design.rows() + 1];
        lines.for_each(|line| starts[line[ROW] as usize + 1] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        Ok(Self { table: table.clone(), starts })
    }

    pub fn count(&self) -> usize {
        self.table.rows()
    }

    pub fn candidates(&self) -> usize {
        self.table.width() - CANDIDATES
    }

    #[inline]
    pub fn lines_of(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start] as usize..self.starts[rows.end] as usize
    }

    /// A line's row and column.
    #[inline]
    pub fn place(&self, line: usize) -> (usize, usize) {
        (self.table.row(line)[ROW] as usize, self.table.row(line)[COLUMN] as usize)
    }

    #[inline]
    pub fn candidate(&self, line: usize, index: usize) -> f64 {
        self.table.row(line)[CANDIDATES + index]
    }

    /// Draws one row's missing `values`, whose coefficients are `slopes`, given the row's present
    /// residual and the standard deviation of its noise.
    pub fn update(
        &self,
        lines: Range<usize>,
        values: &mut [f64],
        slopes: &[f64],
        residual: f64,
        noise: f64,
        stream: &mut Stream,
    ) {
        let (mut misfits, mut variance) = (vec![residual; self.candidates()], noise * noise);
        for ((line, value), slope) in
            lines.clone().map(|line| self.table.row(line)).zip(&*values).zip(slopes)
        {
            misfits
                .iter_mut()
                .zip(&line[CANDIDATES..])
                .for_each(|(misfit, candidate)| *misfit += slope * (value - candidate));
            variance += (slope * line[SPREAD]).powi(2);
        }
        let chosen = choose(misfits.iter().map(|misfit| -0.5 * misfit * misfit / variance), stream);
        let mut misfit = misfits[chosen];
        for ((line, value), slope) in lines.map(|line| self.table.row(line)).zip(values).zip(slopes)
        {
            let own = line[SPREAD].powi(2);
            let rest = (variance - slope * slope * own).max(noise * noise);
            let shift = slope * own * misfit / variance
                + (own * rest / variance).sqrt() * stream.sample::<f64, _>(StandardNormal);
            *value = line[CANDIDATES + chosen] + shift;
            (misfit, variance) = (misfit - slope * shift, rest);
        }
    }
}
