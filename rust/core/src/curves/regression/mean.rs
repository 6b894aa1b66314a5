//! The predictive mean, summed over every run.

use rayon::prelude::*;

use super::Regression;
use crate::curves::axis::{Axis, Spot};
use crate::curves::forward::add_scaled;
use crate::curves::runs::{Ending, Runs};
use crate::curves::{Polynomial, TERMS, dot, evaluate};
use crate::{Control, Result};

/// The number of spots that one thread takes at a time.
const SPOTS_PER_TASK: usize = 4096;
/// Runs less probable than this stand in for one another, which spares most of the regressions.
const FAINT: f64 = 1e-10;
/// The same for a long series under the default prior, whose regressions are dear.
const FAINT_IF_DEAR: f64 = 1e-7;

/// The mean at each of `spots`, which ascend, with the weights normalised once over all places.
pub(super) fn means(
    model: &Regression,
    axis: &Axis,
    runs: &dyn Runs,
    spots: &[Spot],
    control: &Control,
) -> Result<Vec<f64>> {
    let (Some(low), Some(high)) = (spots.first(), spots.last()) else { return Ok(Vec::new()) };
    let mut sums = vec![[0.0; 2]; spots.len()];
    let is_dear = model.prior.margin.is_some() && axis.size() > 300;
    let faint = if is_dear { FAINT_IF_DEAR } else { FAINT };
    runs.visit((low.index, high.index), control, &mut |endings| {
        let fit = |ending: &Ending| {
            let ending = ending.thinned(faint);
            let before = &spots[..spots.partition_point(|spot| spot.index <= ending.end)];
            let reached = before
                .last()
                .zip(ending.starts.first())
                .filter(|(spot, start)| **start <= spot.index);
            reached.is_some().then(|| (model.means(&ending.starts, ending.end), ending))
        };
        let fits: Vec<_> = endings.par_iter().filter_map(fit).collect();
        sums.par_chunks_mut(SPOTS_PER_TASK).zip(spots.par_chunks(SPOTS_PER_TASK)).for_each(
            |(sums, spots)| {
                fits.iter().for_each(|(fits, ending)| add(model, axis, ending, fits, spots, sums));
            },
        );
    })?;
    let openings = &runs.overview().openings;
    let finish = |(spot, [sum, weight]): (&Spot, [f64; 2])| {
        // A centred prior centres a new run on the curve, which leaves the mean where it is.
        if spot.is_seen || model.prior.margin.is_some() || openings[spot.index] == 0.0 {
            return sum / weight;
        }
        let alone: f64 = model.laws_alone(spot.x).iter().map(|law| law.weight * law.mean[0]).sum();
        (sum + openings[spot.index] * alone) / (weight + openings[spot.index])
    };
    Ok(spots.par_iter().zip(sums).map(finish).collect())
}

/// Adds weight × value and weight at each spot. Runs with one end share an anchor, so those that
/// surround a spot add up to a single polynomial.
fn add(
    model: &Regression,
    axis: &Axis,
    ending: &Ending,
    fits: &[Polynomial],
    spots: &[Spot],
    sums: &mut [[f64; 2]],
) {
    let (starts, end) = (&ending.starts, ending.end);
    let Some(&first) = starts.first() else { return };
    let anchor = model.frame((first, end)).anchor;
    let bordering = |run: usize, spot: &Spot| {
        let weight = ending.probabilities[run] * axis.weight_in(spot, (starts[run], end));
        let design = model.design((starts[run], end), &model.frame((starts[run], end)), spot);
        [weight * (design.offset + dot(&fits[run], &design.row)), weight]
    };
    // For an unseen x and for a seen one.
    let mut around = [([0.0; TERMS], 0.0); 2];
    let mut next = 0;
    let skipped = spots.partition_point(|spot| spot.index < first);
    for (spot, sums) in spots.iter().zip(sums).skip(skipped) {
        if spot.index + usize::from(spot.is_seen) > end {
            break;
        }
        if spot.index == end {
            (0..starts.len()).for_each(|run| add_scaled(sums, &bordering(run, spot), 1.0));
            continue;
        }
        while starts.get(next).is_some_and(|&start| start < spot.index + usize::from(spot.is_seen))
        {
            let (unit, mut power) = (model.frame((starts[next], end)).unit, 1.0);
            let unscaled = fits[next].map(|coefficient| {
                let term = coefficient * power;
                power *= unit;
                term
            });
            for ((polynomial, total), weight) in
                around.iter_mut().zip([axis.inside((starts[next], end)), 1.0])
            {
                add_scaled(polynomial, &unscaled, weight * ending.probabilities[next]);
                *total += weight * ending.probabilities[next];
            }
            next += 1;
        }
        let (polynomial, weight) = &around[usize::from(spot.is_seen)];
        let mut sum = evaluate(polynomial, spot.x - anchor);
        if model.series.is_bridged(spot) {
            for neighbour in model.series.neighbours((0, end), spot) {
                let residual = weight * neighbour.y - evaluate(polynomial, neighbour.x - anchor);
                sum += neighbour.weight * residual;
            }
        }
        add_scaled(sums, &[sum, *weight], 1.0);
        if starts.get(next) == Some(&spot.index) {
            add_scaled(sums, &bordering(next, spot), 1.0);
        }
    }
}
