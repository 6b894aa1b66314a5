//! Means, bands, quantiles, survival and densities of new responses.

use super::band::weighted_band;
use super::weigh::Workspace;
use super::{New, Predictor, Results};
use crate::Result;
use crate::response::{Predictive, Quantity};

impl<'p> Predictor<'p> {
    /// A quantity's mean and the limits of its band.
    fn with_band(
        &self,
        response: &dyn Predictive,
        work: &mut Workspace,
        quantity: Quantity,
        tail: f64,
    ) -> [f64; 3] {
        response.evaluate(&mut work.law, quantity);
        let mean = work.law.average(self.draws.each.len(), &mut work.by_draw);
        let [lower, upper] = weighted_band(&mut work.by_draw, tail);
        [mean, lower, upper]
    }

    /// For each case: the mean and its band, and then the quantiles of a new response.
    pub fn responses(&self, new: &'p New, level: f64, probabilities: &[f64]) -> Result<Results> {
        self.for_each_case(new, 3 + probabilities.len(), true, |response, work, _, out| {
            out[..3].copy_from_slice(&self.with_band(
                response,
                work,
                Quantity::Mean,
                0.5 * (1.0 - level),
            ));
            if !probabilities.is_empty() {
                response.quantiles(&mut work.law, probabilities, &mut out[3..]);
            }
        })
    }

    /// For each case: the mean, and then its value in each draw.
    pub fn means_by_draw(&self, new: &'p New) -> Result<Results> {
        let draws = self.draws.each.len();
        self.for_each_case(new, 1 + draws, true, |response, work, _, out| {
            response.evaluate(&mut work.law, Quantity::Mean);
            out[0] = work.law.average(draws, &mut work.by_draw);
            out[1..].iter_mut().zip(&work.by_draw).for_each(|(out, (value, _))| *out = *value);
        })
    }

    pub fn quantiles(&self, new: &'p New, probabilities: &[f64]) -> Result<Results> {
        self.for_each_case(new, probabilities.len(), false, |response, work, _, out| {
            response.quantiles(&mut work.law, probabilities, out);
        })
    }

    /// Each case's chance of exceeding each point of `grid`, followed by its band if there is a `level`.
    pub fn survival(&self, new: &'p New, grid: &[f64], level: Option<f64>) -> Result<Results> {
        let width = if level.is_some() { 3 } else { 1 };
        self.for_each_case(new, width * grid.len(), level.is_some(), |response, work, _, out| {
            for (&point, out) in
                grid.iter().zip(out.chunks_mut(width)).take_while(|_| self.control.check().is_ok())
            {
                let quantity = Quantity::Survival(point);
                match level {
                    Some(level) => out.copy_from_slice(&self.with_band(
                        response,
                        work,
                        quantity,
                        0.5 * (1.0 - level),
                    )),
                    None => {
                        response.evaluate(&mut work.law, quantity);
                        out[0] = work.law.average(self.draws.each.len(), &mut work.by_draw);
                    }
                }
            }
        })
    }

    /// Each case's density, or mass, at each point of `grid`.
    pub fn densities(&self, new: &'p New, grid: &[f64]) -> Result<Results> {
        self.for_each_case(new, grid.len(), false, |response, work, _, out| {
            response.densities(&mut work.law, grid, out, self.control);
        })
    }
}
