//! The partition of least expected loss, among all partitions.
//!
//! A few subjects are solved exactly. Otherwise this is a local search from several starts, which
//! like SALSO (Dahl, Johnson and Müller, 2022) works on the counts of subjects that each cluster
//! shares with each drawn cluster. It never holds an n × n array or a copy of the draws.

mod estimate;
mod merge;
mod relocate;
mod screen;

use rand::RngExt;
use rayon::prelude::*;

use super::draws::{Distinct, Draws, Label, distinct, thinned, widened};
use super::loss::{Loss, TIE, Terms, least};
use super::overlap::Members;
use super::sampled::race;
use super::subsets::{MOST_SUBJECTS, SubsetScores};
use crate::random::{self, Stream};
use crate::{Control, Result};
use estimate::{Estimate, Problem};

/// An estimate may have this many clusters, or as many as the finest draw if that is more.
const MOST_CLUSTERS: usize = 64;
/// Counts that one estimate may hold. Past this the search uses evenly spaced draws.
const MOST_COUNTS: usize = 1 << 26;
/// Starts that run side by side.
const WAVE: usize = 4;
/// Labels × starts that a search may spend, and that it spends even if the first starts agree.
const MOST_WORK: usize = 1 << 29;
const LEAST_WORK: usize = 1 << 22;
const MOST_WAVES: usize = 64;
/// Waves with no gain that end the search.
const PATIENCE: usize = 3;
/// The work per pass up to which every start, and then the best one, is taken to a local optimum.
const THOROUGH_WORK: usize = 1 << 16;
const POLISHED_WORK: usize = 1 << 20;
/// Beyond those limits, the share of the loss that a pass must gain for another to follow.
const ROUGH: f64 = 5e-4;
const FINE: f64 = 2e-5;

/// The labels of the best partition found. The same draws always give the same answer.
pub fn search<L: Label>(draws: Draws<L>, loss: Loss, control: &Control) -> Result<Vec<u32>> {
    let all = distinct(draws, control)?;
    if draws.n <= MOST_SUBJECTS {
        return Ok(SubsetScores::new(&all, &Terms::new(loss, draws.n)).optimum());
    }
    local_search(&all, loss, MOST_COUNTS, control)
}

pub(super) fn local_search<L: Label>(
    all: &[Distinct<L>],
    loss: Loss,
    most_counts: usize,
    control: &Control,
) -> Result<Vec<u32>> {
    let n = all[0].labels.len();
    let terms = &Terms::new(loss, n);
    let finest = all.iter().map(|draw| draw.k).max().unwrap_or(1);
    let most_clusters = finest.max(MOST_CLUSTERS).min(n);
    let race_work = (n * all.len()).clamp(1 << 20, 1 << 27);
    let finalists = race(all, loss, race_work, control)?;
    let counts = all.iter().map(|draw| draw.k).sum::<usize>() * most_clusters;
    let affordable = (all.len() as f64 * most_counts as f64 / counts as f64) as usize;
    if affordable == 0 {
        return Ok(widened(finalists[0].labels));
    }
    let draws = thinned(all, affordable);
    let problem = Problem::new(&draws, terms, control);
    let work = n * draws.len() + problem.cells() * finest;
    let effort = if work <= THOROUGH_WORK {
        Effort { work, clusters: most_clusters, capped: false, tolerance: 0.0 }
    } else {
        Effort { work, clusters: finest, capped: finest < most_clusters, tolerance: ROUGH }
    };
    let mut best = explore(&problem, finalists[0], &effort)?;
    best.polish(most_clusters, if work <= POLISHED_WORK { 0.0 } else { FINE })?;
    let mut options = vec![best.labels];
    if draws.len() < all.len() {
        options.push(widened(finalists[0].labels));
        let score = |labels: &Vec<u32>| Members::new(labels)?.score(all, terms, control);
        let scores: Vec<f64> = options.iter().map(score).collect::<Result<_>>()?;
        options.swap(0, least(scores));
    }
    Ok(options.swap_remove(0))
}

/// How far each start is taken.
struct Effort {
    /// The cost of one pass.
    work: usize,
    clusters: usize,
    /// Whether the last descent may open more clusters. Binder's loss sets doubtful subjects
    /// apart, which is slow, and outweighs any difference between starts.
    capped: bool,
    tolerance: f64,
}

/// Descends from waves of starts: draws, and then also the best estimate with a graft from a draw.
fn explore<'a, L: Label>(
    problem: &'a Problem<'a, L>,
    first: Distinct<L>,
    effort: &Effort,
) -> Result<Estimate<'a, L>> {
    let descend_all = |starts: Vec<Vec<u32>>| -> Result<Vec<Estimate<'a, L>>> {
        let descend = |(place, labels): (usize, Vec<u32>)| {
            let mut estimate = Estimate::new(problem, labels)?;
            estimate.descend(effort.clusters, effort.tolerance, place % 2 == 1).map(|()| estimate)
        };
        starts.into_par_iter().enumerate().map(descend).collect()
    };
    let stream = &mut random::stream(0, 0);
    let most_starts = MOST_WORK / effort.work;
    let mut starts = vec![widened(first.labels)];
    starts.extend((1..most_starts.min(WAVE)).map(|_| widened(any_draw(problem, stream).labels)));
    let mut wave = descend_all(starts)?;
    let losses: Vec<f64> = wave.iter().map(Estimate::loss).collect();
    let mut best = wave.swap_remove(least(losses.iter().copied()));
    drop(wave);
    let mut best_loss = best.loss();
    let margin = effort.tolerance * best_loss + 1e-10;
    let agreed = losses.iter().all(|loss| loss - best_loss < margin);
    let mut patience = if agreed { 0 } else { PATIENCE };
    for done in 1..(most_starts / WAVE).min(MOST_WAVES) {
        let settled = patience == 0 || (effort.capped && best.k() == effort.clusters);
        if settled && done * WAVE * effort.work >= LEAST_WORK {
            break;
        }
        patience = patience.saturating_sub(1);
        let start = |place: usize| {
            let draw = any_draw(problem, stream);
            if place.is_multiple_of(2) {
                widened(draw.labels)
            } else {
                grafted(&best, draw, effort.clusters, stream)
            }
        };
        for estimate in descend_all((0..WAVE).map(start).collect())? {
            let loss = estimate.loss();
            if loss < best_loss - margin {
                patience = PATIENCE;
            }
            if loss < best_loss - TIE {
                (best, best_loss) = (estimate, loss);
            }
        }
    }
    Ok(best)
}

fn any_draw<'a, L: Label>(problem: &Problem<'a, L>, stream: &mut Stream) -> Distinct<'a, L> {
    problem.draws[stream.random_range(0..problem.draws.len())]
}

/// The estimate with one of the draw's clusters cut out as a cluster of its own. If there is no
/// room for one more, it joins an existing one.
fn grafted<L: Label>(
    estimate: &Estimate<L>,
    draw: Distinct<L>,
    most_clusters: usize,
    stream: &mut Stream,
) -> Vec<u32> {
    let chosen = stream.random_range(0..draw.k);
    let k = estimate.k();
    let label = if k < most_clusters { k } else { stream.random_range(0..k) } as u32;
    let pairs = estimate.labels.iter().zip(draw.labels);
    pairs.map(|(&own, drawn)| if drawn.index() == chosen { label } else { own }).collect()
}
