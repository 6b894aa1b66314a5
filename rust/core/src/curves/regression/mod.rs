//! A polynomial on each run, with normal coefficients integrated out. The Gaussian and probit
//! families are built on it.

use std::sync::Arc;

use super::axis::{Span, Spot};
use super::data::Data;
use super::{Polynomial, TERMS};
use crate::error::require;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::special::{LN_SQRT_TAU, Tabulated, ln_gamma};
use crate::{Result, vectorised};
use factor::{Lanes, ln_likelihood};
use prior::{Prior, PseudoData, Variance};
use series::{Correlation, Series};
use sums::Sums;

pub(super) mod allowance;
pub(super) mod describe;
mod factor;
pub(super) mod latent;
pub(super) mod law;
mod mean;
mod predict;
pub(super) mod prior;
pub(super) mod series;
mod stretches;
mod sums;
pub(super) mod sweep;

pub(super) struct Regression {
    pub series: Arc<Series>,
    pub prior: Prior,
    pub variance: Variance,
    families: Vec<PseudoData>,
    /// The number of pairs of a family and a degree that have weight.
    components: usize,
    ln_constant: Tabulated,
}

/// A run's own variable, u = (x − anchor) × unit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame {
    anchor: f64,
    unit: f64,
    /// For a centred run, whose values lie between u = −1 + `margin` and −`margin`.
    margin: Option<f64>,
}

impl Frame {
    #[inline(always)]
    pub fn variable(&self, x: f64) -> f64 {
        (x - self.anchor) * self.unit
    }

    /// The design row at `x`. Outside its span a centred run keeps the slope of its nearest value.
    #[inline]
    pub fn row(&self, x: f64) -> Polynomial {
        let u = self.variable(x);
        let (mut inner, mut nearest, mut beyond) = (u, u, 0.0);
        if let Some(margin) = self.margin {
            // A short run's slope is mostly noise, so it is followed only so far: 4 widths for
            // 10 values, and 400 for 100.
            let reach = 0.25 + 0.36 * (margin.recip() - 2.0).powi(2);
            (inner, nearest) = (u.clamp(-1.0, 0.0), u.max(margin - 1.0).min(-margin));
            beyond = (u - inner).clamp(-reach, reach);
        }
        let (mut row, mut power, mut slope) = ([1.0; TERMS], inner, beyond);
        for (j, entry) in row.iter_mut().enumerate().skip(1) {
            *entry = power + j as f64 * slope;
            (power, slope) = (power * inner, slope * nearest);
        }
        row
    }
}

/// All that the likelihood needs of a run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    sums: Sums,
    frame: Frame,
}

/// A new response in a run is `offset` + `row`·β, plus noise with this `share` of the variance.
pub(super) struct Design {
    pub row: Polynomial,
    pub offset: f64,
    pub share: f64,
}

impl Regression {
    pub fn new(
        data: &Data,
        prior: Prior,
        variance: Variance,
        correlation: Option<Correlation>,
    ) -> Result<Self> {
        let families = prior.pseudo_data(&data.x, variance)?;
        let components = families.iter().flat_map(|f| f.weights).filter(|&w| w > 0.0).count();
        require(components > 0, "the prior gives no degree any weight")?;
        let decays = correlation.is_none_or(|c| c.length > 0.0 && c.at(0.0) < 1.0);
        require(decays, "the noise's correlation must be below 1")?;
        let noise = match variance {
            Variance::InverseGamma(noise) => {
                Some((noise.a, noise.a * noise.b.ln() - ln_gamma(noise.a)))
            }
            Variance::Unit => None,
        };
        let ln_constant = Tabulated::new(data.rows_before[data.x.len()] as usize, move |count| {
            noise.map_or(0.0, |(a, base)| base + ln_gamma(a + 0.5 * count)) - count * LN_SQRT_TAU
        });
        let series = data.series(prior.terms(), correlation);
        Ok(Self { series, prior, variance, families, components, ln_constant })
    }

