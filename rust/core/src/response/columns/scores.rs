//! One chain's normal scores: the transformed values, and draws for the rounded and missing ones.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Columns;
use super::component::{Component, Conditional};
use super::sums::Sums;
use super::transform::{Form, LINEAR, Transform};
use crate::math::matrix::dot;
use crate::math::truncated;
use crate::partition::Partition;
use crate::random::Stream;
use crate::table::Table;

pub struct Scores<'d> {
    data: &'d Columns,
    /// Each row is 1, then its scores.
    pub table: Table,
    pub transforms: Vec<Transform<'d>>,
    /// For each column with latent scores, each row's bounds.
    bounds: Vec<Vec<[f64; 2]>>,
    /// Of each column, over the rows that were last set.
    pub ln_jacobians: Vec<f64>,
}

/// One column under another transformation, for some rows.
pub struct Proposal<'d> {
    transform: Transform<'d>,
    pub scores: Vec<f64>,
    bounds: Vec<[f64; 2]>,
    pub ln_jacobian: f64,
}

impl<'d> Scores<'d> {
    pub fn new(data: &'d Columns) -> Self {
        let rows = data.table.rows();
        let bounds = |latent: &Vec<u32>| vec![[0.0; 2]; if latent.is_empty() { 0 } else { rows }];
        let mut table = data.table.zeros(data.size() + 1);
        let mut editor = table.edit();
        (0..rows).for_each(|row| editor.row(row)[0] = 1.0);
        Self {
            data,
            table,
            transforms: data.settings.numeric.iter().map(|c| Transform::new(c, LINEAR)).collect(),
            bounds: data.latent.iter().map(bounds).collect(),
            ln_jacobians: vec![0.0; data.size()],
        }
    }

