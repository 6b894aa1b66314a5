//! A binary response through its latent normal (Albert and Chib, 1993).

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;
use rand_distr::Exp1;

use super::series::Series;
use super::{Regression, Run};
use crate::curves::axis::Span;
use crate::curves::draws::Draw;
use crate::curves::segment::{Latent, Marginal};
use crate::curves::{Polynomial, TERMS, evaluate};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::{normal, truncated};
use crate::random::Stream;
use crate::vectorised;

/// Some values with the latent response in place of the observed one. Runs count from the first.
pub(in crate::curves) struct LatentNormal<'a> {
    model: &'a Regression,
    first: usize,
    series: Series,
}

impl<'a> LatentNormal<'a> {
    pub fn new(model: &'a Regression, span: Span) -> Self {
        Self { model, first: span.0, series: model.series.changeable(span) }
    }
}

impl Marginal for LatentNormal<'_> {
    fn ln_marginals(&self, runs: &[Span]) -> Quad {
        self.model.ln_marginals(&self.series, runs)
    }
}

impl Latent for LatentNormal<'_> {
    /// Σ z² is the same for every partition, so it is left at 0.
    fn redraw(&mut self, draw: Draw, stream: &mut Stream) {
        for (index, (start, end)) in draw.runs().enumerate() {
            let beta = draw.coefficients.get(index).unwrap_or(&[0.0; TERMS]);
            let frame = self.model.frame((self.first + start, self.first + end));
            for value in start..end {
                let mean = evaluate(beta, frame.variable(self.series.x[value]));
                let seen = self.model.series.totals[self.first + value];
                let mut sum = seen.count * mean;
                for row in 0..seen.count as u64 {
                    let side = if (row as f64) < seen.sum { 1.0 } else { -1.0 };
                    sum += side * truncated::above(-side * mean, stream);
                }
                let latent = &mut self.series.totals[value];
                (latent.sum, latent.squares) = (sum, 0.0);
            }
        }
        self.series.tabulate();
    }

    fn coefficients(&self, ends: &[u32], stream: &mut Stream) -> Vec<Polynomial> {
        let (model, runs) = (self.model, Draw { ends, coefficients: &[] });
        let draw = |run| model.sample(&model.run_of(&self.series, run), 1, stream);
        let mut coefficients: Vec<_> = runs.runs().flat_map(draw).collect();
        let index = stream.random_range(0..ends.len());
        let (start, end) = runs.run(index);
        crank_nicolson(
            model,
            (self.first + start, self.first + end),
            &mut coefficients[index],
            stream,
        );
        coefficients
    }
}

/// A move (Cotter et al., 2013) of one run's coefficients, with the latent response integrated
/// out. Given that response they hardly move where one outcome is rare or absent.
fn crank_nicolson(model: &Regression, run: Span, beta: &mut Polynomial, stream: &mut Stream) {
    let priors = model.laws(&Run { frame: model.frame(run), ..Run::default() });
    let Some(prior) = priors.iter().find(|law| law.terms == terms_of(beta)) else { return };
    let (sine, cosine) = (FRAC_PI_2 * 0.05_f64.powf(stream.random())).sin_cos();
    let (fresh, mean) = (prior.draw(1.0, stream), prior.mean);
    let proposed = std::array::from_fn(|j| {
        mean[j] + cosine * (beta[j] - mean[j]) + sine * (fresh[j] - mean[j])
    });
    let gain = ln_outcomes(model, run, &proposed) - ln_outcomes(model, run, beta);
    if gain + stream.sample::<f64, _>(Exp1) > 0.0 {
        *beta = proposed;
    }
}

/// The number of terms of the law that these coefficients were drawn from.
pub(in crate::curves) fn terms_of(beta: &Polynomial) -> usize {
    beta.iter().rposition(|&coefficient| coefficient != 0.0).map_or(0, |last| last + 1)
}

/// The log probability of a run's responses, whose Σ y counts the events at each value.
pub(in crate::curves) fn ln_outcomes(model: &Regression, run: Span, beta: &Polynomial) -> f64 {
    let (series, frame, (start, end)) = (&model.series, model.frame(run), run);
    let chunks = series.x[start..end].chunks(LANES).zip(series.totals[start..end].chunks(LANES));
    vectorised!(|isa| {
        let mut sum = isa.splat(0.0);
        for (x, totals) in chunks {
            // The rows of the commoner outcome, then any others.
            let [mut variable, mut side, mut most, mut rest] = [[0.0; LANES]; 4];
            for (lane, (&x, totals)) in x.iter().zip(totals).enumerate() {
                let (count, events) = (totals.count, totals.sum);
                variable[lane] = frame.variable(x);
                (side[lane], most[lane]) =
                    (1f64.copysign(events - 0.5 * count), events.max(count - events));
                rest[lane] = count - most[lane];
            }
            let mut mean = isa.splat(0.0);
            for &coefficient in beta[..series.terms].iter().rev() {
                mean = mean.mul_add(variable, coefficient);
            }
            sum += normal::ln_cdf(mean * side) * most;
            if isa.load(rest).above(0.0).any() {
                sum += normal::ln_cdf(-mean * side) * rest;
            }
        }
        sum.sum()
    })
}
