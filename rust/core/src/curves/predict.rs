//! The predictive law of a new row with a Gaussian response: a mixture of Student laws.

use rayon::prelude::*;

use super::law::Law;
use super::mean::means;
use super::model::{Model, joining};
use super::runs::{Overview, Runs};
use super::stretches::Stretches;
use crate::math::mixture::{Kernel, Mixture};
use crate::math::thinner::Thinner;
use crate::{Control, Result};

/// Bands use every law of every run when there are no more than this many,
const MOST_BAND_LAWS: usize = 4000;
/// and otherwise a systematic sample with about this many at each x.
const BAND_LAWS_PER_VALUE: f64 = 256.0;
/// The same for densities.
const MOST_DENSITY_LAWS: usize = 200_000;
const DENSITY_LAWS_PER_VALUE: f64 = 2000.0;
/// A sample is made coarser if it would hold more laws than this in all.
const MOST_SAMPLED_LAWS: f64 = 400_000.0;
const CHUNK: usize = 32;

/// Where a new x falls: on value `index` if it was seen, and otherwise in cut `index`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub x: f64,
    pub index: usize,
    pub is_seen: bool,
}

impl Spot {
    pub fn new(model: &Model, x: f64) -> Self {
        let index = model.series.x.partition_point(|&value| value < x);
        Self { x, index, is_seen: model.series.x.get(index) == Some(&x) }
    }

    /// The weight of joining the run; 0 if that is out of reach.
    fn weight_in(&self, start: usize, end: usize) -> f64 {
        match start <= self.index && self.index + usize::from(self.is_seen) <= end {
            true if self.is_seen => 1.0,
            true => joining(end - start),
            false => 0.0,
        }
    }
}

