//! y ~ Poisson(exposure × rate), with a gamma rate on each run.
//!
//! Counts whose variance is `dispersion` times their mean carry that much less information, so
//! their likelihood is raised to the power 1 / `dispersion` (Wedderburn, 1974).

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use serde::Deserialize;

use crate::curves::axis::{Span, Spot};
use crate::curves::data::{Data, Totals};
use crate::curves::draws::Draw;
use crate::curves::grid::sweep_by;
use crate::curves::rates::{Gamma, Gammas};
use crate::curves::sample::running_totals;
use crate::curves::segment::{
    Collapsed, Description, Inference, Marginal, NewRow, Posterior, Question, Row, Segment, Sweep,
    ln_marginal_of,
};
use crate::curves::threads::in_chunks;
use crate::curves::{Polynomial, TERMS};
use crate::error::require;
use crate::math::lanes::Quad;
use crate::math::special::ln_gamma;
use crate::math::thinner::Thinner;
use crate::random::Stream;
use crate::{Control, Result};

/// Predictions use every run when there are no more than this many,
const MOST_RUNS: usize = 500;
/// and otherwise a systematic sample with about this many at each x, whose like laws are pooled.
const RUNS_PER_VALUE: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    shape: f64,
    rate: f64,
    dispersion: f64,
}

#[derive(Clone)]
pub struct Counts {
    prior: Gamma,
    dispersion: f64,
    ln_constant: f64,
    /// Before each cut.
    events: Arc<[f64]>,
    exposure: Arc<[f64]>,
}

impl Counts {
    pub fn new(data: &Data, Settings { shape, rate, dispersion }: Settings) -> Result<Self> {
        let is_law = shape > 0.0 && rate > 0.0 && dispersion >= 1.0;
        require(is_law, "a rate's prior must be positive, and the dispersion at least 1")?;
        require(data.totals.iter().all(|totals| totals.sum >= 0.0), "counts cannot be negative")?;
        let before = |part: fn(&Totals) -> f64| {
            running_totals(std::iter::once(0.0).chain(data.totals.iter().map(part))).into()
        };
        Ok(Self {
            prior: Gamma { shape, rate },
            dispersion,
            ln_constant: shape * rate.ln() - ln_gamma(shape),
            events: before(|totals| totals.sum),
            exposure: before(|totals| totals.exposure),
        })
    }

    /// The law of a run's rate, with some of its events and exposure left out.
    fn law_without(&self, (start, end): Span, events: f64, exposure: f64) -> Gamma {
        let events = (self.events[end] - self.events[start] - events).max(0.0);
        let exposure = (self.exposure[end] - self.exposure[start] - exposure).max(0.0);
        Gamma {
            shape: self.prior.shape + events / self.dispersion,
            rate: self.prior.rate + exposure / self.dispersion,
        }
    }

    fn law(&self, run: Span) -> Gamma {
        self.law_without(run, 0.0, 0.0)
    }

    fn ln_mass(&self, law: Gamma, row: &Row) -> f64 {
        law.of_count(row.exposure, self.dispersion).ln_mass(row.y)
    }

    /// A run not yet seen has the prior's spread, about the rate `near` it.
    fn unseen(&self, near: f64) -> Gamma {
        Gamma { shape: self.prior.shape, rate: self.prior.shape / near }
    }

    /// The law of the rate at a spot, from runs with their probabilities.
    fn rates(
        &self,
        posterior: &Posterior,
        runs: &[&(Span, f64)],
        spot: &Spot,
        pools: bool,
    ) -> Gammas {
        let weighted = |&&(run, probability): &&(Span, f64)| {
            let weight = probability * posterior.axis.weight_in(spot, run);
            (weight > 0.0).then(|| (weight, self.law(run)))
        };
        let mut laws: Vec<_> = runs.iter().filter_map(weighted).collect();
        if pools {
            laws = pooled(&laws);
        }
        let joined: f64 = laws.iter().map(|law| law.0).sum();
        let near = laws.iter().map(|(weight, law)| weight * law.mean()).sum::<f64>() / joined;
        let alone = posterior.axis.mean_weight_alone(spot, posterior.runs.overview());
        laws.extend((alone > 0.0).then(|| (alone, self.unseen(near))));
        Gammas(laws.into_iter().map(|(weight, law)| (weight / (joined + alone), law)).collect())
    }
}

/// Pools laws whose spreads are within a factor of √2 and whose means are within one such spread,
/// keeping each pool's mean and variance.
fn pooled(laws: &[(f64, Gamma)]) -> Vec<(f64, Gamma)> {
    let mut pools = BTreeMap::<(i32, i64), [f64; 4]>::new();
    for (weight, law) in laws {
        let octave = law.variance().log2().floor();
        let key = (octave as i32, (law.mean() / (0.5 * octave).exp2()) as i64);
        let [origin, total, sum, squares] = pools.entry(key).or_insert([law.mean(), 0.0, 0.0, 0.0]);
        let offset = law.mean() - *origin;
        (*total, *sum) = (*total + weight, *sum + weight * offset);
        *squares += weight * (offset * offset + law.variance());
    }
    let law = |[origin, total, sum, squares]: [f64; 4]| {
        (total, Gamma::with_moments(origin + sum / total, squares / total - (sum / total).powi(2)))
    };
    pools.into_values().map(law).collect()
}

