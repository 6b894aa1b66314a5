//! A series with a prior: the marginal likelihood of any run.

use std::sync::Arc;

use super::factor::{Lanes, ln_likelihood};
use super::prior::{Prior, PseudoData};
use super::series::Series;
use super::sums::Sums;
use super::{Polynomial, TERMS};
use crate::error::require;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::special::{LN_SQRT_TAU, Tabulated, ln_gamma};
use crate::{Result, vectorised};

/// How far, in its own widths, a centred run follows its tangent before it stays level.
const REACH: f64 = 0.25;

pub struct Model {
    pub series: Arc<Series>,
    pub prior: Prior,
    pub(super) families: Vec<PseudoData>,
    /// The number of pairs of a family and a degree that have weight.
    pub(super) components: usize,
    pub(super) ln_constant: Tabulated,
}

/// A run's own variable, u = (x − anchor) × unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    pub anchor: f64,
    pub unit: f64,
    is_centred: bool,
}

impl Frame {
    #[inline(always)]
    pub fn variable(&self, x: f64) -> f64 {
        (x - self.anchor) * self.unit
    }

    /// The design row at `x`. A centred run's polynomial is not trusted outside the run.
    #[inline]
    pub fn row(&self, x: f64) -> Polynomial {
        let u = self.variable(x);
        let inner = if self.is_centred { u.clamp(-1.0, 0.0) } else { u };
        let beyond = (u - inner).clamp(-REACH, REACH);
        let (mut row, mut power) = ([1.0; TERMS], 1.0);
        for (j, entry) in row.iter_mut().enumerate().skip(1) {
            *entry = power * (inner + j as f64 * beyond);
            power *= inner;
        }
        row
    }
}

/// All that the likelihood needs of a run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub sums: Sums,
    pub frame: Frame,
}

impl Model {
    pub fn new(series: Arc<Series>, prior: Prior) -> Result<Self> {
        let families = prior.pseudo_data(&series.x)?;
        require(prior.terms() <= series.terms, "the prior has more terms than the series keeps")?;
        let components = families.iter().flat_map(|f| f.weights).filter(|&w| w > 0.0).count();
        require(components > 0, "the prior gives no degree any weight")?;
        let rows: f64 = series.totals.iter().map(|totals| totals[0]).sum();
        let noise = prior.noise.map(|noise| (noise.a, noise.a * noise.b.ln() - ln_gamma(noise.a)));
        let ln_constant = Tabulated::new(rows as usize, move |count| {
            noise.map_or(0.0, |(a, base)| base + ln_gamma(a + 0.5 * count)) - count * LN_SQRT_TAU
        });
        Ok(Self { series, prior, families, components, ln_constant })
    }

    /// The number of distinct values, m.
    pub fn size(&self) -> usize {
        self.series.size()
    }

    /// The frame of a run that spans `first` to `last`.
    #[inline(always)]
    pub(super) fn frame_over(&self, first: f64, last: f64) -> Frame {
        match self.prior.margin {
            Some(margin) => {
                let unit = (last - first + 2.0 * margin).recip();
                Frame { anchor: last + margin, unit, is_centred: true }
            }
            None => Frame { anchor: last, unit: 1.0, is_centred: false },
        }
    }

    #[inline(always)]
    pub(super) fn frame(&self, start: usize, end: usize) -> Frame {
        self.frame_over(self.series.x[start], self.series.x[end - 1])
    }

    /// The run `start..end` of `series`: this model's own, or a copy with a latent response.
    pub(super) fn run_of(&self, series: &Series, start: usize, end: usize) -> Run {
        let frame = self.frame(start, end);
        Run { sums: series.sums(start, end, frame.anchor), frame }
    }

    pub(super) fn run(&self, start: usize, end: usize) -> Run {
        self.run_of(&self.series, start, end)
    }

    /// The log marginal likelihoods of one to four runs.
    pub(super) fn ln_likelihoods(&self, runs: &[Run]) -> Quad {
        with_terms!(self.prior.terms(), |P| vectorised!(|isa| {
            let lanes = gather::<_, P>(isa, runs);
            ln_likelihood::<_, P>(self, &lanes, isa.splat(1.0)).quad()
        }))
    }

    /// The log of m! / (α (α + 1) … (α + m − 1)), which makes the prior on partitions sum to one.
    pub(super) fn ln_normaliser(&self) -> f64 {
        let alpha = self.prior.alpha;
        if alpha > 1e4 {
            // Differences of ln Γ would cancel.
            return (0..self.size()).map(|i| ((i as f64 + 1.0) / (alpha + i as f64)).ln()).sum();
        }
        let size = self.size() as f64;
        ln_gamma(size + 1.0) + ln_gamma(alpha) - ln_gamma(alpha + size)
    }

    /// The weight of a new value of `x` that opens a run there, beyond the partition prior's own.
    /// A centred run levels off outside the data, and this lets the bands say that it may not.
    pub(super) fn drift(&self, x: f64, runs: f64) -> f64 {
        let (first, last) = (self.series.x[0], self.series.x[self.size() - 1]);
        let Some(margin) = self.prior.margin else { return 0.0 };
        let beyond = (x - x.clamp(first - margin, last + margin)) * runs / (last - first + margin);
        (beyond * beyond).min(100.0)
    }

    /// The prior's factor for one more run when there are `k`.
    pub(super) fn opening(&self, k: usize) -> f64 {
        self.prior.alpha / (k + 1) as f64
    }
}

/// One to four runs across the lanes; the last fills any that are left.
#[inline(always)]
pub(super) fn gather<S: Isa, const P: usize>(isa: S, runs: &[Run]) -> Lanes<S> {
    let last = runs.len().min(LANES) - 1;
    let [a, b, c, d] = [&runs[0], &runs[last.min(1)], &runs[last.min(2)], &runs[last]];
    let unit = isa.load([a.frame.unit, b.frame.unit, c.frame.unit, d.frame.unit]);
    Lanes {
        sums: Sums::gather::<P>(isa, [&a.sums, &b.sums, &c.sums, &d.sums]).scaled::<P>(unit),
        anchor: isa.load([a.frame.anchor, b.frame.anchor, c.frame.anchor, d.frame.anchor]),
    }
}

/// The weight of a new value of x in a run of `size` values that surrounds or borders it.
pub(super) fn joining(size: usize) -> f64 {
    size as f64 / (size + 1) as f64
}
