//! The coefficients and noise of each run of a given partition.

use rayon::prelude::*;
use statrs::function::gamma::gamma_ur;

use super::draws::{Draw, is_partition};
use super::jump::{Chain, Plan};
use super::law::Law;
use super::model::{Frame, Model};
use super::probit::select;
use super::sums::shift;
use super::{Polynomial, TERMS, dot};
use crate::error::require;
use crate::math::mixture::{Kernel, Mixture};
use crate::math::special::ln_gamma_half_step;
use crate::random::stream;
use crate::{Control, Result};

const PROBIT_BURN_IN: u64 = 200;
const PROBIT_DRAWS: u64 = 2000;

/// A posterior mean and the limits of its interval.
pub type Interval = [f64; 3];

/// For each run, the coefficients of the powers of (x − its origin), then any noise's deviation.
pub fn describe(
    model: &Model,
    ends: &[u32],
    origins: &[f64],
    level: f64,
    control: &Control,
) -> Result<Vec<Vec<Interval>>> {
    require(is_partition(ends, model.size()) && ends.len() == origins.len(), "these are not runs")?;
    let tails = [0.5 * (1.0 - level), 0.5 * (1.0 + level)];
    let (partition, mut sampled) = (Draw { ends, coefficients: &[] }, Vec::new());
    if model.prior.noise.is_none() {
        let plan = Plan { moves: Vec::new(), proposals: 0, burn_in: PROBIT_BURN_IN, thin: 1 };
        let mut chain = Chain::new(ends.to_vec(), stream(0, 0));
        sampled = chain.advance(model, &plan, PROBIT_BURN_IN + PROBIT_DRAWS, control)?.coefficients;
    }
    let of_run = |(index, &origin): (usize, &f64)| {
        control.check()?;
        let (start, end) = partition.run(index);
        let rows = coefficient_rows(model.frame(start, end), origin);
        let rows = rows[..model.prior.terms()].iter();
        if model.prior.noise.is_none() {
            let draws = sampled[index..].iter().step_by(ends.len());
            return Ok(rows
                .map(|row| of_draws(draws.clone().map(|beta| dot(beta, row)), tails))
                .collect());
        }
        let laws = model.laws(&model.run(start, end));
        Ok(rows.map(|row| coefficient(&laws, row, tails)).chain([noise(&laws, tails)]).collect())
    };
    origins.par_iter().enumerate().map(of_run).collect()
}

/// Row j takes coefficients in the run's variable to that of (x − origin)ʲ.
fn coefficient_rows(frame: Frame, origin: f64) -> [Polynomial; TERMS] {
    std::array::from_fn(|power| {
        let mut row = [0.0; TERMS];
        row[power] = frame.unit.powi(power as i32);
        shift(&mut row, TERMS, frame.variable(origin));
        row
    })
}

fn of_draws(values: impl Iterator<Item = f64>, tails: [f64; 2]) -> Interval {
    let mut points: Vec<_> = values.map(|value| (value, 1.0)).collect();
    let count = points.len() as f64;
    let [lower, upper] = tails.map(|p| select(&mut points, p * count));
    [points.iter().map(|point| point.0).sum::<f64>() / count, lower, upper]
}

/// Degrees that lack the coefficient put an atom at 0.
fn coefficient(laws: &[Law], row: &Polynomial, tails: [f64; 2]) -> Interval {
    let (mut mixture, mut mean, mut present) = (Mixture::new(Kernel::Student), 0.0, 0.0);
    for law in laws {
        let (location, leverage) = law.project(row);
        if leverage > 0.0 {
            mixture.push(law.student(law.weight, location, leverage));
            (mean, present) = (mean + law.weight * location, present + law.weight);
        }
    }
    if present == 0.0 {
        return [0.0; 3];
    }
    let (negative, absent) = (present * (1.0 - mixture.survival(0.0)), (1.0 - present).max(0.0));
    let [lower, upper] = tails.map(|p| match p {
        p if p < negative => mixture.quantile(p / present),
        p if p > negative + absent => mixture.quantile((p - absent) / present),
        _ => 0.0,
    });
    [mean, lower, upper]
}

fn noise(laws: &[Law], tails: [f64; 2]) -> Interval {
    let mean = |law: &Law| law.weight * law.rate.sqrt() / ln_gamma_half_step(law.shape - 0.5).exp();
    let mean: f64 = laws.iter().map(mean).sum();
    let below = |deviation: f64| -> f64 {
        laws.iter().map(|law| law.weight * gamma_ur(law.shape, law.rate / deviation.powi(2))).sum()
    };
    let [lower, upper] = tails.map(|p| {
        let (mut low, mut high) = (mean * 1e-12, mean * 1e12);
        for _ in 0..36 {
            let middle = (low * high).sqrt();
            *if below(middle) < p { &mut low } else { &mut high } = middle;
        }
        high
    });
    [mean, lower, upper]
}
