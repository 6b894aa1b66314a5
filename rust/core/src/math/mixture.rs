//! Finite location–scale mixtures: the form of every continuous predictive law.

use std::f64::consts::PI;

use super::lanes::{F4, Isa, LANES, Quad};
use super::root::Root;
use super::special::normal_quantile;
use super::{normal, skew_normal, student};
use crate::{Control, Result, vectorised};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// The shape is the degrees of freedom. Probabilities are right to 2e-6 or better.
    Student,
    /// The shape is the slant.
    SkewNormal,
    /// The shape is ignored.
    Normal,
}

#[derive(Clone, Copy, Debug)]
pub struct Component {
    pub weight: f64,
    pub location: f64,
    pub scale: f64,
    pub shape: f64,
}

/// Four components. Lanes not yet filled have no weight.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Block {
    weight: Quad,
    location: Quad,
    scale: Quad,
    shape: Quad,
}

const VACANT: Block = Block {
    weight: [0.0; LANES],
    location: [0.0; LANES],
    scale: [1.0; LANES],
    shape: [4.0; LANES],
};

/// With more blocks than this, a sample of them gives a quantile's first guess.
const MOST_UNSAMPLED: usize = 512;

/// Weights need not sum to one.
#[derive(Clone)]
pub struct Mixture {
    kernel: Kernel,
    blocks: Vec<Block>,
    count: usize,
    /// Whether the components are a sample, whose own error makes sharp quantiles pointless.
    pub is_sampled: bool,
}

