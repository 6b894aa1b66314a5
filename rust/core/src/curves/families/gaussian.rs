//! y = a polynomial + noise, with normal coefficients and an inverse gamma variance on each run.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use crate::curves::axis::{Span, Spot};
use crate::curves::data::Data;
use crate::curves::draws::Draw;
use crate::curves::regression::Regression;
use crate::curves::regression::allowance::Allowance;
use crate::curves::regression::prior::{Noise, Prior, Variance};
use crate::curves::regression::series::Correlation;
use crate::curves::regression::sweep::Cells;
use crate::curves::sample::{pick, running_totals};
use crate::curves::segment::{
    Collapsed, Description, Inference, Marginal, NewRow, Posterior, Question, Row, Segment, Sweep,
    ln_marginal_of,
};
use crate::curves::{Polynomial, dot};
use crate::error::require;
use crate::math::lanes::Quad;
use crate::random::Stream;
use crate::{Control, Result};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    coefficients: Prior,
    noise: Noise,
    correlation: Option<Correlation>,
    #[serde(default)]
    allowance: Allowance,
}

pub struct Gaussian {
    model: Arc<Regression>,
    allowance: Allowance,
}

impl Gaussian {
    pub fn new(data: &Data, settings: Settings) -> Result<Self> {
        let Settings { coefficients, noise, correlation, allowance } = settings;
        require(
            allowance.is_valid(),
            "the allowances for the season or the noise are out of range",
        )?;
        let model =
            Regression::new(data, coefficients, Variance::InverseGamma(noise), correlation)?;
        Ok(Self { model: Arc::new(model), allowance })
    }
}

impl Marginal for Gaussian {
    fn ln_marginals(&self, runs: &[Span]) -> Quad {
        self.model.ln_marginals(&self.model.series, runs)
    }
}

impl Collapsed for Gaussian {
    fn over(&self, cuts: &[usize]) -> Arc<dyn Sweep> {
        Arc::new(Cells::new(self.model.clone(), cuts))
    }
}

impl Segment for Gaussian {
    fn inference(&self) -> Inference<'_> {
        Inference::Collapsed(self)
    }

    fn ln_likelihood(&self, draw: &Draw) -> f64 {
        ln_marginal_of(self, draw)
    }

    fn left_out(&self, draw: &Draw, run: usize, rows: &[Row]) -> Vec<f64> {
        let rows: Vec<_> = rows.iter().map(|row| (row.value, row.y)).collect();
        self.model.left_out(draw.run(run), &rows)
    }

    /// The row's x stretches the span that the run's prior is centred on.
    fn joined(&self, _: &Draw, _: usize, without: Span, row: Row) -> (f64, f64) {
        let with = (without.0.min(row.value), without.1.max(row.value + 1));
        // The rest is summed afresh, since subtracting a gross outlier would leave no digits.
        let rest = self.model.ln_marginal_within(without, with);
        (rest - self.ln_marginal(without), self.ln_marginal(with) - rest)
    }

    fn alone(&self, row: Row) -> f64 {
        self.ln_marginal((row.value, row.value + 1))
    }

    fn predict(
        &self,
        posterior: &Posterior,
        rows: &[NewRow],
        question: Question,
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.model.predict(self.allowance, posterior, rows, question, control)
    }

    fn describe(&self, run: Span, origin: f64, tails: [f64; 2]) -> Description {
        self.model.describe(run, origin, tails)
    }

    fn sample(&self, run: Span, count: usize, stream: &mut Stream) -> Vec<Polynomial> {
        self.model.sample(&self.model.run(run), count, stream)
    }

    fn expected(&self, run: Span, coefficients: &Polynomial, spot: &Spot) -> f64 {
        let design = self.model.design(run, &self.model.frame(run), spot);
        design.offset + dot(coefficients, &design.row)
    }

    fn sample_alone(&self, x: f64, near: f64, remoteness: f64, stream: &mut Stream) -> f64 {
        let laws = self.model.unseen(x, near, remoteness);
        let (law, location, leverage) =
            &laws[pick(&running_totals(laws.iter().map(|law| law.0.weight)), stream)];
        let normal: f64 = stream.sample(StandardNormal);
        location + normal * leverage.sqrt() * law.draw_deviation(stream)
    }
}
