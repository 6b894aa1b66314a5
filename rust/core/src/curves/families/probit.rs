//! P(y = 1) = Φ(a polynomial), with normal coefficients on each run.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use crate::curves::axis::{Axis, Span, Spot};
use crate::curves::data::Data;
use crate::curves::draws::Draw;
use crate::curves::effects::{interval_of, select};
use crate::curves::regression::Regression;
use crate::curves::regression::describe::{coefficient_rows, needed_terms};
use crate::curves::regression::latent::{LatentNormal, ln_outcomes, terms_of};
use crate::curves::regression::prior::{Prior, Variance};
use crate::curves::sample::{pick, running_totals};
use crate::curves::segment::{
    Description, Inference, Latent, NewRow, Posterior, Question, Row, Segment,
};
use crate::curves::threads::in_chunks;
use crate::curves::{Polynomial, dot};
use crate::error::require;
use crate::math::lanes::{Isa, LANES};
use crate::math::normal;
use crate::math::special::{ln_sum_exp, normal_cdf, normal_quantile};
use crate::random::{Stream, stream};
use crate::{Control, Result, vectorised};

/// The number of points that stand for each normal law of a new run, in a band.
const PRIOR_POINTS: usize = 64;
/// Of the chain that samples one given run.
const BURN_IN: usize = 100;
const DESCRIBING_DRAWS: usize = 1500;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    coefficients: Prior,
}

pub struct Probit(Regression);

impl Probit {
    pub fn new(data: &Data, settings: Settings) -> Result<Self> {
        Regression::new(data, settings.coefficients, Variance::Unit, None).map(Self)
    }

    /// The linear predictor of a draw's run at `x`.
    fn predictor(&self, draw: &Draw, run: usize, x: f64) -> f64 {
        dot(&draw.coefficients[run], &self.0.frame(draw.run(run)).row(x))
    }

    fn ln_row(&self, draw: &Draw, run: usize, row: &Row) -> f64 {
        ln_outcome(self.predictor(draw, run, self.0.series.x[row.value]), row.y)
    }

    /// The weight, mean and variance of each normal law of the linear predictor in a run not yet
    /// seen. A centred prior keeps the probability `near` that of the runs beside it.
    fn unseen(&self, x: f64, near: f64, remoteness: f64) -> Vec<(f64, f64, f64)> {
        let near = normal_quantile(near.clamp(1e-12, 1.0 - 1e-12));
        let laws = self.0.unseen(x, near, remoteness).into_iter();
        laws.map(|(law, mean, variance)| {
            let spread = self.0.prior.margin.map_or(1.0, |_| (1.0 + variance).sqrt());
            (law.weight, mean * spread, variance)
        })
        .collect()
    }

    /// The probability of the event, and weighted points for the law of the linear predictor.
    fn risk(&self, axis: &Axis, draws: &[Draw], spot: &Spot) -> (f64, Vec<(f64, f64)>) {
        let (mut points, mut opening, mut runs) = (Vec::with_capacity(draws.len() + 8), 0.0, 0.0);
        for draw in draws {
            let (places, alone) = axis.places(spot, draw.ends);
            for (run, weight) in places.into_iter().filter(|place| place.1 > 0.0) {
                points.push((self.predictor(draw, run, spot.x), weight));
            }
            (opening, runs) = (opening + alone, runs + draw.ends.len() as f64);
        }
        let (joined, runs) =
            (points.iter().map(|point| point.1).sum::<f64>(), runs / draws.len() as f64);
        let count = draws.len() as f64;
        let opening = count * axis.weight_alone(spot, runs, opening / count);
        let mut events = vectorised!(|isa| weighted_cdf(isa, &points));
        if opening > 0.0 {
            let laws = self.unseen(spot.x, events / joined, axis.remoteness(spot, runs));
            for (weight, mean, variance) in laws {
                events += opening * weight * normal_cdf(mean / (1.0 + variance).sqrt());
                points.extend((0..PRIOR_POINTS).map(|i| {
                    let z = normal_quantile((i as f64 + 0.5) / PRIOR_POINTS as f64);
                    (mean + z * variance.sqrt(), opening * weight / PRIOR_POINTS as f64)
                }));
            }
        }
        ((events / (joined + opening)).clamp(0.0, 1.0), points)
    }
}