impl Mixture {
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, blocks: Vec::new(), count: 0, is_sampled: false }
    }

    pub fn clear(&mut self) {
        self.blocks.clear();
        self.count = 0;
    }

    #[inline]
    pub fn push(&mut self, component: Component) {
        let (index, lane) = (self.count / LANES, self.count % LANES);
        if lane == 0 {
            self.blocks.push(VACANT);
        }
        let block = &mut self.blocks[index];
        block.weight[lane] = component.weight;
        block.location[lane] = component.location;
        block.scale[lane] = component.scale;
        block.shape[lane] = component.shape;
        self.count += 1;
    }

    /// Writes the density at each point of `grid`.
    pub fn densities(&self, grid: &[f64], out: &mut [f64], control: &Control) -> Result<()> {
        // Points taken together share the work on each component.
        let (fours, rest) = grid.as_chunks::<4>();
        let (out_fours, out_rest) = out.as_chunks_mut::<4>();
        for (&points, out) in fours.iter().zip(out_fours) {
            control.check()?;
            *out =
                vectorised!(|isa| self.evaluate::<false, 4>(isa, points, 1)).map(|value| value.1);
        }
        for (&y, out) in rest.iter().zip(out_rest) {
            *out = vectorised!(|isa| self.evaluate::<false, 1>(isa, [y], 1))[0].1;
        }
        Ok(())
    }

    /// The same law of normal components, to about 1e-4 once noise of deviation `blur` is added to
    /// it. Components that are nearly alike become one with their mean and variance.
    pub fn merged(&self, blur: f64) -> Self {
        let mut parts: Vec<([i64; 2], [f64; 3])> = Vec::with_capacity(self.count);
        for block in &self.blocks {
            for lane in (0..LANES).filter(|&lane| block.weight[lane] > 0.0) {
                let (location, scale) = (block.location[lane], block.scale[lane]);
                let level = (10.0 * (scale * scale + blur * blur).ln()).floor();
                let key =
                    [level, 4.0 * location * (-0.05 * level).exp()].map(|at| at.floor() as i64);
                parts.push((key, [block.weight[lane], location, scale]));
            }
        }
        parts.sort_unstable_by_key(|part| part.0);
        let mut merged = Self::new(self.kernel);
        for alike in parts.chunk_by(|a, b| a.0 == b.0) {
            let weight: f64 = alike.iter().map(|(_, [weight, ..])| weight).sum();
            let mean = |of: &dyn Fn(f64, f64) -> f64| {
                alike.iter().map(|(_, [share, at, scale])| share * of(*at, *scale)).sum::<f64>()
                    / weight
            };
            let location = mean(&|at, _| at);
            let scale = mean(&|at, scale| (at - location).powi(2) + scale * scale).sqrt();
            merged.push(Component { weight, location, scale, shape: 0.0 });
        }
        merged
    }

    /// The weighted mean of a function of the components' locations and scales.
    #[inline(always)]
    pub fn average<S: Isa>(&self, isa: S, value: impl Fn(F4<S>, F4<S>) -> F4<S>) -> f64 {
        let [mut sum, mut total] = [isa.splat(0.0); 2];
        for block in &self.blocks {
            sum += value(isa.load(block.location), isa.load(block.scale)) * block.weight;
            total += block.weight;
        }
        sum.sum() / total.sum()
    }

    /// P(Y > y).
    pub fn survival(&self, y: f64) -> f64 {
        vectorised!(|isa| self.evaluate::<true, 1>(isa, [y], 1))[0].0.min(1.0)
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        self.quantiles([probability])[0]
    }

    /// Each is right to about 1e-5 of the probability in its tail, or 2e-4 for a sample.
    pub fn quantiles<const N: usize>(&self, probabilities: [f64; N]) -> [f64; N] {
        let heaviest = (0..self.count)
            .step_by(1 + self.count / 64)
            .map(|index| (&self.blocks[index / LANES], index % LANES))
            .max_by(|(a, i), (b, j)| a.weight[*i].total_cmp(&b.weight[*j]));
        let Some((block, lane)) = heaviest else { return [f64::NAN; N] };
        let scale = block.scale[lane];
        let (centre, spread) = match self.blocks.len() {
            ..=MOST_UNSAMPLED => {
                vectorised!(|isa| self.centre_and_spread(isa, block.location[lane]))
            }
            _ => (block.location[lane], scale),
        };
        let mut guesses = probabilities.map(|p| centre + spread * normal_quantile(p));
        // A sample of the components brings the guess near, so few passes over them all remain.
        if self.blocks.len() > MOST_UNSAMPLED {
            guesses = self.solve(probabilities, guesses, scale, (self.blocks.len() / 32) | 1);
        }
        self.solve(probabilities, guesses, scale, 1)
    }

    /// Those of a normal law that is near the mixture, if that has one mode.
    #[inline(always)]
    fn centre_and_spread(&self, isa: impl Isa, origin: f64) -> (f64, f64) {
        let [mut total, mut sum, mut squares, mut scales] = [isa.splat(0.0); 4];
        for block in &self.blocks {
            let (weight, offset) = (isa.load(block.weight), isa.load(block.location) - origin);
            (total, scales) = (total + weight, weight.mul_add(block.scale, scales));
            (sum, squares) =
                (weight.mul_add(offset, sum), (weight * offset).mul_add(offset, squares));
        }
        let [mean, square, scale] =
            [sum.sum(), squares.sum(), scales.sum()].map(|sum| sum / total.sum());
        (origin + mean, ((square - mean * mean).max(0.0) + scale * scale).sqrt())
    }

    fn solve<const N: usize>(
        &self,
        targets: [f64; N],
        start: [f64; N],
        scale: f64,
        stride: usize,
    ) -> [f64; N] {
        let precision = if self.is_sampled { 2e-2 } else { 3e-3 };
        let mut roots = start.map(|at| Root::new(at, scale, precision));
        for _ in 0..200 {
            let points = roots.map(|root| root.at);
            let values = vectorised!(|isa| self.evaluate::<true, N>(isa, points, stride));
            for ((root, target), (survival, density)) in roots.iter_mut().zip(targets).zip(values) {
                root.step(1.0 - target, survival, density);
            }
            if roots.iter().all(|root| root.is_found) {
                break;
            }
        }
        roots.map(|root| root.at)
    }

    /// Survival (if asked) and density at each point, over every `stride`-th block.
    #[inline(always)]
    fn evaluate<const SURVIVAL: bool, const N: usize>(
        &self,
        isa: impl Isa,
        points: [f64; N],
        stride: usize,
    ) -> [(f64, f64); N] {
        let mut total = isa.splat(0.0);
        let mut sums = [(total, total); N];
        for block in self.blocks.iter().step_by(stride) {
            let (weight, shape) = (isa.load(block.weight), isa.load(block.shape));
            let inverse_scale = 1.0 / isa.load(block.scale);
            let peak = match self.kernel {
                Kernel::Student => student::peak(shape),
                Kernel::SkewNormal => isa.splat((2.0 / PI).sqrt()),
                Kernel::Normal => isa.splat((0.5 / PI).sqrt()),
            } * (weight * inverse_scale);
            total += weight;
            for (sum, point) in sums.iter_mut().zip(points) {
                let z = (point - isa.load(block.location)) * inverse_scale;
                let (survival, height) = self.kernel.evaluate::<SURVIVAL, _>(z, shape);
                *sum = (survival.mul_add(weight, sum.0), height.mul_add(peak, sum.1));
            }
        }
        let mut values = [(0.0, 0.0); N];
        for (value, sum) in values.iter_mut().zip(sums) {
            *value = (sum.0.sum() / total.sum(), sum.1.sum() / total.sum());
        }
        values
    }
}

