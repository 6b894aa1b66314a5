//! The predictive law of a new row with a Gaussian response: a mixture of Student laws.

use rayon::prelude::*;

use super::Regression;
use super::allowance::{Allowance, Drift, Outliers};
use super::law::Law;
use super::mean::means;
use super::stretches::Stretches;
use crate::curves::axis::{Axis, Span, Spot};
use crate::curves::segment::{NewRow, Posterior, Question};
use crate::curves::threads::in_chunks;
use crate::math::mixture::{Component, Kernel, Mixture};
use crate::math::thinner::Thinner;
use crate::{Control, Result};

/// Bands use every law of every run when their number times that of the values is within this,
const MOST_BAND_WORK: usize = 128_000;
/// and otherwise a systematic sample with about this many at each x.
const BAND_LAWS_PER_VALUE: f64 = 256.0;
/// The same for densities, by the number of laws alone.
const MOST_DENSITY_LAWS: usize = 200_000;
const DENSITY_LAWS_PER_VALUE: f64 = 2000.0;
/// A sample is made coarser if it would hold more laws than this in all.
const MOST_SAMPLED_LAWS: f64 = 400_000.0;

struct Predictor<'a> {
    model: &'a Regression,
    allowance: Allowance,
    posterior: &'a Posterior<'a>,
    /// A run with one of its laws, weighted by the probability of both.
    pieces: Vec<(Span, Law)>,
    is_whole: bool,
}

