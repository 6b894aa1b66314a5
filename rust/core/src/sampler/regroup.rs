//! Moves of whole patches between the clusters of a nested model. The patches do not change.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::clustering::{Clustering, Nest};
use crate::math::special::{ln_gamma, ln_sum_exp};
use crate::nest::Leaving;
use crate::partition::Partition;
use crate::random::{Stream, choose};
use crate::score::{Gains, Pooled, Tracked};
use crate::{Control, Error, Result};

/// The patches in an order that owes nothing to the chain's history.
fn shuffled(patches: &Partition, stream: &mut Stream) -> Vec<usize> {
    let mut slots: Vec<usize> = patches.occupied().map(|(slot, _)| slot).collect();
    slots.shuffle(stream);
    slots
}

impl Nest {
    fn cluster_of(&self, patch: usize) -> usize {
        self.nesting.cluster_of[patch] as usize
    }

    fn move_patch(&mut self, patches: &Partition, patch: usize, to: usize) {
        patches.members(patch).iter().for_each(|&id| _ = self.clusters.assign(id as usize, to));
        self.nesting.recount(patches, &self.clusters);
    }

    /// Draws a patch's cluster, given the logarithm of its likelihood in each.
    fn draw_cluster(
        &self,
        patch: usize,
        mut ln_likelihood: impl FnMut(usize) -> f64,
        stream: &mut Stream,
    ) -> usize {
        let shares = self.nesting.shares(Leaving { alone_in: Some(self.cluster_of(patch)) });
        let options: Vec<_> =
            shares.map(|(slot, share)| (slot, share.ln() + ln_likelihood(slot))).collect();
        options[choose(options.iter().map(|option| option.1), stream)].0
    }
}

/// The Gibbs update of each patch given the clusters' parameters, which integrates its members'
/// latent values out. Those would hold a patch to the cluster under which they were drawn.
pub fn given_parameters(
    state: &mut Clustering,
    response: &mut [Tracked],
    stream: &mut Stream,
    control: &Control,
) -> Result<()> {
    let Some(nest) = &mut state.nest else { return Ok(()) };
    let mut gains = Gains::default();
    for patch in shuffled(&state.patches, stream) {
        control.check()?;
        gains.reset(nest.clusters.blocks(), None);
        for Tracked { term, bank } in &mut *response {
            term.score.draw_from_prior(bank.cell_mut(nest.clusters.open()), stream);
            for rows in term.table.members(state.patches.members(patch)).subjects() {
                term.score.gains(bank, rows, &mut gains);
            }
        }
        let to = nest.draw_cluster(patch, |slot| gains.upper(slot), stream);
        if to != nest.cluster_of(patch) {
            nest.move_patch(&state.patches, patch, to);
            response.iter_mut().for_each(|tracked| tracked.grow(&nest.clusters));
        }
    }
    Ok(())
}

/// The response's sums of each patch, with its terms end to end.
struct Sums<'t> {
    terms: Vec<(&'t dyn Pooled, usize)>,
    by_patch: Vec<Vec<f64>>,
    scratch: Vec<f64>,
}

fn add(sums: &mut [f64], other: &[f64], sign: f64) {
    sums.iter_mut().zip(other).for_each(|(sum, other)| *sum += sign * other);
}

impl<'t> Sums<'t> {
    fn new(patches: &Partition, response: &'t [Tracked]) -> Result<Self> {
        let mut sums = Self {
            terms: Vec::new(),
            by_patch: vec![Vec::new(); patches.span()],
            scratch: Vec::new(),
        };
        for Tracked { term, .. } in response {
            let pooled = term
                .score
                .pooled()
                .ok_or_else(|| Error::Invalid("this response cannot be nested".into()))?;
            let mut length = 0;
            for (slot, ids) in patches.occupied() {
                let own = pooled.sums(term.table.members(ids));
                length = own.len();
                sums.by_patch[slot].extend(own);
            }
            sums.terms.push((pooled, length));
        }
        Ok(sums)
    }

    fn of(&self, patches: impl Iterator<Item = usize>) -> Vec<f64> {
        let mut total = vec![0.0; self.terms.iter().map(|(_, length)| length).sum()];
        patches.for_each(|patch| add(&mut total, &self.by_patch[patch], 1.0));
        total
    }

    /// The log score of a cluster with these sums, and perhaps one more patch.
    fn ln_score(&mut self, sums: &[f64], patch: Option<usize>) -> f64 {
        sums.clone_into(&mut self.scratch);
        patch.iter().for_each(|&patch| add(&mut self.scratch, &self.by_patch[patch], 1.0));
        let mut rest = self.scratch.as_mut_slice();
        let each = self.terms.iter().map(|(pooled, length)| {
            rest.split_off_mut(..*length).map_or(0.0, |sums| pooled.ln_score_of(sums))
        });
        each.sum()
    }

