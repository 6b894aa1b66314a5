//! A new row's weight for each cluster of each draw.
//!
//! The weights are normalised once, over all draws, as the model of n + 1 subjects requires.

use std::ops::Range;

use super::draws::Joined;
use super::{New, Predictor};
use crate::math::lanes::{LANES, Quad};
use crate::response::{Law, Places, Predictive, Share};
use crate::vectorised;
use crate::weights::Weights;

/// What one thread needs to work out laws.
pub struct Workspace {
    pub law: Law,
    pub by_draw: Vec<(f64, f64)>,
    weights: Weights,
    resampled: Weights,
}

impl Workspace {
    pub fn new(law: Law) -> Self {
        Self {
            law,
            by_draw: Vec::new(),
            weights: Weights::default(),
            resampled: Weights::default(),
        }
    }
}

impl Predictor<'_> {
    /// The law of one case: the mean of those of its rows, which are ways to complete it.
    pub(super) fn of_case(
        &self,
        work: &mut Workspace,
        response: &dyn Predictive,
        new: &New,
        case: usize,
        has_bands: bool,
    ) {
        work.law.clear();
        let rows = new.rows_of(case);
        for row in rows.clone() {
            let first = work.law.shares.len();
            self.add_weights(
                work,
                new,
                row,
                new.subject(case),
                (rows.len() as f64).recip(),
                has_bands,
            );
            response.locate(&mut work.law, first, row, new.subject(case));
        }
    }

    /// Adds a share for each draw, whose weights come to `total`.
    pub(super) fn add_weights(
        &self,
        work: &mut Workspace,
        new: &New,
        row: usize,
        subject: Option<usize>,
        total: f64,
        has_bands: bool,
    ) {
        if let Some(subject) = subject {
            return self.add_own_clusters(&mut work.law, subject, total);
        }
        let Workspace { law, weights, resampled, .. } = work;
        let parts = |joined: &'_ Joined, weights: &mut Weights| {
            weights.gains.reset(joined.joins.blocks(), None);
            for ((term, bank), table) in
                self.model.similarity.iter().zip(&joined.banks).zip(&new.covariates)
            {
                term.score.gains(bank, table.row(row), &mut weights.gains);
            }
        };
        let joined = &self.draws.joined;
        parts(joined, weights);
        let terms = self.model.similarity.iter().zip(&joined.banks).zip(&new.covariates);
        let terms = terms.map(|((term, bank), table)| (term, bank, table.row(row)));
        self.weigh(weights, |slot| self.draws.locate(slot), terms, &joined.joins, None, |_| 0.0);
        if has_bands {
            parts(&self.draws.resampled, resampled);
            if self.draws.resampled.banks.is_empty() {
                resampled.gains.clone_from(&weights.gains);
            }
            vectorised!(|isa| resampled.exponentiate(isa, &self.draws.resampled.joins, 0.0));
        }
        let unit = total / weights.total;
        for (index, blocks) in self.draws.blocks.iter().enumerate() {
            let first = law.places.len();
            law.places.resize(first + self.draws.each[index].cluster_blocks(), Places::default());
            let places = &mut law.places[first..];
            let weight = unit * sum(&weights.upper[blocks.clone()]);
            self.pool(index, weights, blocks, unit, places, |places| &mut places.weight);
            match if has_bands { weight / sum(&resampled.upper[blocks.clone()]) } else { f64::NAN }
            {
                unit if unit.is_normal() => {
                    self.pool(index, resampled, blocks, unit, places, |places| {
                        &mut places.sampled_weight
                    })
                }
                _ => places.iter_mut().for_each(|places| places.sampled_weight = places.weight),
            }
            law.shares.push(Share {
                draw: index,
                places: first..law.places.len(),
                first_block: 0,
                weight,
            });
        }
    }

    /// Adds up one draw's weights by patch into weights by cluster.
    #[inline(always)]
    fn pool(
        &self,
        draw: usize,
        weights: &Weights,
        blocks: &Range<usize>,
        unit: f64,
        places: &mut [Places],
        field: impl Fn(&mut Places) -> &mut Quad,
    ) {
        let (draw, by_patch) = (&self.draws.each[draw], &weights.upper[blocks.clone()]);
        match &draw.nesting {
            Some(nesting) => nesting.pool(by_patch.as_flattened(), draw.patches, |slot, weight| {
                field(&mut places[slot / LANES])[slot % LANES] += unit * weight;
            }),
            None => places
                .iter_mut()
                .zip(by_patch)
                .for_each(|(places, weights)| *field(places) = weights.map(|weight| unit * weight)),
        }
    }

    fn add_own_clusters(&self, law: &mut Law, subject: usize, total: f64) {
        let weight = total / self.draws.each.len() as f64;
        for index in 0..self.draws.each.len() {
            let (slot, first) = (self.cluster_of(index, subject), law.places.len());
            let weights =
                std::array::from_fn(|lane| if lane == slot % LANES { weight } else { 0.0 });
            law.places.push(Places {
                weight: weights,
                sampled_weight: weights,
                ..Places::default()
            });
            law.shares.push(Share {
                draw: index,
                places: first..first + 1,
                first_block: slot / LANES,
                weight,
            });
        }
    }
}

#[inline(always)]
fn sum(quads: &[Quad]) -> f64 {
    quads.iter().map(|[a, b, c, d]| (a + c) + (b + d)).sum()
}
