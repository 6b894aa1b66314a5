//! Each subject's log likelihood given the rest of a draw, with its own cluster summed out.
//!
//! Its harmonic mean over the draws is the leave-one-out predictive density. The likelihood given
//! the subject's own cluster would flatter the fit, since the subject helped to choose it.

use std::ops::Range;
use std::sync::Arc;

use super::joined::Cells;
use super::{Own, Predictor};
use crate::Result;
use crate::error::require;
use crate::score::{Score, Term};
use crate::weights::Weights;

impl Predictor<'_> {
    /// One row for each draw, with one value for each of `subjects`.
    pub fn left_out(&self, subjects: Range<usize>) -> Result<Vec<f64>> {
        require(subjects.end <= self.model.subjects(), "there are not so many subjects")?;
        let (model, likelihood) = (self.model, &self.model.likelihood);
        let (covariate_terms, width) = (model.similarity.len(), likelihood.row_width());
        self.for_each(
            self.draws.each.len(),
            subjects.len(),
            Weights::default,
            |weights, index, out| {
                let draw = &self.draws.each[index];
                let Cells { mut banks, sampled } = self.draws.joined.cells_of(index);
                let mut terms = model.similarity.clone();
                if likelihood.has_latent_values() {
                    terms.push(Term {
                        score: Arc::new(likelihood.instantiated()),
                        table: likelihood.data.rows.clone(),
                    });
                    banks.push(sampled);
                } else {
                    let score = Arc::new(likelihood.conjugate.under(model.base(&draw.globals)));
                    terms.push(Term { score, table: likelihood.net_rows(&draw.globals.shared) });
                }
                let (mut pulls, mut rows) = (draw.pulls.clone(), Vec::new());
                for (subject, value) in
                    subjects.clone().zip(out).take_while(|_| self.control.check().is_ok())
                {
                    let owned = likelihood.data.rows.rows_of(subject);
                    rows.resize(owned.len() * width, 0.0);
                    for (row, out) in owned.zip(rows.chunks_exact_mut(width)) {
                        likelihood.write_row(
                            row,
                            likelihood.offset(row, &draw.globals.shared),
                            &draw.globals.cuts,
                            out,
                        );
                    }
                    let slot = self.labels.at(draw.index, subject);

                    let is_alone = draw.size(slot) == 1.0;
                    pulls.set(draw.clusters, if is_alone { 0.0 } else { draw.opening });
                    let own = Some(Own { id: subject as u32, slot, pull: draw.own_pulls[slot] });
                    let rows_in = |term: usize| {
                        model
                            .similarity
                            .get(term)
                            .map_or(rows.as_slice(), |term| term.table.subject(subject))
                    };
                    weights.gather(
                        Score::gains,
                        (&model.similarity, &banks),
                        pulls.blocks(),
                        Some(slot),
                        rows_in,
                    );
                    let ln_total = |weights: &mut Weights, terms: &[Term]| {
                        self.weigh(
                            weights,
                            |slot| (index, slot),
                            (terms, &banks, &pulls),
                            own,
                            rows_in,
                        );
                        weights.ln_scale + weights.total.ln()
                    };
                    let without = ln_total(weights, &model.similarity);
                    terms[covariate_terms].score.gains(
                        &banks[covariate_terms],
                        &rows,
                        &mut weights.gains,
                    );
                    *value = ln_total(weights, &terms) - without;
                }
            },
        )
    }
}