impl Regression {
    pub fn predict(
        &self,
        allowance: Allowance,
        posterior: &Posterior,
        rows: &[NewRow],
        question: Question,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (most, per_value) = match question {
            Question::Bands(_) | Question::Quantiles(_) => {
                (MOST_BAND_WORK / self.series.size().max(32), BAND_LAWS_PER_VALUE)
            }
            _ => (MOST_DENSITY_LAWS, DENSITY_LAWS_PER_VALUE),
        };
        let predictor = Predictor::new(self, allowance, posterior, most, per_value);
        if let Question::Bands(tails) = question {
            return Ok(predictor.bands(rows, tails, control)?.into_flattened());
        }
        let answer = |row: &NewRow, _: &Mixture, law: &Mixture| -> Result<Vec<f64>> {
            let standard = |y: &f64| ((y - row.shift) / row.scale).clamp(-1e100, 1e100);
            match question {
                Question::Density(grid) => {
                    let mut out = vec![0.0; grid.len()];
                    law.densities(
                        &grid.iter().map(standard).collect::<Vec<_>>(),
                        &mut out,
                        control,
                    )?;
                    Ok(out.iter().map(|density| density / row.scale).collect())
                }
                Question::Survival(grid) => grid
                    .iter()
                    .map(|y| control.check().map(|()| law.survival(standard(y))))
                    .collect(),
                Question::Quantiles(probabilities) => {
                    let quantile = |&p: &f64| row.shift + row.scale * law.quantile(p);
                    probabilities.iter().map(|p| control.check().map(|()| quantile(p))).collect()
                }
                Question::Bands(_) => Ok(Vec::new()),
            }
        };
        Ok(predictor.map(rows, control, answer)?.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// The laws of a run not yet seen, each with the mean and leverage of its curve at `x`.
    /// A centred run starts `near` the others, and strays the more the farther it is from the data.
    pub fn unseen(&self, x: f64, near: f64, remoteness: f64) -> Vec<(Law, f64, f64)> {
        let project = |law: Law| {
            let (mean, leverage) = law.project(&law.frame.row(x));
            let location = if self.prior.margin.is_some() { near } else { mean };
            (law, location, leverage * (1.0 + remoteness * remoteness))
        };
        self.laws_alone(x).into_iter().map(project).collect()
    }
}

impl<'a> Predictor<'a> {
    fn new(
        model: &'a Regression,
        allowance: Allowance,
        posterior: &'a Posterior<'a>,
        most: usize,
        per_value: f64,
    ) -> Self {
        let overview = posterior.runs.overview();
        let floor = (overview.expected_runs() / MOST_SAMPLED_LAWS).clamp(per_value.recip(), 0.125);
        let is_whole = overview.runs.iter().count() * model.components <= most;
        let [mut of_runs, mut of_laws] =
            [(); 2].map(|()| Thinner::new(if is_whole { 0.0 } else { floor }));
        let mut pieces = Vec::new();
        for (start, end, probability) in overview.runs.iter() {
            let Some(probability) = of_runs.keep(probability) else { continue };
            for law in model.laws(&model.run((start, end))) {
                if let Some(weight) = of_laws.keep(probability * law.weight) {
                    pieces.push(((start, end), Law { weight, ..law }));
                }
            }
        }
        Self { model, allowance, posterior, pieces, is_whole }
    }

    /// Calls `read` with the laws of the curve and of a new response, for rows that ascend.
    fn map<U: Send>(
        &self,
        rows: &[NewRow],
        control: &Control,
        read: impl Fn(&NewRow, &Mixture, &Mixture) -> U + Sync,
    ) -> Result<Vec<U>> {
        in_chunks(rows, control, |rows| {
            let (low, high) = (rows[0].spot.index, rows[rows.len() - 1].spot.index);
            let near: Vec<_> = self
                .pieces
                .iter()
                .filter(|((start, end), _)| *start <= high && *end >= low)
                .collect();
            let [mut curve, mut response] = [(); 2].map(|()| Mixture::new(Kernel::Student));
            (curve.is_sampled, response.is_sampled) = (!self.is_whole, !self.is_whole);
            let at = |row: &NewRow| {
                self.fill(&row.spot, &near, &mut curve, &mut response);
                read(row, &curve, &response)
            };
            rows.iter().map(at).collect()
        })
    }

    fn fill(
        &self,
        spot: &Spot,
        pieces: &[&(Span, Law)],
        curve: &mut Mixture,
        response: &mut Mixture,
    ) {
        curve.clear();
        response.clear();
        let (axis, overview) = (self.posterior.axis, self.posterior.runs.overview());
        let (season, lift) = (self.allowance.leverage, self.lift());
        let drift = self.allowance.drift.map_or(0.0, |Drift { variance, length }| {
            let lengths = axis.distance(spot) / length;
            variance * lengths * (1.0 + lengths)
        });
        let mut push = |law: &Law, weight: f64, location: f64, leverage: f64, noise: f64| {
            let leverage = leverage + drift * law.shape / law.rate;
            curve.push(law.student(weight, location + lift, leverage + season));
            // Fitting the season also took that share of the noise out of the residuals.
            response.push(law.student(weight, location, leverage + noise * (1.0 + 2.0 * season)));
        };
        let (mut sum, mut total, mut variance) = (0.0, 0.0, 0.0);
        for (span, law) in pieces {
            let weight = law.weight * axis.weight_in(spot, *span);
            if weight > 0.0 {
                let design = self.model.design(*span, &law.frame, spot);
                let (mean, leverage) = law.project(&design.row);
                let location = mean + design.offset;
                let growth = self.allowance.growth.map_or(1.0, |growth| growth.at(law, location));
                push(law, weight, location, leverage, design.share * growth);
                (sum, total) = (sum + weight * location, total + weight);
                variance += weight * leverage * law.rate / law.shape;
            }
        }
        let (near, alone) = (sum / total, axis.mean_weight_alone(spot, overview));
        if alone > 0.0 {
            let remoteness = axis.remoteness(spot, overview.expected_runs());
            // A centred run inherits the doubt about where the others lead.
            let inherited = self.model.prior.margin.map_or(0.0, |_| variance / total);
            for (law, location, leverage) in self.model.unseen(spot.x, near, remoteness) {
                let leverage = leverage + inherited * law.shape / law.rate;
                push(&law, alone * law.weight, location, leverage, 1.0);
            }
        }
        if let Some(Outliers { share, location, scale, df }) = self.allowance.outliers {
            let weight = (total + alone) * share / (1.0 - share);
            response.push(Component { weight, location: near + location, scale, shape: df });
        }
    }

    /// What outliers add to the mean.
    fn lift(&self) -> f64 {
        self.allowance.outliers.map_or(0.0, |outliers| outliers.share * outliers.location)
    }

    /// For each row: the mean, the limits of its band, and those of a new response's.
    fn bands(&self, rows: &[NewRow], tails: [f64; 2], control: &Control) -> Result<Vec<[f64; 5]>> {
        let Posterior { axis, runs, .. } = *self.posterior;
        let stretches = Stretches::new(&axis.data.x, runs.overview());
        let around = |NewRow { spot, .. }: &NewRow| {
            if self.model.series.is_bridged(spot) { [spot.x; 2] } else { stretches.around(spot.x) }
        };
        let edges: Vec<[f64; 2]> = rows.par_iter().map(around).collect();
        let knots = spots_of(axis, edges.as_flattened().to_vec());
        let wanted = knots.iter().chain(rows.iter().map(|row| &row.spot));
        let spots = spots_of(axis, wanted.map(|spot| spot.x).collect());
        let means = means(self.model, axis, runs, &spots, control)?;
        let standard: Vec<_> =
            knots.iter().map(|&spot| NewRow { spot, shift: 0.0, scale: 1.0 }).collect();
        let limits = self.map(&standard, control, |_, curve, response| {
            [curve.quantiles(tails), response.quantiles(tails)]
        })?;
        let position = |spots: &[Spot], x: f64| spots.partition_point(|spot| spot.x < x);
        let answer = |(row, [first, last]): (&NewRow, [f64; 2])| {
            let x = row.spot.x;
            let share = if first < last { (x - first) / (last - first) } else { 0.0 };
            let mut answer = [means[position(&spots, x)]; 5];
            answer[0] += self.lift();
            for (edge, share) in [(first, 1.0 - share), (last, share)] {
                let centre = means[position(&spots, edge)];
                for (entry, limit) in
                    answer[1..].iter_mut().zip(limits[position(&knots, edge)].as_flattened())
                {
                    *entry += share * (limit - centre);
                }
            }
            answer.map(|value| row.shift + row.scale * value)
        };
        Ok(rows.par_iter().zip(edges).map(answer).collect())
    }
}

fn spots_of(axis: &Axis, mut x: Vec<f64>) -> Vec<Spot> {
    x.par_sort_unstable_by(f64::total_cmp);
    x.dedup();
    x.par_iter().map(|&x| axis.spot(x)).collect()
}