impl Kernel {
    #[inline(always)]
    pub fn survival<S: Isa>(self, z: F4<S>, shape: F4<S>) -> F4<S> {
        self.evaluate::<true, S>(z, shape).0
    }

    /// The survival function (if asked) and the density up to its constant.
    #[inline(always)]
    fn evaluate<const SURVIVAL: bool, S: Isa>(self, z: F4<S>, shape: F4<S>) -> (F4<S>, F4<S>) {
        match self {
            Kernel::Student => {
                let ln_spread = ((z * z).mul_add(1.0 / shape, 1.0)).ln();
                let height = ((shape + 1.0) * -0.5 * ln_spread).exp();
                (if SURVIVAL { student::survival(z, shape, ln_spread) } else { z }, height)
            }
            Kernel::SkewNormal => {
                let height = (-0.5 * z * z).exp() * normal::cdf(z * shape);
                (if SURVIVAL { skew_normal::survival(z, shape) } else { z }, height)
            }
            Kernel::Normal => (if SURVIVAL { normal::cdf(-z) } else { z }, (-0.5 * z * z).exp()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};

    use super::*;

    #[test]
    fn student_components_match_the_exact_law() {
        for df in [0.7, 2.0, 4.0, 7.5, 300.0] {
            let mut mixture = Mixture::new(Kernel::Student);
            mixture.push(Component { weight: 3.0, location: 1.0, scale: 2.0, shape: df });
            let exact = StudentsT::new(1.0, 2.0, df).unwrap();
            let (grid, mut densities) = ([-40.0, -3.0, 0.9, 1.0, 2.5, 9.0], [0.0; 6]);
            mixture.densities(&grid, &mut densities, &Control::default()).unwrap();
            for (y, density) in grid.into_iter().zip(densities) {
                assert!((mixture.survival(y) - exact.sf(y)).abs() < 2e-6);
                assert!((density / exact.pdf(y) - 1.0).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn quantiles_invert_the_survival_function() {
        let mut stream = crate::random::stream(3, 0);
        for kernel in [Kernel::Student, Kernel::SkewNormal, Kernel::Normal] {
            for count in [1, 2, 3, 9, 50, 2000] {
                let mut mixture = Mixture::new(kernel);
                for _ in 0..count {
                    mixture.push(Component {
                        weight: stream.random::<f64>().powi(4),
                        location: 40.0 * f64::from(stream.random_range(0..3)),
                        scale: stream.random_range(-3.0..2.0_f64).exp(),
                        shape: stream.random_range(1.0..9.0),
                    });
                }
                let probabilities = [0.001, 0.05, 0.5, 0.95];
                for (y, p) in mixture.quantiles(probabilities).into_iter().zip(probabilities) {
                    assert!((1.0 - mixture.survival(y) - p).abs() < 1e-4 * p, "{kernel:?} {p}");
                }
            }
        }
    }
}
