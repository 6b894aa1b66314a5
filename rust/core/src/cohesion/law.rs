//! The exact prior law of the number of clusters when covariates play no part.
//!
//! P(k) is V_n(k) times a generalised Stirling number (Gnedin and Pitman, 2006).

use super::{Cohesion, Process, ngg_exponent, softplus};
use crate::math::special::ln_sum_exp;
use crate::{Control, Result};

/// Probabilities this far below the largest, on the log scale, end the table.
const NEGLIGIBLE: f64 = 35.0;

impl Cohesion {
    /// P(k = 1), P(k = 2), … at the present mass and discount, for as far as any is left.
    pub fn law_of_clusters(&mut self, subjects: usize, control: &Control) -> Result<Vec<f64>> {
        let limit = subjects.min(self.most_clusters());
        let mut most = limit.min(64);
        loop {
            let (mut ln_stirling, mut ln_openings, mut ln_law) = (0.0, 0.0, Vec::new());
            for (k, ratio) in (1..).zip(stirling_ratios(subjects, most, self, control)?) {
                control.check()?;
                if k > 1 {
                    ln_stirling += ratio.ln();
                    ln_openings += self.opening(k - 1, subjects).ln();
                }
                let is_ngg = matches!(self.process, Process::Ngg { .. });
                ln_law.push(
                    ln_stirling
                        + if is_ngg { self.ln_ngg_factor(k, subjects) } else { ln_openings },
                );
            }
            let ln_total = ln_sum_exp(ln_law.iter().copied());
            if most == limit || ln_law[most - 1] < ln_total - NEGLIGIBLE {
                return Ok(ln_law.iter().map(|ln| (ln - ln_total).exp()).collect());
            }
            most = limit.min(3 * most);
        }
    }

    /// ln V_n(k) up to a constant, by the trapezoid rule in ln u.
    fn ln_ngg_factor(&self, clusters: usize, subjects: usize) -> f64 {
        let (k, n) = (clusters as f64, subjects as f64);
        let integrand = |ln_u: f64| {
            let ln_1p_u = softplus(ln_u);
            k * self.discount * ln_1p_u
                - n * softplus(-ln_u)
                - self.mass * ngg_exponent(ln_1p_u, self.discount)
        };
        // Zooms in on the stretch where the integrand is not negligible.
        let (mut low, mut high) = (-100.0, 100.0 + 50.0 / self.mass.max(self.discount / 50.0));
        loop {
            let step = (high - low) / 2000.0;
            let values: Vec<f64> =
                (0..=2000).map(|node| integrand(low + f64::from(node) * step)).collect();
            let ln_sum = ln_sum_exp(values.iter().copied());
            let matters = |value: &f64| *value > ln_sum - NEGLIGIBLE;
            let (first, last) = (
                values.iter().position(matters).unwrap_or(0),
                values.iter().rposition(matters).unwrap_or(2000),
            );
            if last - first > 1000 {
                return k * self.mass.ln() + ln_sum + step.ln();
            }
            (low, high) = (low + (first as f64 - 1.0) * step, low + (last as f64 + 1.0) * step);
        }
    }
}

/// S(n, k) / S(n, k − 1) for k up to `most`, from S(n + 1, k) = S(n, k − 1) + (n − kσ) S(n, k).
/// The ratios stay within range where the numbers themselves would overflow.
fn stirling_ratios(
    subjects: usize,
    most: usize,
    cohesion: &Cohesion,
    control: &Control,
) -> Result<Vec<f64>> {
    let mut ratios = vec![0.0; most];
    ratios[0] = f64::INFINITY;
    for n in 1..subjects {
        control.check()?;
        // The joining weights of k clusters with n subjects between them, whatever their sizes.
        let growth = |k: usize| cohesion.joining(n + 1 - k) + (k - 1) as f64 * cohesion.joining(1);
        for k in (2..=most.min(n + 1)).rev() {
            ratios[k - 1] =
                (1.0 + growth(k) * ratios[k - 1]) / (ratios[k - 2].recip() + growth(k - 1));
        }
    }
    Ok(ratios)
}
