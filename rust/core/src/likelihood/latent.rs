//! Exact draws of the latent values and cut points, given the cluster parameters.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Family, Instantiated};
use crate::math::lanes::{Isa, LANES};
use crate::math::{matrix, normal, skew_normal, slice, truncated};
use crate::random::Stream;
use crate::table::{Members, Table};
use crate::vectorised;

/// Stands for an infinite limit where a finite one is needed.
const FAR: f64 = 1e4;

/// The interval of the latent value that gives this level.
#[inline]
pub fn limits(cuts: &[f64], level: usize) -> (f64, f64) {
    let lower = level.checked_sub(1).map_or(f64::NEG_INFINITY, |below| cuts[below]);
    (lower, cuts.get(level).copied().unwrap_or(f64::INFINITY))
}

/// Fills the members' rows of `complete`: the design, η if there is one, and the latent response.
pub fn draw(
    score: &Instantiated,
    parameters: &[f64],
    members: Members,
    complete: &mut Table,
    stream: &mut Stream,
) {
    let (skew, noise) = score.skew_and_noise(parameters);
    let scale = skew.hypot(noise);
    vectorised!(|isa| for row in members.rows() {
        let (x, observed) = members.table.row(row).split_at(score.design);
        let location = matrix::dot(x, parameters);
        let residual = observed[0] - location;
        let residual = match score.family {
            Family::Ordinal { .. } => truncated::between(residual, observed[1] - location, stream),
            _ if observed[1] == 0.0 => residual,
            Family::Gaussian => noise * truncated::above(residual / noise, stream),
            Family::SkewNormal => {
                scale * skew_normal::draw_above(isa, residual / scale, skew / noise, stream)
            }
        };
        let out = complete.row_mut(row);
        out[out.len() - 1] = location + residual;
        if score.family == Family::SkewNormal {
            let centre = residual * (skew / (scale * noise));
            out[score.design] = noise / scale * (centre + truncated::above(-centre, stream));
        }
    });
}

/// One response of a cluster, less its location.
pub fn draw_noise(skew: f64, noise: f64, stream: &mut Stream) -> f64 {
    skew * stream.sample::<f64, _>(StandardNormal).abs()
        + noise * stream.sample::<f64, _>(StandardNormal)
}

/// Draws each cut point but the first, which is 0, with the latent values integrated out.
/// The steps between cut points are standard exponential. `locations` is by level.
pub fn update_cuts(cuts: &mut [f64], locations: &[Vec<f64>], stream: &mut Stream) {
    for index in 1..cuts.len() {
        let (floor, ceiling) = (cuts[index - 1], limits(cuts, index + 1).1);
        let (below, above) = (&locations[index], &locations[index + 1]);
        let ln_density = |cut: f64| {
            if cut <= floor || cut >= ceiling {
                return f64::NEG_INFINITY;
            }
            let ln_prior = if ceiling.is_infinite() { -cut } else { 0.0 };
            let sides = [(below, floor, cut), (above, cut, ceiling.min(cut + FAR))];
            let side = |(locations, lower, upper): (&Vec<f64>, f64, f64)| {
                vectorised!(|isa| ln_probability(isa, locations, lower, upper))
            };
            ln_prior + sides.map(side).iter().sum::<f64>()
        };
        let width = 4.0 / ((below.len() + above.len() + 1) as f64).sqrt();
        cuts[index] = slice::update(cuts[index], width, stream, ln_density);
    }
}

#[inline(always)]
fn ln_probability(isa: impl Isa, locations: &[f64], lower: f64, upper: f64) -> f64 {
    let mut total = isa.splat(0.0);
    for chunk in locations.chunks(LANES) {
        let mut padded = [0.0; LANES];
        padded[..chunk.len()].copy_from_slice(chunk);
        let (location, is_filled) =
            (isa.load(padded), isa.load([0.0, 1.0, 2.0, 3.0]).below(chunk.len() as f64));
        total += is_filled.select(normal::ln_between(lower - location, upper - location), 0.0);
    }
    total.sum()
}