    /// A latent score keeps its share of the way across its interval, or its distance from the
    /// only end. The Jacobian is that of this map.
    pub fn propose(&self, column: usize, form: Form, rows: &[u32]) -> Proposal<'d> {
        let transform = Transform::new(&self.data.settings.numeric[column], form);
        let intervals =
            transform.intervals(rows.iter().map(|&row| self.data.table.row(row as usize)[column]));
        let ln_jacobian = intervals.iter().map(|interval| interval.ln_jacobian).sum();
        if self.bounds[column].is_empty() {
            let scores = intervals.iter().map(|interval| interval.lower).collect();
            return Proposal { transform, scores, bounds: Vec::new(), ln_jacobian };
        }
        let bounds: Vec<_> = intervals.iter().map(|new| [new.lower, new.upper]).collect();
        let moved = |(&row, &[lower, upper]): (&u32, &[f64; 2])| {
            let score = self.table.row(row as usize)[column + 1];
            let [from, to] = self.bounds[column][row as usize];
            match (lower.is_finite(), upper.is_finite()) {
                // A row that has had no interval yet is spread by its number, to tie with none.
                (true, true) if from == to => {
                    lower + (upper - lower) * (0.5 + 0.618_034 * f64::from(row)).fract()
                }
                (true, true) => lower + (upper - lower) * ((score - from) / (to - from)),
                (true, false) => lower + (score - from),
                (false, true) => upper + (score - to),
                (false, false) => score,
            }
        };
        let scores = rows.iter().zip(&bounds).map(moved).collect();
        Proposal { transform, scores, bounds, ln_jacobian }
    }

    pub fn accept(&mut self, column: usize, proposal: Proposal<'d>, rows: &[u32]) {
        let mut editor = self.table.edit();
        for (&row, score) in rows.iter().zip(proposal.scores) {
            editor.row(row as usize)[column + 1] = score;
        }
        for (&row, bounds) in rows.iter().zip(proposal.bounds) {
            self.bounds[column][row as usize] = bounds;
        }
        (self.transforms[column], self.ln_jacobians[column]) =
            (proposal.transform, proposal.ln_jacobian);
    }

    /// Transforms every row.
    pub fn set_forms(&mut self, forms: &[Form]) {
        let rows: Vec<u32> = (0..self.table.rows() as u32).collect();
        for (column, &form) in forms.iter().enumerate() {
            self.accept(column, self.propose(column, form, &rows), &rows);
        }
    }

    pub fn forms(&self) -> Vec<Form> {
        self.transforms.iter().map(|transform| transform.form).collect()
    }

    /// The row and the place in x of each latent score.
    fn latent_places(&self) -> impl Iterator<Item = (usize, usize)> + use<'d> {
        let columns = self.data.latent.iter().enumerate();
        columns.flat_map(|(column, rows)| rows.iter().map(move |&row| (row as usize, column + 1)))
    }

    pub fn latent(&self) -> impl Iterator<Item = f64> {
        self.latent_places().map(|(row, at)| self.table.row(row)[at])
    }

    pub fn set_latent(&mut self, values: &[f64]) {
        let (places, mut editor) = (self.latent_places(), self.table.edit());
        places.zip(values).for_each(|((row, at), &value)| editor.row(row)[at] = value);
    }

    /// The table, with NaN where a value is missing.
    pub fn observed(&self) -> Table {
        let mut table = self.table.clone();
        if self.data.has_missing {
            let mut editor = table.edit();
            for (row, at) in self.latent_places() {
                if self.data.table.row(row)[at - 1].is_nan() {
                    editor.row(row)[at] = f64::NAN;
                }
            }
        }
        table
    }

    /// Draws each latent score of a column given the rest of its row.
    pub fn draw_column(
        &mut self,
        column: usize,
        components: &[Option<Component>],
        clusters: &Partition,
        sums: &mut Sums,
        stream: &mut Stream,
    ) {
        let (at, length) = (column + 1, self.table.width());
        let law = |component: &Option<Component>| {
            let row: Vec<f64> = component.as_ref()?.row(at, length).collect();
            Some((row[at].recip(), row[at].sqrt(), row))
        };
        let (laws, mut editor) =
            (components.iter().map(law).collect::<Vec<_>>(), self.table.edit());
        for row in self.data.latent[column].iter().map(|&row| row as usize) {
            let law = clusters.slot_of(row).and_then(|slot| laws[slot].as_ref());
            let (Some((variance, root, precision)), x) = (law, editor.row(row)) else { continue };
            let mean = x[at] - dot(precision, x) * variance;
            let [lower, upper] = self.bounds[column][row].map(|bound| (bound - mean) * root);
            let shock = match lower.is_finite() || upper.is_finite() {
                true => truncated::between(lower, upper, stream),
                false => stream.sample(StandardNormal),
            };
            sums.set_score(row, x, at, mean + shock * variance * root);
        }
    }

    /// Draws the missing scores of each row that has moved with them integrated out.
    pub fn draw_for_moved(
        &mut self,
        components: &[Option<Component>],
        clusters: &Partition,
        sums: &mut Sums,
        stream: &mut Stream,
    ) {
        let (mut law, mut editor) = (Conditional::default(), self.table.edit());
        for (slot, ids) in clusters.occupied() {
            let Some(Some(component)) = components.get(slot) else { continue };
            for row in ids.iter().map(|&row| row as usize) {
                if sums.has(row, slot) {
                    continue;
                }
                let (values, x) = (self.data.table.row(row), editor.row(row));
                let missing: Vec<_> = (1..x.len()).filter(|at| values[at - 1].is_nan()).collect();
                let mut drawn = x.to_vec();
                missing.iter().for_each(|&at| drawn[at] = 0.0);
                component.condition(&drawn, &missing, &mut law);
                law.fill(&missing, &mut drawn, |_, mean, deviation| {
                    mean + deviation * stream.sample::<f64, _>(StandardNormal)
                });
                missing.iter().for_each(|&at| sums.set_score(row, x, at, drawn[at]));
            }
        }
    }
}
