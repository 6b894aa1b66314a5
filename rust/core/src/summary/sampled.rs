//! The draw of least expected loss.

use rayon::prelude::*;

use super::draws::{Distinct, Draws, Label, distinct, thinned, widened};
use super::loss::{Loss, Terms, least};
use super::overlap::Members;
use super::pairs::binder_totals;
use super::subsets::{MOST_SUBJECTS, SubsetScores};
use crate::{Control, Result};

/// Subjects² × draws up to which Binder's loss goes through every pair.
const PAIR_WORK: f64 = 1e11;
/// Labels compared in one round of a race.
const ROUND_WORK: usize = 1 << 29;
/// What comparing two partitions costs beyond their labels.
const OVERHEAD: usize = 32;
const FEWEST_JUDGES: usize = 16;
const SURVIVAL: usize = 8;

/// The labels of the best draw. It is exact unless the work exceeds the limits above; see `race`.
pub fn best_sampled<L: Label>(draws: Draws<L>, loss: Loss, control: &Control) -> Result<Vec<u32>> {
    let labels = (draws.n * draws.count()) as f64;
    if loss == Loss::Binder && labels * draws.n as f64 <= PAIR_WORK && labels < f64::from(i32::MAX)
    {
        let totals = binder_totals(draws, control)?;
        let best = (0..totals.len()).min_by_key(|&draw| totals[draw]).unwrap_or(0);
        return Ok(widened(draws.row(best)));
    }
    let found = distinct(draws, control)?;
    let best = if draws.n <= MOST_SUBJECTS {
        let scores = SubsetScores::new(&found, &Terms::new(loss, draws.n));
        found[least(found.iter().map(|draw| scores.score(draw.labels)))]
    } else {
        race(&found, loss, ROUND_WORK, control)?[0]
    };
    Ok(widened(best.labels))
}

/// The finalists, best first, of correlated sequential halving (Baharav and Tse, 2019).
///
/// Each round scores the candidates against the same evenly spaced draws, as many as `work`
/// allows, and keeps the best eighth. A round that can afford every draw is exact, and the last.
pub(super) fn race<'a, L: Label>(
    all: &[Distinct<'a, L>],
    loss: Loss,
    work: usize,
    control: &Control,
) -> Result<Vec<Distinct<'a, L>>> {
    let n = all[0].labels.len();
    let mut candidates = all.to_vec();
    loop {
        let affordable = work / candidates.len() / (n + OVERHEAD);
        let judges = thinned(all, affordable.max(FEWEST_JUDGES));
        let few = candidates.len() <= SURVIVAL;
        let subjects = (work / candidates.len() / judges.len()).max(1024);
        let stride = if few { 1 } else { n.div_ceil(subjects) };
        let scores = scores(&candidates, &judges, stride, loss, control)?;
        let mut ranked: Vec<_> = scores.into_iter().zip(candidates).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        candidates = ranked.into_iter().map(|(_, candidate)| candidate).collect();
        if few || (judges.len() == all.len() && stride == 1) {
            return Ok(candidates);
        }
        candidates.truncate((candidates.len() / SURVIVAL).max(SURVIVAL));
    }
}

/// Each candidate's score against the judges, on every `stride`-th subject.
fn scores<L: Label>(
    candidates: &[Distinct<L>],
    judges: &[Distinct<L>],
    stride: usize,
    loss: Loss,
    control: &Control,
) -> Result<Vec<f64>> {
    let terms = Terms::new(loss, judges[0].labels.len().div_ceil(stride));
    let score = |candidate: &Distinct<L>| {
        Members::strided(candidate.labels, candidate.k, stride).score(judges, &terms, control)
    };
    candidates.par_iter().map(score).collect()
}
