//! Each subject's log likelihood given the rest of a draw, with its own cluster summed out.
//!
//! Its harmonic mean over the draws is the leave-one-out predictive density. The likelihood given
//! the subject's own cluster would flatter the fit, since the subject helped to choose it.

use std::ops::Range;

use super::{Own, Predictor, Results};
use crate::Result;
use crate::error::require;
use crate::nest::Leaving;
use crate::score::{Bank, Gains};
use crate::weights::Weights;

impl Predictor<'_> {
    /// One row for each draw, with one value for each of `subjects`.
    pub fn left_out(&self, subjects: Range<usize>) -> Result<Results> {
        require(subjects.end <= self.model.subjects(), "there are not so many subjects")?;
        let workspace = || (Weights::default(), Gains::default());
        self.for_each(
            self.draws.each.len(),
            subjects.len(),
            workspace,
            |(weights, by_cluster), index, out| {
                let draw = &self.draws.each[index];
                let part = |bank: &Bank| bank.part(self.draws.blocks[index].clone());
                let banks: Vec<Bank> = self.draws.joined.banks.iter().map(part).collect();
                let (mut joins, mut score) = (
                    draw.joins.clone(),
                    self.model.response.left_out(&self.draws.responses[index]),
                );
                for (subject, value) in
                    subjects.clone().zip(out).take_while(|_| self.control.check().is_ok())
                {
                    let slot = self.labels.at(draw.index, subject);
                    let (cluster, is_alone) = (draw.cluster_of(slot), draw.patch_sizes[slot] == 1);
                    joins.set(draw.patches, if is_alone { 0.0 } else { draw.opening });
                    let own = Some(Own { id: subject as u32, slot, staying: draw.staying[slot] });
                    let terms = self
                        .model
                        .similarity
                        .iter()
                        .zip(&banks)
                        .map(|(term, bank)| (term, bank, term.table.subject(subject)));
                    weights.gains.reset(joins.blocks(), Some(slot));
                    terms.clone().for_each(|(term, bank, rows)| {
                        term.score.gains(bank, rows, &mut weights.gains)
                    });
                    self.weigh(weights, |slot| (index, slot), terms.clone(), &joins, own, |_| 0.0);
                    let without = weights.ln_scale + weights.total.ln();

                    by_cluster.reset(draw.cluster_blocks(), Some(cluster));
                    let members = || {
                        self.labels.members(draw.index, |patch| draw.cluster_of(patch) == cluster)
                    };
                    score(subject, cluster, &members, by_cluster);
                    let (new, leaving) = (
                        if is_alone { slot } else { draw.patches },
                        Leaving { alone_in: is_alone.then_some(cluster) },
                    );
                    let gain = |patch: usize| {
                        draw.nesting.as_ref().map_or_else(
                            || by_cluster.upper(patch),
                            |nesting| nesting.gain_of(patch, new, by_cluster, leaving),
                        )
                    };
                    (0..=draw.patches)
                        .for_each(|patch| weights.gains.add_at(patch, gain(patch), 0.0));
                    self.weigh(weights, |slot| (index, slot), terms, &joins, own, gain);
                    *value = weights.ln_scale + weights.total.ln() - without;
                }
            },
        )
    }
}
