//! Differences in the expected response: across a boundary, and between two values of x.

use rand::{RngExt, SeedableRng};

use super::Polynomial;
use super::axis::Spot;
use super::draws::{Draw, Draws, is_partition};
use super::model::Model;
use super::sample::{pick, running_totals};
use super::segment::{Description, Interval};
use super::threads::in_chunks;
use crate::error::require;
use crate::random::{Stream, stream};
use crate::{Control, Result};

/// The draws behind a jump's interval. Their stream is fixed, so no seed changes them.
const JUMP_DRAWS: usize = 2000;

/// The coefficients and noise of each run of a partition.
pub fn describe(
    model: &Model,
    ends: &[u32],
    origins: &[f64],
    tails: [f64; 2],
    control: &Control,
) -> Result<Vec<Description>> {
    require(is_partition(ends, model.size()) && ends.len() == origins.len(), "these are not runs")?;
    let runs: Vec<_> = Draw { ends, coefficients: &[] }.runs().zip(origins).collect();
    in_chunks(&runs, control, |runs| {
        runs.iter().map(|&(run, &origin)| model.segment.describe(run, origin, tails)).collect()
    })
}

/// At each boundary of a partition, the change in the expected response and in its slope.
pub fn jumps(
    model: &Model,
    ends: &[u32],
    tails: [f64; 2],
    control: &Control,
) -> Result<Vec<[Interval; 2]>> {
    require(is_partition(ends, model.size()), "these are not runs")?;
    let runs: Vec<_> = Draw { ends, coefficients: &[] }.runs().collect();
    let jump = |pair: &&[(usize, usize)]| {
        let (x, stream) = (&model.axis.data.x, &mut stream(0, 0));
        let (before, after) = (x[pair[1].0 - 1], x[pair[1].0]);
        let spots = [before, after].map(|x| model.axis.spot(x));
        // Each side's curve at the two values beside the boundary.
        let [left, right] = [pair[0], pair[1]].map(|run| -> Vec<[f64; 2]> {
            let at = |beta: &Polynomial| spots.map(|spot| model.segment.expected(run, beta, &spot));
            model.segment.sample(run, JUMP_DRAWS, stream).iter().map(at).collect()
        });
        let changes = left.iter().zip(&right).map(|(l, r)| [r[0] - l[0], r[1] - l[1]]);
        [
            interval_of(changes.clone().map(|[a, b]| 0.5 * (a + b)), tails),
            interval_of(changes.map(|[a, b]| (b - a) / (after - before)), tails),
        ]
    };
    let pairs: Vec<_> = runs.windows(2).collect();
    in_chunks(&pairs, control, |pairs| pairs.iter().map(jump).collect())
}

/// For each draw, one curve from the posterior at each `x`. A draw's curve does not depend on
/// which other x are asked for.
pub fn sample_curves(
    model: &Model,
    draws: &Draws,
    x: &[f64],
    control: &Control,
) -> Result<Vec<f64>> {
    let spots: Vec<_> = x.iter().map(|&x| model.axis.spot(x)).collect();
    let curve = |(number, draw): &(u64, Draw)| -> Vec<f64> {
        let mut stream = Stream::seed_from_u64(*number);
        let mut coefficients = draw.coefficients.to_vec();
        if coefficients.is_empty() {
            coefficients
                .extend(draw.runs().flat_map(|run| model.segment.sample(run, 1, &mut stream)));
        }
        let (draw, key) =
            (Draw { ends: draw.ends, coefficients: &coefficients }, stream.random::<u64>());
        // All x in one gap share their random numbers, so neighbours there move together.
        let stream = |spot: &Spot| Stream::seed_from_u64(key.wrapping_add(spot.index as u64));
        spots.iter().map(|spot| curve_at(model, &draw, spot, &mut stream(spot))).collect()
    };
    let numbered: Vec<_> = (0..).zip(draws.each()).collect();
    in_chunks(&numbered, control, |draws| draws.iter().flat_map(curve).collect())
}

fn curve_at(model: &Model, draw: &Draw, spot: &Spot, stream: &mut Stream) -> f64 {
    let ([left, right], alone) = model.axis.places(spot, draw.ends);
    let joined = left.1 + right.1;
    let run = if stream.random::<f64>() * joined < left.1 { left.0 } else { right.0 };
    let near = model.segment.expected(draw.run(run), &draw.coefficients[run], spot);
    if alone == 0.0 || pick(&running_totals([joined, alone].into_iter()), stream) == 0 {
        return near;
    }
    let remoteness = model.axis.remoteness(spot, draw.ends.len() as f64);
    model.segment.sample_alone(spot.x, near, remoteness, stream)
}

/// The mean and two quantiles of some draws.
pub(super) fn interval_of(values: impl Iterator<Item = f64>, tails: [f64; 2]) -> Interval {
    let mut points: Vec<_> = values.map(|value| (value, 1.0)).collect();
    let count = points.len() as f64;
    let [lower, upper] = tails.map(|p| select(&mut points, p * count));
    [points.iter().map(|point| point.0).sum::<f64>() / count, lower, upper]
}

/// The least of the weighted values with a weight of `target` at or below it.
pub(super) fn select(points: &mut [(f64, f64)], target: f64) -> f64 {
    let (below, middle, above) =
        points.select_nth_unstable_by(points.len() / 2, |a, b| a.0.total_cmp(&b.0));
    let weight: f64 = below.iter().map(|point| point.1).sum();
    if target <= weight && !below.is_empty() {
        select(below, target)
    } else if target <= weight + middle.1 || above.is_empty() {
        middle.0
    } else {
        select(above, target - weight - middle.1)
    }
}