impl Segment for Probit {
    fn inference(&self) -> Inference<'_> {
        Inference::Augmented(Box::new(LatentNormal::new(&self.0, (0, self.0.series.size()))))
    }

    fn ln_likelihood(&self, draw: &Draw) -> f64 {
        draw.runs().zip(draw.coefficients).map(|(run, beta)| ln_outcomes(&self.0, run, beta)).sum()
    }

    fn left_out(&self, draw: &Draw, run: usize, rows: &[Row]) -> Vec<f64> {
        rows.iter().map(|row| self.ln_row(draw, run, row)).collect()
    }

    fn joined(&self, draw: &Draw, run: usize, _: Span, row: Row) -> (f64, f64) {
        (0.0, self.ln_row(draw, run, &row))
    }

    fn alone(&self, row: Row) -> f64 {
        let laws = self.unseen(self.0.series.x[row.value], 0.5, 0.0);
        ln_sum_exp(laws.iter().map(|(weight, mean, variance)| {
            weight.ln() + ln_outcome(mean / (1.0 + variance).sqrt(), row.y)
        }))
    }

    fn predict(
        &self,
        posterior: &Posterior,
        rows: &[NewRow],
        question: Question,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let draws = posterior.draws.each();
        require(!draws.is_empty(), "a probit predicts from its draws")?;
        let answer = |row: &NewRow| -> Vec<f64> {
            let (risk, mut points) = self.risk(posterior.axis, &draws, &row.spot);
            let quantile = |p: f64| f64::from(risk > 1.0 - p);
            let mass = |y: f64| f64::from(y == 1.0) * risk + f64::from(y == 0.0) * (1.0 - risk);
            let survival = |y: f64| if y < 0.0 { 1.0 } else { f64::from(y < 1.0) * risk };
            match question {
                Question::Bands(tails) => {
                    let total: f64 = points.iter().map(|point| point.1).sum();
                    let [lower, upper] = tails.map(|p| normal_cdf(select(&mut points, p * total)));
                    vec![risk, lower, upper, quantile(tails[0]), quantile(tails[1])]
                }
                Question::Quantiles(probabilities) => {
                    probabilities.iter().map(|&p| quantile(p)).collect()
                }
                Question::Survival(grid) => grid.iter().map(|&y| survival(y)).collect(),
                Question::Density(grid) => grid.iter().map(|&y| mass(y)).collect(),
            }
        };
        in_chunks(rows, control, |rows| rows.iter().flat_map(answer).collect())
    }

    fn describe(&self, run: Span, origin: f64, tails: [f64; 2]) -> Description {
        let mut draws = self.sample(run, DESCRIBING_DRAWS, &mut stream(0, 0));
        let terms = needed_terms(draws.iter().map(|beta| (terms_of(beta), 1.0)));
        draws.retain(|beta| terms_of(beta) == terms);
        let interval =
            |row: &Polynomial| interval_of(draws.iter().map(|beta| dot(beta, row)), tails);
        let rows = coefficient_rows(self.0.frame(run), origin);
        Description { coefficients: rows[..terms].iter().map(interval).collect(), noise: None }
    }

    fn sample(&self, run: Span, count: usize, stream: &mut Stream) -> Vec<Polynomial> {
        let (mut latent, ends) = (LatentNormal::new(&self.0, run), [(run.1 - run.0) as u32]);
        let mut draws = Vec::with_capacity(BURN_IN + count);
        for _ in 0..BURN_IN + count {
            let coefficients = &draws[draws.len().saturating_sub(1)..];
            latent.redraw(Draw { ends: &ends, coefficients }, stream);
            draws.extend(latent.coefficients(&ends, stream));
        }
        draws.split_off(BURN_IN)
    }

    fn expected(&self, run: Span, coefficients: &Polynomial, spot: &Spot) -> f64 {
        normal_cdf(dot(coefficients, &self.0.frame(run).row(spot.x)))
    }

    fn sample_alone(&self, x: f64, near: f64, remoteness: f64, stream: &mut Stream) -> f64 {
        let laws = self.unseen(x, near, remoteness);
        let (_, mean, variance) = laws[pick(&running_totals(laws.iter().map(|law| law.0)), stream)];
        normal_cdf(mean + variance.sqrt() * stream.sample::<f64, _>(StandardNormal))
    }
}

fn ln_outcome(predictor: f64, y: f64) -> f64 {
    vectorised!(|isa| normal::ln_cdf(isa.splat(predictor * (2.0 * y - 1.0))).quad()[0])
}

#[inline(always)]
fn weighted_cdf(isa: impl Isa, points: &[(f64, f64)]) -> f64 {
    let mut sum = isa.splat(0.0);
    for chunk in points.chunks(LANES) {
        let (mut values, mut weights) = ([0.0; LANES], [0.0; LANES]);
        for (lane, point) in chunk.iter().enumerate() {
            (values[lane], weights[lane]) = *point;
        }
        sum += normal::cdf(isa.load(values)) * weights;
    }
    sum.sum()
}
