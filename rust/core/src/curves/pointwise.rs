//! Log likelihoods of draws: of all the data, and of each row given the others.

use super::draws::{Draw, Draws};
use super::model::{Model, Run, joining};
use super::predict::in_chunks;
use super::{TERMS, probit};
use crate::math::lanes::{Isa, LANES};
use crate::math::normal;
use crate::math::special::ln_sum_exp;
use crate::{Control, Result, vectorised};

/// A row's position among the values, and its response.
pub type Row = (usize, f64);

/// For each draw, the log density of all responses: given its coefficients for a probit, and
/// given its partition alone otherwise.
pub fn totals(model: &Model, draws: &Draws, control: &Control) -> Result<Vec<f64>> {
    let total = |draw: &Draw| {
        if model.prior.noise.is_none() {
            let runs = draw.runs().zip(draw.coefficients);
            return runs.map(|(run, beta)| probit::ln_likelihood(model, run, beta)).sum();
        }
        let runs: Vec<_> = draw.runs().map(|(start, end)| model.run(start, end)).collect();
        runs.chunks(LANES)
            .map(|runs| model.ln_likelihoods(runs)[..runs.len()].iter().sum::<f64>())
            .sum()
    };
    in_chunks(&draws.each(), control, |draws| draws.iter().map(total).collect())
}

/// For each draw and each of `rows`, which ascend, the log density of its response given the
/// other responses and the partition of the other values.
pub fn by_row(model: &Model, draws: &Draws, rows: &[Row], control: &Control) -> Result<Vec<f64>> {
    let of_draw = |draw: &Draw| {
        let mut values = Vec::with_capacity(rows.len());
        while let (Some(&(value, _)), Ok(())) = (rows.get(values.len()), control.check()) {
            let (run, done) = (draw.holding(value), values.len());
            let (start, end) = draw.run(run);
            let inside = &rows[done..rows.partition_point(|row| row.0 < end)];
            match model.prior.noise {
                Some(_) => values.extend(given_run(model, &model.run(start, end), inside)),
                None => values
                    .extend(inside.iter().map(|&row| given_coefficients(model, draw, run, row))),
            }
            for (&row, value) in inside.iter().zip(&mut values[done..]) {
                if (row.0 == start || row.0 + 1 == end) && model.series.totals[row.0][0] == 1.0 {
                    *value = over_places(model, draw, row);
                }
            }
        }
        values
    };
    let values =
        in_chunks(&draws.each(), control, |draws| draws.iter().flat_map(of_draw).collect())?;
    control.check().map(|()| values)
}

fn given_run(model: &Model, run: &Run, rows: &[Row]) -> Vec<f64> {
    let whole = model.ln_likelihoods(&[*run])[0];
    let mut values = Vec::with_capacity(rows.len());
    for rows in rows.chunks(LANES) {
        let mut rest = [*run; LANES];
        for (rest, &(value, y)) in rest.iter_mut().zip(rows) {
            rest.sums
                .add_value::<TERMS>(model.series.x[value] - run.frame.anchor, [-1.0, -y, -y * y]);
        }
        values.extend(model.ln_likelihoods(&rest)[..rows.len()].iter().map(|rest| whole - rest));
    }
    values
}

fn given_coefficients(model: &Model, draw: &Draw, run: usize, (value, y): Row) -> f64 {
    ln_outcome(probit::predictor(model, draw, run, model.series.x[value]), y)
}

fn ln_outcome(predictor: f64, y: f64) -> f64 {
    vectorised!(|isa| normal::ln_cdf(isa.splat(predictor * (2.0 * y - 1.0))).quad()[0])
}

/// An untied row at the edge of a run could as well be in the run to its left, in the run to its
/// right, or alone.
fn over_places(model: &Model, draw: &Draw, row: Row) -> f64 {
    let (value, y) = row;
    let is_alone = draw.run(draw.holding(value)) == (value, value + 1);
    let left = value.checked_sub(1).map(|before| draw.holding(before));
    let right = (value + 1 < model.size()).then(|| draw.holding(value + 1));
    // Each place's run without the row, and with it.
    let left = left.map(|run| (run, (draw.run(run).0, value), (draw.run(run).0, value + 1)));
    let right = right.map(|run| (run, (value + 1, draw.run(run).1), (value, draw.run(run).1)));
    let opening = model.opening(draw.ends.len() - usize::from(is_alone)).ln();
    let score = |run: &Run| model.ln_likelihoods(&[*run])[0];
    // The log weight of each place before the response is seen, and its log density there.
    let mut places = Vec::new();
    for (run, without, with) in left.into_iter().chain(right) {
        let prior = joining(without.1 - without.0).ln();
        if model.prior.noise.is_none() {
            places.push((prior, given_coefficients(model, draw, run, row)));
            continue;
        }
        // The rest is summed afresh, since subtracting a gross outlier would leave no digits.
        let (whole, x) = (model.run(with.0, with.1), &model.series);
        let rest = score(&Run { sums: x.sums(without.0, without.1, whole.frame.anchor), ..whole });
        places.push((prior + rest - score(&model.run(without.0, without.1)), score(&whole) - rest));
    }
    if model.prior.noise.is_some() {
        places.push((opening, score(&model.run(value, value + 1))));
    } else {
        for (weight, mean, variance) in probit::alone(model, model.series.x[value]) {
            places.push((opening + weight.ln(), ln_outcome(mean / (1.0 + variance).sqrt(), y)));
        }
    }
    ln_sum_exp(places.iter().map(|place| place.0 + place.1))
        - ln_sum_exp(places.iter().map(|place| place.0))
}