    /// The collapsed Gibbs update of each patch.
    fn gibbs(
        &mut self,
        patches: &Partition,
        nest: &mut Nest,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let order = shuffled(patches, stream);
        let mut clusters: Vec<(Vec<f64>, f64)> = Vec::new();
        for &patch in &order {
            control.check()?;
            for slot in clusters.len()..nest.clusters.span() {
                let sums =
                    self.of(order.iter().copied().filter(|&patch| nest.cluster_of(patch) == slot));
                let ln_score = self.ln_score(&sums, None);
                clusters.push((sums, ln_score));
            }
            let own = nest.cluster_of(patch);
            let (mut without, ln_with) = clusters[own].clone();
            add(&mut without, &self.by_patch[patch], -1.0);
            if nest.nesting.counts[own] == 1 {
                without.fill(0.0);
            }
            let ln_without = self.ln_score(&without, None);
            let gain = |slot: usize| match slot == own {
                true => ln_with - ln_without,
                false => self.ln_score(&clusters[slot].0, Some(patch)) - clusters[slot].1,
            };
            let to = nest.draw_cluster(patch, gain, stream);
            if to != own {
                clusters[own] = (without, ln_without);
                add(&mut clusters[to].0, &self.by_patch[patch], 1.0);
                clusters[to].1 = self.ln_score(&clusters[to].0, None);
                nest.move_patch(patches, patch, to);
            }
        }
        Ok(())
    }

    /// One sequentially allocated split or merge of clusters, whose units are patches.
    fn split_merge(&mut self, patches: &Partition, nest: &mut Nest, stream: &mut Stream) {
        let order = shuffled(patches, stream);
        let &[first, second, ref others @ ..] = order.as_slice() else { return };
        let slots = [first, second].map(|patch| nest.cluster_of(patch));
        let (is_split, mut sides) = (slots[0] == slots[1], [vec![first], vec![second]]);
        let mut sums = [first, second].map(|patch| self.by_patch[patch].clone());
        let mut ln_scores = [0, 1].map(|side| self.ln_score(&sums[side], None));
        let mut ln_allocation = 0.0;
        for &patch in others.iter().filter(|&&patch| slots.contains(&nest.cluster_of(patch))) {
            let with = [0, 1].map(|side| self.ln_score(&sums[side], Some(patch)));
            let ln_weights =
                [0, 1].map(|side| (sides[side].len() as f64).ln() + with[side] - ln_scores[side]);
            let side = if is_split {
                choose(ln_weights.into_iter(), stream)
            } else {
                usize::from(nest.cluster_of(patch) == slots[1])
            };
            ln_allocation += ln_weights[side] - ln_sum_exp(ln_weights.into_iter());
            add(&mut sums[side], &self.by_patch[patch], 1.0);
            sides[side].push(patch);
            ln_scores[side] = with[side];
        }
        let ([a, b], [mut union, other]) = ([0, 1].map(|side| sides[side].len() as f64), sums);
        add(&mut union, &other, 1.0);
        let ln_prior_odds = nest.nesting.mass.ln() + ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b);
        let ln_odds = ln_prior_odds + ln_scores[0] + ln_scores[1]
            - self.ln_score(&union, None)
            - ln_allocation;
        if -stream.sample::<f64, _>(Exp1) < if is_split { ln_odds } else { -ln_odds } {
            let to = if is_split { nest.clusters.open() } else { slots[0] };
            sides[1].iter().for_each(|&patch| nest.move_patch(patches, patch, to));
        }
    }
}

/// Moves patches with the clusters' parameters integrated out: one at a time, or many at once.
pub fn collapsed(
    state: &mut Clustering,
    response: &mut [Tracked],
    [gibbs, split_merge]: [bool; 2],
    stream: &mut Stream,
    control: &Control,
) -> Result<()> {
    let Some(nest) = &mut state.nest else { return Ok(()) };
    let (before, mut sums) =
        (nest.nesting.cluster_of.clone(), Sums::new(&state.patches, response)?);
    if gibbs {
        sums.gibbs(&state.patches, nest, stream, control)?;
    }
    if split_merge {
        sums.split_merge(&state.patches, nest, stream);
    }
    let moves = before.iter().zip(&nest.nesting.cluster_of).filter(|(from, to)| from != to);
    let mut changed: Vec<usize> =
        moves.flat_map(|(&from, &to)| [from as usize, to as usize]).collect();
    changed.sort_unstable();
    changed.dedup();
    for tracked in response {
        changed.iter().for_each(|&slot| tracked.rebuild_slot(&nest.clusters, slot));
    }
    Ok(())
}