fn draw_rate(law: Gamma, stream: &mut Stream) -> f64 {
    rand_distr::Gamma::new(law.shape, law.rate.recip()).map_or(law.mean(), |law| stream.sample(law))
}

/// The factor ∏ exposureʸ / y! is the same for every partition, and is left out.
impl Marginal for Counts {
    fn ln_marginals(&self, runs: &[Span]) -> Quad {
        std::array::from_fn(|lane| runs.get(lane).map_or(0.0, |&run| self.ln_marginal(run)))
    }

    fn ln_marginal(&self, run: Span) -> f64 {
        let Gamma { shape, rate } = self.law(run);
        self.ln_constant + ln_gamma(shape) - shape * rate.ln()
    }
}

impl Collapsed for Counts {
    fn over(&self, _: &[usize]) -> Arc<dyn Sweep> {
        Arc::new(self.clone())
    }
}

impl Sweep for Counts {
    fn sweep(&self, cuts: &[usize], spans: &[Span]) -> Vec<Vec<f64>> {
        sweep_by(cuts, spans, |run| self.ln_marginal(run))
    }
}

impl Segment for Counts {
    fn inference(&self) -> Inference<'_> {
        Inference::Collapsed(self)
    }

    fn ln_likelihood(&self, draw: &Draw) -> f64 {
        ln_marginal_of(self, draw)
    }

    fn left_out(&self, draw: &Draw, run: usize, rows: &[Row]) -> Vec<f64> {
        let rest = |row: &Row| self.law_without(draw.run(run), row.y, row.exposure);
        rows.iter().map(|row| self.ln_mass(rest(row), row)).collect()
    }

    fn joined(&self, _: &Draw, _: usize, without: Span, row: Row) -> (f64, f64) {
        (0.0, self.ln_mass(self.law(without), &row))
    }

    fn alone(&self, row: Row) -> f64 {
        self.ln_mass(self.prior, &row)
    }

    fn predict(
        &self,
        posterior: &Posterior,
        rows: &[NewRow],
        question: Question,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let listed = &posterior.runs.overview().runs;
        let pools = listed.iter().count() > MOST_RUNS;
        let mut thinner = Thinner::new(if pools { RUNS_PER_VALUE.recip() } else { 0.0 });
        let runs: Vec<_> = listed
            .iter()
            .filter_map(|(start, end, p)| Some(((start, end), thinner.keep(p)?)))
            .collect();
        in_chunks(rows, control, |rows| {
            let (low, high) = (rows[0].spot.index, rows[rows.len() - 1].spot.index);
            let near: Vec<_> =
                runs.iter().filter(|(run, _)| run.0 <= high && run.1 >= low).collect();
            let (mut answers, mut latest) = (Vec::new(), (Gammas::default(), 0.0, Vec::new()));
            for row in rows.iter().take_while(|_| control.check().is_ok()) {
                let rates = self.rates(posterior, &near, &row.spot, pools);
                // Neighbours with no likely boundary between them have one law.
                if (&rates, row.scale) != (&latest.0, latest.1) {
                    let answer = answer(&rates, row.scale, self.dispersion, question);
                    latest = (rates, row.scale, answer);
                }
                answers.extend(&latest.2);
            }
            answers
        })
    }

    fn describe(&self, run: Span, _: f64, tails: [f64; 2]) -> Description {
        let law = Gammas(vec![(1.0, self.law(run))]);
        let [lower, upper] = tails.map(|p| law.quantile(p));
        Description { coefficients: vec![[self.law(run).mean(), lower, upper]], noise: None }
    }

    fn sample(&self, run: Span, count: usize, stream: &mut Stream) -> Vec<Polynomial> {
        let mut draws = vec![[0.0; TERMS]; count];
        draws.iter_mut().for_each(|draw| draw[0] = draw_rate(self.law(run), stream));
        draws
    }

    fn expected(&self, _: Span, coefficients: &Polynomial, _: &Spot) -> f64 {
        coefficients[0]
    }

    fn sample_alone(&self, _: f64, near: f64, _: f64, stream: &mut Stream) -> f64 {
        draw_rate(self.unseen(near), stream)
    }
}

fn answer(rates: &Gammas, exposure: f64, dispersion: f64, question: Question) -> Vec<f64> {
    let of_count = |&(weight, law): &(f64, Gamma)| (weight, law.of_count(exposure, dispersion));
    let counts = Gammas(rates.0.iter().map(of_count).collect());
    match question {
        Question::Bands(tails) => {
            let [low, high] = tails.map(|p| exposure * rates.quantile(p));
            let [lower, upper] = tails.map(|p| counts.count_quantile(p));
            vec![exposure * rates.average(Gamma::mean), low, high, lower, upper]
        }
        Question::Quantiles(levels) => levels.iter().map(|&p| counts.count_quantile(p)).collect(),
        Question::Survival(grid) => grid.iter().map(|&y| counts.survival(y)).collect(),
        Question::Density(grid) => grid.iter().map(|&y| counts.mass(y)).collect(),
    }
}
