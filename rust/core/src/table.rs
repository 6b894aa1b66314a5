//! Rows of numbers, grouped by the subject that owns them.

use std::borrow::Cow;
use std::ops::Range;

use crate::Result;
use crate::error::require;

/// Row-major values. A missing value is NaN.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    values: Cow<'a, [f64]>,
    width: usize,
    /// Each subject's first row, then the number of rows. Without it, a subject is one row.
    starts: Option<&'a [u32]>,
}

impl<'a> Table<'a> {
    pub fn new(
        values: impl Into<Cow<'a, [f64]>>,
        width: usize,
        starts: Option<&'a [u32]>,
    ) -> Result<Self> {
        let values = values.into();
        require(width > 0 && values.len() % width == 0, "a table's rows differ in length")?;
        let covers = |starts: &[u32]| {
            starts.is_sorted()
                && starts.first() == Some(&0)
                && starts.last().map(|&end| end as usize * width) == Some(values.len())
        };
        require(starts.is_none_or(covers), "subjects must own the rows of a table in order")?;
        Ok(Self { values, width, starts })
    }

    /// A table of zeros with the same rows and subjects.
    pub fn zeros(&self, width: usize) -> Self {
        Self { values: vec![0.0; self.rows() * width].into(), width, starts: self.starts }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn subjects(&self) -> usize {
        self.starts.map_or(self.rows(), |starts| starts.len() - 1)
    }

    #[inline]
    pub fn rows_of(&self, subject: usize) -> Range<usize> {
        match self.starts {
            None => subject..subject + 1,
            Some(starts) => starts[subject] as usize..starts[subject + 1] as usize,
        }
    }

    /// A subject's rows, end to end.
    #[inline]
    pub fn subject(&self, subject: usize) -> &[f64] {
        let rows = self.rows_of(subject);
        &self.values[rows.start * self.width..rows.end * self.width]
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values.to_mut()[row * self.width..][..self.width]
    }

    pub fn members<'t>(&'t self, ids: &'t [u32]) -> Members<'t> {
        Members { table: self, ids }
    }
}

/// The subjects of one cluster.
#[derive(Clone, Copy)]
pub struct Members<'t> {
    pub table: &'t Table<'t>,
    pub ids: &'t [u32],
}

impl<'t> Members<'t> {
    #[inline]
    pub fn subjects(self) -> impl Iterator<Item = &'t [f64]> + Clone {
        self.ids.iter().map(move |&id| self.table.subject(id as usize))
    }

    /// The indices of all the members' rows.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = usize> {
        self.ids.iter().flat_map(move |&id| self.table.rows_of(id as usize))
    }

    /// The members' values in one column, less the missing ones.
    pub fn observed(self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.subjects().map(move |row| row[column]).filter(|value| !value.is_nan())
    }

    /// The count, mean and sum of squared deviations of [`Self::observed`].
    pub fn moments(self, column: usize) -> (f64, f64, f64) {
        // Sums about one of the values lose no digits to a distant origin.
        let origin = self.observed(column).next().unwrap_or(0.0);
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for value in self.observed(column) {
            count += 1.0;
            sum += value - origin;
            squares += (value - origin) * (value - origin);
        }
        let offset = sum / f64::max(count, 1.0);
        (count, origin + offset, f64::max(squares - sum * offset, 0.0))
    }
}
