//! A binary response through its latent normal (Albert and Chib, 1993).

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;
use rand_distr::Exp1;

use super::draws::Draw;
use super::model::{Model, Run};
use super::probit::ln_likelihood;
use super::sample::{pick, running_totals};
use super::series::Series;
use super::{Polynomial, TERMS, evaluate};
use crate::math::truncated;
use crate::random::Stream;

/// The series with the latent response in place of the observed one.
pub(super) struct Latent {
    pub series: Series,
}

impl Latent {
    pub fn new(model: &Model) -> Self {
        Self { series: model.series.changeable() }
    }

    /// Σ z² is the same for every partition, so it is left at 0.
    pub fn redraw(&mut self, model: &Model, draw: Draw, stream: &mut Stream) {
        for (index, (start, end)) in draw.runs().enumerate() {
            let beta = draw.coefficients.get(index).unwrap_or(&[0.0; TERMS]);
            let frame = model.frame(start, end);
            for value in start..end {
                let mean = evaluate(beta, frame.variable(model.series.x[value]));
                let [count, events, _] = model.series.totals[value];
                let mut sum = count * mean;
                for row in 0..count as u64 {
                    let side = if (row as f64) < events { 1.0 } else { -1.0 };
                    sum += side * truncated::above(-side * mean, stream);
                }
                self.series.totals[value] = [count, sum, 0.0];
            }
        }
        self.series.tabulate();
    }

    pub fn coefficients(
        &self,
        model: &Model,
        ends: &[u32],
        stream: &mut Stream,
    ) -> Vec<Polynomial> {
        let draw = |(start, end)| {
            let laws = model.laws(&model.run_of(&self.series, start, end));
            laws[pick(&running_totals(laws.iter().map(|law| law.weight)), stream)].draw(stream)
        };
        Draw { ends, coefficients: &[] }.runs().map(draw).collect()
    }
}

/// A Crank–Nicolson move (Cotter et al., 2013) of one run's coefficients, with the latent response
/// integrated out. Given that response they hardly move where one outcome is rare or absent.
pub(super) fn stir(model: &Model, run: (usize, usize), beta: &mut Polynomial, stream: &mut Stream) {
    let terms = beta.iter().rposition(|&coefficient| coefficient != 0.0).map_or(0, |last| last + 1);
    let priors = model.laws(&Run { frame: model.frame(run.0, run.1), ..Run::default() });
    let Some(prior) = priors.iter().find(|law| law.terms == terms) else { return };
    let (sine, cosine) = (FRAC_PI_2 * 0.05_f64.powf(stream.random())).sin_cos();
    let (fresh, mean) = (prior.draw(stream), prior.mean);
    let proposed = std::array::from_fn(|j| {
        mean[j] + cosine * (beta[j] - mean[j]) + sine * (fresh[j] - mean[j])
    });
    let gain = ln_likelihood(model, run, &proposed) - ln_likelihood(model, run, beta);
    if gain + stream.sample::<f64, _>(Exp1) > 0.0 {
        *beta = proposed;
    }
}
