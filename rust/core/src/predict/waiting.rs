//! The law of a gap's logarithm, given that it exceeds the time already waited.

use super::Predictor;
use super::law::{Law, Places, weighted_band};
use crate::error::require;
use crate::math::lanes::Isa;
use crate::math::mixture::Mixture;
use crate::math::skew_normal;
use crate::model::Subjects;
use crate::{Result, vectorised};

/// A wait less likely than this is beyond the digits of the survival function, and gives NaN.
const LEAST_SURVIVAL: f64 = 1e-9;

/// Each draw's median takes a search of its own, so its band uses about this many draws.
const MEDIAN_DRAWS: usize = 400;

/// One gap in progress for each row. A time is a logarithm, and −∞ stands for none.
pub struct Waiting<'w> {
    pub rows: &'w Subjects<'w>,
    pub waited: &'w [f64],
    /// For training subjects: who they are, and the wait that the draws have taken in already.
    pub known: Option<(&'w [u32], &'w [f64])>,
}

impl Waiting<'_> {
    pub(super) fn check(&self, predictor: &Predictor) -> Result<usize> {
        predictor.model.check(self.rows)?;
        let count = self.rows.observations.rows.rows();
        let is_known = |(ids, seen): (&[u32], &[f64])| {
            ids.len() == count
                && seen.len() == count
                && ids.iter().all(|&id| (id as usize) < predictor.model.subjects())
        };
        let is_matched = self.waited.len() == count && self.known.is_none_or(is_known);
        require(
            is_matched && predictor.model.likelihood.has_latent_values(),
            "the waiting times do not match their rows",
        )?;
        Ok(count)
    }
}

fn survival(mixture: &Mixture, y: f64) -> f64 {
    if y == f64::NEG_INFINITY { 1.0 } else { mixture.survival(y) }
}

/// The chance of the wait so far, or NaN if it is too small to divide by.
fn chance_of(mixture: &Mixture, waited: f64) -> f64 {
    Some(survival(mixture, waited)).filter(|&chance| chance >= LEAST_SURVIVAL).unwrap_or(f64::NAN)
}

impl Predictor<'_> {
    fn of_gap(&self, law: &mut Law, waiting: &Waiting, row: usize) {
        let Some((ids, seen)) = waiting.known else {
            return self.of_new_subject(law, waiting.rows, row);
        };
        // The draws are weighted by the censored gap's survival, which the condition must replace.
        let ln_weight = |places: &Places, lane: usize| {
            if seen[row] == f64::NEG_INFINITY {
                return 0.0;
            }
            let z = (seen[row] - places.location[lane]) / places.scale[lane];
            -vectorised!(|isa| skew_normal::ln_survival(
                isa.splat(z),
                isa.splat(places.shape[lane])
            )
            .quad()[0])
        };
        self.of_known_subject(law, waiting.rows, row, ids[row] as usize, ln_weight);
    }

    /// For each row: the median, the band of the median, and that of the gap itself.
    pub fn gap_quantiles(&self, waiting: &Waiting, level: f64) -> Result<Vec<f64>> {
        let tail = 0.5 * (1.0 - level);
        self.for_each(
            waiting.check(self)?,
            5,
            || (self.law(), Vec::new()),
            |(law, medians), row, out| {
                self.of_gap(law, waiting, row);
                let waited = waiting.waited[row];
                let mixture =
                    if waited == f64::NEG_INFINITY { law.mix_for(tail) } else { law.mix_all() };
                let chance = chance_of(mixture, waited);
                if chance.is_nan() {
                    return out.fill(f64::NAN);
                }
                [out[0], out[3], out[4]] =
                    mixture.quantiles([0.5, 1.0 - tail, tail].map(|beyond| 1.0 - beyond * chance));
                medians.clear();
                for draw in (0..law.draws.len()).step_by(law.draws.len().div_ceil(MEDIAN_DRAWS)) {
                    let (places, weight) = law.draws[draw].clone();
                    let mixture = law.mix(places, 1e-6 * weight * chance);
                    let chance = chance_of(mixture, waited);
                    if !chance.is_nan() {
                        medians.push((mixture.quantile(1.0 - 0.5 * chance), weight * chance));
                    }
                }
                [out[1], out[2]] =
                    if medians.is_empty() { [f64::NAN; 2] } else { weighted_band(medians, tail) };
            },
        )
    }

    /// For each row, the density or else the survival function at each point of `grid`.
    pub fn gap_curves(
        &self,
        waiting: &Waiting,
        grid: &[f64],
        is_density: bool,
    ) -> Result<Vec<f64>> {
        self.for_each(
            waiting.check(self)?,
            grid.len(),
            || self.law(),
            |law, row, out| {
                self.of_gap(law, waiting, row);
                let (mixture, waited) = (law.mix_all(), waiting.waited[row]);
                let chance = chance_of(mixture, waited);
                if is_density {
                    _ = mixture.densities(grid, out, self.control);
                }
                for (value, &y) in
                    out.iter_mut().zip(grid).take_while(|_| self.control.check().is_ok())
                {
                    *value = match (is_density, y > waited) {
                        (true, true) => *value,
                        (true, false) => 0.0,
                        (false, true) => mixture.survival(y).min(chance),
                        (false, false) => chance,
                    } / chance;
                }
            },
        )
    }
}
