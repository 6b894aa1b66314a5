//! The law of a time, given that it exceeds the time already waited. −∞ stands for no wait.

use super::band::weighted_band;
use super::weigh::Workspace;
use super::{New, Predictor, Results};
use crate::error::require;
use crate::math::mixture::Mixture;
use crate::response::{Law, Predictive, Quantity};
use crate::{Error, Result};

/// A wait less likely than this is beyond the digits of the survival function, and gives NaN.
const LEAST_SURVIVAL: f64 = 1e-9;

/// Each draw's median takes a search of its own, so its band uses about this many draws.
const MEDIAN_DRAWS: usize = 400;

/// For each case: its wait, and the part of that which the draws have taken in already.
type Waits<'w> = &'w [[f64; 2]];

fn survival(mixture: &Mixture, y: f64) -> f64 {
    if y == f64::NEG_INFINITY { 1.0 } else { mixture.survival(y) }
}

/// The chance of the wait so far, or NaN if it is too small to divide by.
fn chance_of(mixture: &Mixture, waited: f64) -> f64 {
    Some(survival(mixture, waited)).filter(|&chance| chance >= LEAST_SURVIVAL).unwrap_or(f64::NAN)
}

/// The draws are weighted by the chance of the wait that they have seen, which the condition replaces.
fn forget_wait(response: &dyn Predictive, law: &mut Law, seen: f64) {
    if seen == f64::NEG_INFINITY {
        return;
    }
    response.evaluate(law, Quantity::Survival(seen));
    for places in &mut law.places {
        places.weight = std::array::from_fn(|lane| {
            places.weight[lane] / places.value[lane].max(LEAST_SURVIVAL)
        });
    }
    let total: f64 = law.places.iter().flat_map(|places| places.weight).sum();
    for places in &mut law.places {
        places.weight = places.weight.map(|weight| weight / total);
        // Only a known subject has been seen to wait, and its weights are not sampled.
        places.sampled_weight = places.weight;
    }
    for share in &mut law.shares {
        share.weight =
            law.places[share.places.clone()].iter().flat_map(|places| places.weight).sum();
    }
}

/// The mean time given the wait, and the limits of its band.
fn mean_after(
    response: &dyn Predictive,
    law: &mut Law,
    waited: f64,
    draws: usize,
    tail: f64,
) -> [f64; 3] {
    let (mut chances, mut means) = (vec![(1.0, 0.0); draws], Vec::new());
    let mut chance = 1.0;
    if waited > f64::NEG_INFINITY {
        response.evaluate(law, Quantity::Survival(waited));
        law.places.iter_mut().for_each(|places| places.value = places.sampled_value);
        chance = law.average(draws, &mut chances);
    }
    response.evaluate(law, Quantity::MeanBeyond(waited));
    let mean = law.average(draws, &mut means) / chance;
    for ((mean, weight), (chance, _)) in means.iter_mut().zip(chances) {
        (*mean, *weight) = (*mean / chance.max(1e-300), *weight * chance);
    }
    let [lower, upper] = weighted_band(&mut means, tail);
    [mean, lower, upper]
}

impl<'p> Predictor<'p> {
    /// For each case: the median, its band, that of the time itself, and the mean with its band.
    pub fn waiting_quantiles(&self, new: &'p New, waits: Waits, level: f64) -> Result<Results> {
        require(waits.len() == new.cases, "the waits do not match their rows")?;
        let tail = 0.5 * (1.0 - level);
        self.for_each_case(
            new,
            8,
            true,
            |response, Workspace { law, by_draw: medians, .. }, case, out| {
                let [waited, seen] = waits[case];
                forget_wait(response, law, seen);
                let mixture =
                    if waited == f64::NEG_INFINITY { law.mix_for(tail) } else { law.mix_all() };
                let chance = chance_of(mixture, waited);
                if chance.is_nan() {
                    return out.fill(f64::NAN);
                }
                [out[0], out[3], out[4]] =
                    mixture.quantiles([0.5, 1.0 - tail, tail].map(|beyond| 1.0 - beyond * chance));
                out[5..].copy_from_slice(&mean_after(
                    response,
                    law,
                    waited,
                    self.draws.each.len(),
                    tail,
                ));
                medians.clear();
                if new.subject(case).is_none() {
                    law.places.iter_mut().for_each(|places| places.weight = places.sampled_weight);
                }
                for at in (0..law.shares.len()).step_by(law.shares.len().div_ceil(MEDIAN_DRAWS)) {
                    let share = law.shares[at].clone();
                    let mixture = law.mix(share.places, 1e-6 * share.weight * chance);
                    let chance = chance_of(mixture, waited);
                    if !chance.is_nan() {
                        medians.push((mixture.quantile(1.0 - 0.5 * chance), share.weight * chance));
                    }
                }
                [out[1], out[2]] =
                    if medians.is_empty() { [f64::NAN; 2] } else { weighted_band(medians, tail) };
            },
        )
    }

    /// For each case, the density or else the survival function at each point of `grid`.
    pub fn waiting_curves(
        &self,
        new: &'p New,
        waits: Waits,
        grid: &[f64],
        is_density: bool,
    ) -> Result<Results> {
        require(waits.len() == new.cases, "the waits do not match their rows")?;
        self.for_each_case(new, grid.len(), false, |response, Workspace { law, .. }, case, out| {
            let [waited, seen] = waits[case];
            forget_wait(response, law, seen);
            let mixture = law.mix_all();
            let chance = chance_of(mixture, waited);
            if is_density {
                _ = mixture.densities(grid, out, self.control);
            }
            for (value, &y) in out.iter_mut().zip(grid).take_while(|_| self.control.check().is_ok())
            {
                *value = match (is_density, y > waited) {
                    (true, true) => *value,
                    (true, false) => 0.0,
                    (false, true) => mixture.survival(y).min(chance),
                    (false, false) => chance,
                } / chance;
            }
        })
    }

    /// For each case, and each point of `grid` in turn, each draw's chance of exceeding that point.
    pub fn survival_by_draw(&self, new: &'p New, grid: &[f64]) -> Result<Results> {
        let draws = self.draws.each.len();
        self.for_each_case(new, grid.len() * draws, true, |response, work, _, out| {
            for (&point, out) in grid.iter().zip(out.chunks_mut(draws)) {
                response.evaluate(&mut work.law, Quantity::Survival(point));
                work.law.average(draws, &mut work.by_draw);
                out.iter_mut().zip(&work.by_draw).for_each(|(out, (value, _))| *out = *value);
            }
        })
    }

    /// For each draw, each known subject's events within `window` of the end of its wait, each
    /// followed by its chance of having any more at all.
    pub fn events(&self, new: &'p New, waits: Waits, window: f64) -> Result<Results> {
        require(
            waits.len() == new.cases && new.completions == 1,
            "the waits do not match their rows",
        )?;
        let response = &*self.response(new)?;
        let ids: Option<Vec<usize>> = (0..new.cases).map(|case| new.subject(case)).collect();
        let ids = ids.ok_or_else(|| Error::Invalid("events need known subjects".into()))?;
        let waited: Vec<f64> = waits.iter().map(|[waited, _]| *waited).collect();
        self.for_each(
            self.draws.each.len(),
            2 * new.cases,
            || (),
            |(), draw, out| {
                let subjects: Vec<_> =
                    ids.iter().map(|&id| (id, self.cluster_of(draw, id))).collect();
                response.events(draw, &subjects, &waited, window, self.control, out);
            },
        )
    }
}