/// Maps short stretches of `items` on all threads.
pub(super) fn in_chunks<T: Sync, U: Send>(
    items: &[T],
    control: &Control,
    map: impl Fn(&[T]) -> Vec<U> + Sync,
) -> Result<Vec<U>> {
    let chunks = items.par_chunks(CHUNK).map(|chunk| control.check().map(|()| map(chunk)));
    Ok(chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

struct Predictor<'a> {
    model: &'a Model,
    overview: &'a Overview,
    /// A run's start and end with one of its laws, weighted by the probability of both.
    pieces: Vec<(usize, usize, Law)>,
    is_whole: bool,
}

impl<'a> Predictor<'a> {
    fn new(model: &'a Model, overview: &'a Overview, most: usize, per_value: f64) -> Self {
        let expected_runs = overview.expected_runs();
        let floor = (expected_runs / MOST_SAMPLED_LAWS).clamp(per_value.recip(), 0.125);
        let is_whole = overview.runs.iter().count() * model.components <= most;
        let [mut of_runs, mut of_laws] =
            [(); 2].map(|()| Thinner::new(if is_whole { 0.0 } else { floor }));
        let mut pieces = Vec::new();
        for (start, end, probability) in overview.runs.iter() {
            let Some(probability) = of_runs.keep(probability) else { continue };
            for law in model.laws(&model.run(start, end)) {
                if let Some(weight) = of_laws.keep(probability * law.weight) {
                    pieces.push((start, end, Law { weight, ..law }));
                }
            }
        }
        Self { model, overview, pieces, is_whole }
    }

    /// Calls `read` with the laws of the curve and of a new response, at spots that ascend.
    fn map<U: Send>(
        &self,
        spots: &[Spot],
        control: &Control,
        read: impl Fn(&Mixture, &Mixture) -> U + Sync,
    ) -> Result<Vec<U>> {
        in_chunks(spots, control, |spots| {
            let (low, high) = (spots[0].index, spots[spots.len() - 1].index);
            let near: Vec<_> = self.pieces.iter().filter(|p| p.0 <= high && p.1 >= low).collect();
            let [mut curve, mut response] = [(); 2].map(|()| Mixture::new(Kernel::Student));
            (curve.is_sampled, response.is_sampled) = (!self.is_whole, !self.is_whole);
            let at = |spot: &Spot| {
                self.fill(spot, &near, &mut curve, &mut response);
                read(&curve, &response)
            };
            spots.iter().map(at).collect()
        })
    }

    fn fill(
        &self,
        spot: &Spot,
        pieces: &[&(usize, usize, Law)],
        curve: &mut Mixture,
        response: &mut Mixture,
    ) {
        curve.clear();
        response.clear();
        let mut push = |law: &Law, weight: f64, location: Option<f64>| {
            let (mean, leverage) = law.project(&law.frame.row(spot.x));
            curve.push(law.student(weight, location.unwrap_or(mean), leverage));
            response.push(law.student(weight, location.unwrap_or(mean), 1.0 + leverage));
            mean
        };
        let (mut sum, mut total) = (0.0, 0.0);
        for (start, end, law) in pieces {
            let weight = law.weight * spot.weight_in(*start, *end);
            if weight > 0.0 {
                sum += weight * push(law, weight, None);
                total += weight;
            }
        }
        let opening = if spot.is_seen { 0.0 } else { self.overview.openings[spot.index] };
        let opening = opening + self.model.drift(spot.x, self.overview.expected_runs());
        if opening > 0.0 {
            let centre = self.model.prior.margin.map(|_| sum / total);
            for law in self.model.laws_alone(spot.x) {
                push(&law, opening * law.weight, centre);
            }
        }
    }
}

/// At each `x`: the mean, the limits of the curve's band, and those of a new
/// response's.
pub fn predict(
    model: &Model,
    runs: &dyn Runs,
    x: &[f64],
    level: f64,
    control: &Control,
) -> Result<Vec<[f64; 5]>> {
    let stretches = Stretches::new(model, runs.overview());
    let edges: Vec<[f64; 2]> = x.par_iter().map(|&x| stretches.around(x)).collect();
    let knots = spots_of(model, edges.as_flattened().to_vec());
    let spots = spots_of(model, knots.iter().map(|knot| knot.x).chain(x.iter().copied()).collect());
    let means = means(model, runs, &spots, control)?;
    let tails = [0.5 * (1.0 - level), 0.5 * (1.0 + level)];
    let predictor = Predictor::new(model, runs.overview(), MOST_BAND_LAWS, BAND_LAWS_PER_VALUE);
    let limits = predictor.map(&knots, control, |curve, response| {
        [curve.quantiles(tails), response.quantiles(tails)]
    })?;
    let position = |spots: &[Spot], x: f64| spots.partition_point(|spot| spot.x < x);
    let row = |(&x, [first, last]): (&f64, [f64; 2])| {
        let mean = means[position(&spots, x)];
        let share = if first < last { (x - first) / (last - first) } else { 0.0 };
        let mut row = [mean; 5];
        for (edge, share) in [(first, 1.0 - share), (last, share)] {
            let centre = means[position(&spots, edge)];
            for (entry, limit) in
                row[1..].iter_mut().zip(limits[position(&knots, edge)].as_flattened())
            {
                *entry += share * (limit - centre);
            }
        }
        row
    };
    Ok(x.par_iter().zip(edges).map(row).collect())
}

fn spots_of(model: &Model, mut x: Vec<f64>) -> Vec<Spot> {
    x.par_sort_unstable_by(f64::total_cmp);
    x.dedup();
    x.par_iter().map(|&x| Spot::new(model, x)).collect()
}

/// The density of a new response at each of `grid`, for each `x`, which must ascend.
pub fn density(
    model: &Model,
    runs: &dyn Runs,
    x: &[f64],
    grid: &[f64],
    control: &Control,
) -> Result<Vec<f64>> {
    let spots: Vec<_> = x.iter().map(|&x| Spot::new(model, x)).collect();
    let predictor =
        Predictor::new(model, runs.overview(), MOST_DENSITY_LAWS, DENSITY_LAWS_PER_VALUE);
    let row = |_: &Mixture, response: &Mixture| {
        let mut out = vec![0.0; grid.len()];
        response.densities(grid, &mut out, control).map(|()| out)
    };
    Ok(predictor.map(&spots, control, row)?.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
