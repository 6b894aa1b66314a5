//! Rows of numbers, grouped by the subject that owns them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::error::require;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::{Error, Result, vectorised};

/// Row-major values. A missing value is NaN.
#[derive(Clone, Debug)]
pub struct Table {
    /// Copies share their values until one of them is written to.
    values: Arc<Vec<f64>>,
    width: usize,
    /// Each subject's first row, then the number of rows. Without it, a subject is one row.
    starts: Option<Arc<[u32]>>,
}

impl Table {
    pub fn new(values: Vec<f64>, width: usize, starts: Option<Arc<[u32]>>) -> Result<Self> {
        require(
            width > 0 && values.len().is_multiple_of(width),
            "a table's rows differ in length",
        )?;
        let covers = |starts: &[u32]| {
            starts.is_sorted()
                && starts.first() == Some(&0)
                && starts.last().map(|&end| end as usize * width) == Some(values.len())
        };
        require(
            starts.as_deref().is_none_or(covers),
            "subjects must own the rows of a table in order",
        )?;
        Ok(Self { values: Arc::new(values), width, starts })
    }

    /// A table of zeros with the same rows and subjects.
    pub fn zeros(&self, width: usize) -> Self {
        Self {
            values: Arc::new(vec![0.0; self.rows() * width]),
            width,
            starts: self.starts.clone(),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn subjects(&self) -> usize {
        self.starts.as_ref().map_or(self.rows(), |starts| starts.len() - 1)
    }

    /// Whether each subject is one row.
    pub fn is_ungrouped(&self) -> bool {
        self.starts.is_none()
    }

    #[inline]
    pub fn rows_of(&self, subject: usize) -> Range<usize> {
        match &self.starts {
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

    /// Take this outside any loop over rows: it checks whether the values are shared.
    pub fn edit(&mut self) -> Editor<'_> {
        Editor { values: Arc::make_mut(&mut self.values).as_mut_slice(), width: self.width }
    }

    pub fn members<'t>(&'t self, ids: &'t [u32]) -> Members<'t> {
        Members { table: self, ids }
    }
}

pub struct Editor<'t> {
    values: &'t mut [f64],
    width: usize,
}

impl Editor<'_> {
    #[inline]
    pub fn row(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.width..][..self.width]
    }
}

/// The tables that a response reads, by name.
pub struct Inputs(pub BTreeMap<String, Table>);

impl Inputs {
    pub fn get(&self, name: &str) -> Option<&Table> {
        self.0.get(name)
    }

    pub fn required(&self, name: &str) -> Result<&Table> {
        self.get(name)
            .ok_or_else(|| Error::Invalid(format!("the response needs a table of {name}")))
    }

    /// Fails if any table is not one of these.
    pub fn allow(&self, names: &[&str]) -> Result<()> {
        match self.0.keys().find(|name| !names.contains(&name.as_str())) {
            Some(name) => Err(Error::Invalid(format!("the response has no use for {name}"))),
            None => Ok(()),
        }
    }
}

/// The subjects of one cluster.
#[derive(Clone, Copy)]
pub struct Members<'t> {
    pub table: &'t Table,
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

    /// The same as a list, which [`Self::fours`] can take as its members.
    pub fn row_list(self) -> Cow<'t, [u32]> {
        if self.table.is_ungrouped() {
            return self.ids.into();
        }
        let mut rows =
            Vec::with_capacity(self.ids.len() * self.table.rows() / self.table.subjects());
        for &id in self.ids {
            rows.extend(self.table.rows_of(id as usize).map(|row| row as u32));
        }
        rows.into()
    }

    /// The members' values in one column, less the missing ones.
    pub fn observed(self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.subjects().map(move |row| row[column]).filter(|value| !value.is_nan())
    }

    /// The rows of one-row members, cut to `width`, four at a time. Lanes that only pad are marked 0.
    #[inline(always)]
    pub fn fours(self, width: usize) -> impl Iterator<Item = ([&'t [f64]; LANES], Quad)> {
        const PRESENT: [f64; 2 * LANES] = [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0];
        self.ids.chunks(LANES).map(
            #[inline(always)]
            move |ids| {
                let row =
                    |lane: usize| &self.table.row(ids[lane.min(ids.len() - 1)] as usize)[..width];
                let present = std::array::from_fn(|lane| PRESENT[LANES - ids.len() + lane]);
                ([row(0), row(1), row(2), row(3)], present)
            },
        )
    }

    /// The moments of each column in turn.
    pub fn moments(self) -> impl Iterator<Item = Moments> {
        let width = self.table.width;
        let of_four = move |first: usize| {
            let columns = std::array::from_fn(|lane| (first + lane).min(width - 1));
            vectorised!(|isa| self.moments_of(isa, columns))
        };
        (0..width).step_by(LANES).flat_map(of_four).take(width)
    }

    #[inline(always)]
    fn moments_of(self, isa: impl Isa, columns: [usize; LANES]) -> [Moments; LANES] {
        // Sums about one of the values lose no digits to a distant origin.
        let origin = columns.map(|column| self.observed(column).next().unwrap_or(0.0));
        let [mut count, mut sum, mut squares] = [isa.splat(0.0); 3];
        for &id in self.ids {
            let row = self.table.row(id as usize);
            let offset = isa.load(columns.map(|column| row[column])) - origin;
            count += offset.is_number().select(1.0, 0.0);
            sum += offset.or_zero();
            squares += offset.or_zero() * offset.or_zero();
        }
        let offset = sum / count.max(1.0);
        let (count, mean, squares) =
            (count.quad(), (offset + origin).quad(), (squares - sum * offset).max(0.0).quad());
        std::array::from_fn(|at| Moments { count: count[at], mean: mean[at], squares: squares[at] })
    }
}

/// Of the observed values in one column.
#[derive(Clone, Copy)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub squares: f64,
}
