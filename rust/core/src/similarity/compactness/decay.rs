//! The penalty −ln g as a function of t = λ D, and bounds on its increments.

use std::f64::consts::E;

use serde::Deserialize;

use crate::math::lanes::{F4, Isa};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    Exp,
    TLogT,
    TLog1p,
    Poly,
}

#[derive(Clone, Copy)]
pub struct Interval<S: Isa> {
    pub low: F4<S>,
    pub high: F4<S>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Penalty {
    decay: Decay,
    lam: f64,
    alpha: f64,
    power: f64,
}

impl Penalty {
    /// The penalty per unit of D, if it is a straight line.
    #[inline(always)]
    pub fn slope(&self) -> Option<f64> {
        (self.decay == Decay::Exp && self.alpha == 1.0).then_some(self.lam * self.power)
    }

    /// −ln g of clusters with this D and size. A cluster of one has g = 1.
    #[inline(always)]
    fn at<S: Isa>(&self, distance: F4<S>, size: F4<S>) -> F4<S> {
        let t = (distance * self.lam).max(1e-300);
        let penalty = match self.decay {
            Decay::Exp if self.alpha == 1.0 => t,
            Decay::Exp if self.alpha == 2.0 => t * t,
            Decay::Exp if self.alpha == 0.5 => t.sqrt(),
            Decay::Exp => (t.ln() * self.alpha).min(700.0).exp(),
            Decay::TLogT => {
                let ln_t = t.ln();
                t.below(1.0 / E).select(ln_t + (1.0 - 1.0 / E), t * ln_t)
            }
            Decay::TLog1p => t * (t + 1.0).ln(),
            Decay::Poly => (t + 1.0).ln() * self.alpha,
        };
        size.below(1.5).select(0.0, penalty * self.power)
    }

    /// The penalties of two clusters, each given as (D, size).
    pub fn of(&self, clusters: [(f64, f64); 2]) -> [f64; 2] {
        let [(a, m), (b, n)] = clusters;
        let [first, second, ..] = crate::vectorised!(|isa| self
            .at(isa.load([a, b, a, b]), isa.load([m, n, m, n]))
            .quad());
        [first, second]
    }

    /// Bounds on the penalty with the subject less the penalty without it, from bounds on the
    /// cluster's present D and on what the subject adds to D.
    #[inline(always)]
    pub fn increment<S: Isa>(
        &self,
        distance: Interval<S>,
        added: Interval<S>,
        size: F4<S>,
        signs: F4<S>,
    ) -> Interval<S> {
        let (joins, leaves) = (signs.max(0.0), signs.min(0.0));
        let (least, most) =
            (added.high.mul_add(leaves, distance.low), added.high.mul_add(joins, distance.high));
        // Where the penalty is convex its increments grow with D, and where it is concave they
        // shrink, so one value of D serves both terms. Elsewhere each takes its own worst case.
        let bend = match self.decay {
            Decay::Exp if self.alpha >= 1.0 => size.isa().splat(1.0),
            Decay::TLog1p => size.isa().splat(1.0),
            Decay::Exp | Decay::Poly => size.isa().splat(-1.0),
            Decay::TLogT => (least * self.lam)
                .above(1.0 / E)
                .select(1.0, (most * self.lam).below(1.0 / E).select(-1.0, 0.0)),
        };
        let bend = least.min(added.low).min(size + leaves - 1.5).below(0.0).select(0.0, bend);
        let (convex, concave) = (bend.above(0.5), bend.below(-0.5));
        let Interval { low, high } = distance;
        let (with, without) = (size + joins, size + leaves);
        Interval {
            low: self.at(added.low.mul_add(joins, concave.select(high, low)), with)
                - self.at(added.low.mul_add(leaves, convex.select(low, high)), without),
            high: self.at(added.high.mul_add(joins, concave.select(low, high)), with)
                - self.at(added.high.mul_add(leaves, convex.select(high, low)), without),
        }
    }
}