    /// The frame of a run that spans `first` to `last`.
    #[inline(always)]
    fn frame_over(&self, first: f64, last: f64) -> Frame {
        match self.prior.margin {
            Some(margin) => {
                let unit = (last - first + 2.0 * margin).recip();
                Frame { anchor: last + margin, unit, margin: Some(margin * unit) }
            }
            None => Frame { anchor: last, unit: 1.0, margin: None },
        }
    }

    #[inline(always)]
    pub fn frame(&self, (start, end): Span) -> Frame {
        self.frame_over(self.series.x[start], self.series.x[end - 1])
    }

    /// A run of `series`: this model's own, or a copy with a latent response.
    fn run_of(&self, series: &Series, span: Span) -> Run {
        let frame = self.frame_over(series.x[span.0], series.x[span.1 - 1]);
        Run { sums: series.sums(span, frame.anchor), frame }
    }

    pub fn run(&self, span: Span) -> Run {
        self.run_of(&self.series, span)
    }

    /// The design of a new response in the run `span`.
    #[inline]
    pub fn design(&self, span: Span, frame: &Frame, spot: &Spot) -> Design {
        let mut design = Design { row: frame.row(spot.x), offset: 0.0, share: 1.0 };
        if !self.series.is_bridged(spot) {
            return design;
        }
        for neighbour in self.series.neighbours(span, spot) {
            let row = frame.row(neighbour.x);
            design.row.iter_mut().zip(row).for_each(|(new, old)| *new -= neighbour.weight * old);
            design.offset += neighbour.weight * neighbour.y;
            design.share -= neighbour.weight * neighbour.correlation;
        }
        design
    }

    /// The log marginal likelihoods of one to four runs.
    fn ln_likelihoods(&self, runs: &[Run]) -> Quad {
        with_terms!(self.series.terms, |P| vectorised!(|isa| {
            let lanes = gather::<_, P>(isa, runs);
            ln_likelihood::<_, P>(self, &lanes, isa.splat(1.0)).quad()
        }))
    }

    /// The same for runs of `series`.
    pub fn ln_marginals(&self, series: &Series, spans: &[Span]) -> Quad {
        match *spans {
            [one] => self.ln_likelihoods(&[self.run_of(series, one)]),
            [a, b] => self.ln_likelihoods(&[self.run_of(series, a), self.run_of(series, b)]),
            _ => self
                .ln_likelihoods(&spans.iter().map(|&s| self.run_of(series, s)).collect::<Vec<_>>()),
        }
    }

    /// The log density of each `(value, y)` of a run, given its other rows.
    pub fn left_out(&self, span: Span, rows: &[(usize, f64)]) -> Vec<f64> {
        let run = self.run(span);
        let whole = self.ln_likelihoods(&[run])[0];
        let mut values = Vec::with_capacity(rows.len());
        for rows in rows.chunks(LANES) {
            let mut rest = [run; LANES];
            for (rest, &(value, y)) in rest.iter_mut().zip(rows) {
                self.series.remove(&mut rest.sums, span, run.frame.anchor, value, y);
            }
            values.extend(self.ln_likelihoods(&rest)[..rows.len()].iter().map(|rest| whole - rest));
        }
        values
    }

    /// The log marginal likelihood of the values `span`, in the frame of a run that spans `frame`.
    pub fn ln_marginal_within(&self, span: Span, frame: Span) -> f64 {
        let frame = self.frame(frame);
        self.ln_likelihoods(&[Run { sums: self.series.sums(span, frame.anchor), frame }])[0]
    }
}

/// One to four runs across the lanes; the last fills any that are left.
#[inline(always)]
fn gather<S: Isa, const P: usize>(isa: S, runs: &[Run]) -> Lanes<S> {
    let last = runs.len().min(LANES) - 1;
    let [a, b, c, d] = [&runs[0], &runs[last.min(1)], &runs[last.min(2)], &runs[last]];
    let unit = isa.load([a.frame.unit, b.frame.unit, c.frame.unit, d.frame.unit]);
    Lanes {
        sums: Sums::gather::<P>(isa, [&a.sums, &b.sums, &c.sums, &d.sums]).scaled::<P>(unit),
        anchor: isa.load([a.frame.anchor, b.frame.anchor, c.frame.anchor, d.frame.anchor]),
    }
}
