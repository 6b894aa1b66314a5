//! The number of events in a coming window, simulated forward from each draw.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Predictor, Waiting};
use crate::likelihood::latent::draw_noise;
use crate::math::{matrix, skew_normal};
use crate::{Error, Result, vectorised};

/// One subject's count stops here, so that a cluster of absurdly short gaps cannot run for ever.
const MOST_EVENTS: f64 = 1e5;

impl Predictor<'_> {
    /// For each draw, the events of the known subjects within `window` of the end of their wait.
    /// `log_unit` is the centre and scale that turn a response into the logarithm of a gap.
    pub fn events(&self, waiting: &Waiting, window: f64, log_unit: (f64, f64)) -> Result<Vec<f64>> {
        waiting.check(self)?;
        let (ids, _) =
            waiting.known.ok_or_else(|| Error::Invalid("events need known subjects".into()))?;
        self.for_each(
            self.draws.each.len(),
            1,
            || (),
            |(), draw, out| {
                out[0] = self.simulate(draw, waiting, ids, window, log_unit);
            },
        )
    }

    fn simulate(
        &self,
        index: usize,
        waiting: &Waiting,
        ids: &[u32],
        window: f64,
        (centre, unit): (f64, f64),
    ) -> f64 {
        let draw = &self.draws.each[index];
        let (likelihood, observations) = (&self.model.likelihood, &waiting.rows.observations);
        let (score, shared) = (likelihood.instantiated(), likelihood.shared_of(observations));
        let clusters: Vec<Vec<f64>> = (0..draw.clusters)
            .map(|slot| score.parameters(self.draws.joined.sampled(index, slot)).collect())
            .collect();
        let occasion_spread = draw.globals.occasion_variance.first().unwrap_or(&0.0).sqrt();
        let (mut stream, mut coefficients) = (draw.stream.clone(), draw.globals.shared.clone());
        let to_time = |response: f64| (centre + unit * response).exp();
        let mut total = 0.0;
        for (row, (&id, &waited)) in ids.iter().zip(waiting.waited).enumerate() {
            let parameters = &clusters[self.labels.at(draw.index, id as usize)];
            let (skew, noise) = score.skew_and_noise(parameters);
            let (fixed, varying, mut next) =
                shared.as_ref().map_or((&[][..], &[][..], 0), |shared| shared.split(row));
            let steady = matrix::dot(&observations.rows.row(row)[..score.design], parameters)
                + matrix::dot(fixed, &coefficients);
            let (mut left, mut events) = (window + to_time(waited), 0.0);
            while events < MOST_EVENTS && self.control.check().is_ok() {
                // Coefficients of occasions not yet seen are drawn once, for all subjects.
                while coefficients.len() < next + varying.len() {
                    coefficients.push(occasion_spread * stream.sample::<f64, _>(StandardNormal));
                }
                let location = steady + matrix::dot(varying, &coefficients[next..]);
                let residual = if events == 0.0 && waited.is_finite() {
                    let scale = skew.hypot(noise);
                    scale
                        * vectorised!(|isa| skew_normal::draw_above(
                            isa,
                            (waited - location) / scale,
                            skew / noise,
                            &mut stream
                        ))
                } else {
                    draw_noise(skew, noise, &mut stream)
                };
                left -= to_time(location + residual);
                if left < 0.0 {
                    break;
                }
                (events, next) = (events + 1.0, next + varying.len());
            }
            total += events;
        }
        total
    }
}
