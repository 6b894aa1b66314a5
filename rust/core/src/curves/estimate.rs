//! The partition into runs of least expected loss.
//!
//! Up to a constant, both losses are Σ f(size) over the estimate's runs, less twice Σ f(overlap)
//! over their overlaps with the true ones. That adds over the estimate's runs, so dynamic
//! programming finds the least.

use super::draws::{Draw, Draws, is_partition};
use super::model::Model;
use super::runs::Overview;
use super::threads::in_chunks;
use crate::error::require;
use crate::math::thinner::Thinner;
use crate::summary::{Loss, Terms};
use crate::{Control, Result};

/// Every possible boundary is a candidate when there are no more than this many,
const MOST_CANDIDATES: usize = 2048;
/// and otherwise those that hold this much probability between one and the next.
const CANDIDATE_SPACING: f64 = 1.0 / 128.0;

/// The ends of the estimate's runs.
pub fn least_loss(
    model: &Model,
    overview: &Overview,
    loss: Loss,
    control: &Control,
) -> Result<Vec<usize>> {
    let (f, cuts) = (term_of_run(model, loss), candidates(&overview.boundaries));
    let mut unseen: Vec<_> = overview.runs.iter().collect();
    unseen.sort_unstable_by_key(|run| std::cmp::Reverse(run.0));
    // For each candidate start, the expected Σ f(overlap) with the runs that have ended by now.
    let mut ended = vec![0.0; cuts.len()];
    let (mut open, mut best) = (Vec::new(), vec![(0.0, 0)]);
    for (node, &end) in cuts.iter().enumerate().skip(1) {
        control.check()?;
        while let Some((start, stop, probability)) = unseen.pop_if(|run| run.0 < end) {
            open.push((start, stop, probability, cuts.partition_point(|&cut| cut <= start)));
        }
        // By the first candidate past a run's start: what earlier starts hold of it, and the
        // probability that it runs on past `end`.
        let mut begun = vec![[0.0; 3]; node + 1];
        open.retain(|&(start, stop, probability, inside)| {
            if stop > end {
                begun[inside][1] += probability * f(start, end);
                begun[inside][2] += probability;
                return true;
            }
            begun[inside][0] += probability * f(start, stop);
            (inside..node).for_each(|from| ended[from] += probability * f(cuts[from], stop));
            false
        });
        let mut covering: f64 = begun.iter().map(|sums| sums[2]).sum();
        let (mut whole, mut heads, mut least) = (0.0, 0.0, (f64::INFINITY, 0));
        for from in (0..node).rev() {
            let [finished, head, running] = begun[from + 1];
            (whole, heads, covering) = (whole + finished, heads + head, covering - running);
            ended[from] += whole;
            let own = f(cuts[from], end);
            let total = best[from].0 + own - 2.0 * (ended[from] + heads + covering * own);
            if total <= least.0 {
                least = (total, from);
            }
        }
        best.push(least);
    }
    let nodes =
        std::iter::successors(Some(cuts.len() - 1), |&node| Some(best[node].1).filter(|&n| n > 0));
    let mut ends: Vec<usize> = nodes.map(|node| cuts[node]).collect();
    ends.reverse();
    Ok(ends)
}

/// The expected loss of each draw, up to a constant.
pub fn expected_losses(
    model: &Model,
    overview: &Overview,
    draws: &Draws,
    loss: Loss,
    control: &Control,
) -> Result<Vec<f64>> {
    let (f, draws) = (term_of_run(model, loss), draws.each());
    let mut drawn: Vec<_> = draws.iter().flat_map(Draw::runs).collect();
    drawn.sort_unstable();
    drawn.dedup();
    let cost = |&(start, end): &(usize, usize)| {
        let mut shared = 0.0;
        for ending in overview.runs.0.iter().filter(|ending| ending.end > start) {
            let runs =
                ending.starts.iter().zip(&ending.probabilities).take_while(|run| *run.0 < end);
            shared +=
                runs.map(|(&from, p)| p * f(from.max(start), ending.end.min(end))).sum::<f64>();
        }
        f(start, end) - 2.0 * shared
    };
    let costs = in_chunks(&drawn, control, |runs| runs.iter().map(cost).collect())?;
    let total = |draw: &Draw| {
        draw.runs().map(|run| costs[drawn.partition_point(|other| *other < run)]).sum()
    };
    Ok(draws.iter().map(total).collect())
}

/// The distance from the partition `ends` to each draw.
pub fn distances(model: &Model, ends: &[u32], draws: &Draws, loss: Loss) -> Result<Vec<f64>> {
    require(is_partition(ends, model.size()), "these are not runs")?;
    let f = term_of_run(model, loss);
    let total = |ends: &[u32]| -> f64 {
        Draw { ends, coefficients: &[] }.runs().map(|(start, end)| f(start, end)).sum()
    };
    let distance = |draw: &Draw| {
        let mut overlaps = [ends, draw.ends].concat();
        overlaps.sort();
        (total(ends) + total(draw.ends) - 2.0 * total(&overlaps)).max(0.0)
    };
    Ok(draws.each().iter().map(distance).collect())
}

/// f of the number of rows between two cuts.
fn term_of_run(model: &Model, loss: Loss) -> impl Fn(usize, usize) -> f64 + Sync {
    let rows: Vec<u32> = model.axis.data.rows_before.iter().map(|&rows| rows as u32).collect();
    let terms = Terms::new(loss, rows[model.size()] as usize);
    move |start, end| terms.at(rows[end] - rows[start])
}

fn candidates(boundaries: &[f64]) -> Vec<usize> {
    let possible: Vec<usize> = (0..boundaries.len()).filter(|&cut| boundaries[cut] > 0.0).collect();
    if possible.len() <= MOST_CANDIDATES {
        return possible;
    }
    let expected: f64 = boundaries.iter().sum();
    let spacing = (expected / (8 * MOST_CANDIDATES) as f64).clamp(CANDIDATE_SPACING, 0.5);
    let mut thinner = Thinner::new(spacing);
    possible.into_iter().filter(|&cut| thinner.keep(boundaries[cut]).is_some()).collect()
}
