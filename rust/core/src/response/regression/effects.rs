//! Random effects: a subject's row gains s z′Λu, with u standard normal and s its cluster's noise.
//!
//! Scaling by s keeps the regression conjugate: once a subject's rows are whitened, every collapsed
//! move integrates u out. Each entry of the triangular Λ has a Cauchy prior.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::error::require;
use crate::math::matrix::{self, dot, packed_len};
use crate::math::slice;
use crate::random::Stream;
use crate::table::Table;
use crate::{Result, unrolled};

const MOST: usize = 6;

/// How many entries of Λ one update draws.
const ENTRIES_AT_ONCE: usize = 3;

/// The largest entry of Λ over its scale, as an inverse hyperbolic sine.
const FARTHEST: f64 = 10.0;

/// One value for each effect, then zeros.
pub type Small = [f64; MOST];
pub type Packed = [f64; packed_len(MOST)];

pub struct Effects {
    design: Table,
    scales: Vec<f64>,
    /// Each subject's packed Z′Z.
    grams: Vec<f64>,
}

/// The effects under one Λ.
#[derive(Clone, Copy)]
pub struct Loaded<'e> {
    pub effects: &'e Effects,
    pub root: &'e [f64],
}

/// A normal law for u, by the factor of its precision and its mean times that factor.
#[derive(Clone, Copy)]
pub struct Normal {
    size: usize,
    factor: Packed,
    whitened: Small,
}

impl Normal {
    /// The standard normal prior, times exp(u′ `moment` − u′ `gram` u / 2).
    #[inline(always)]
    pub fn new(size: usize, mut gram: Packed, mut moment: Small) -> Self {
        (0..size).for_each(|index| gram[packed_len(index + 1) - 1] += 1.0);
        matrix::factor_packed(&mut gram, size);
        matrix::solve_packed(&gram, &mut moment[..size]);
        Self { size, factor: gram, whitened: moment }
    }

    /// The mean, moved by this many standard deviations in each direction.
    #[inline]
    pub fn at(&self, shock: Small) -> Small {
        let mut point: Small = std::array::from_fn(|index| self.whitened[index] + shock[index]);
        matrix::solve_packed_transposed(&self.factor, &mut point[..self.size]);
        point
    }

    pub fn shock(&self, stream: &mut Stream) -> Small {
        std::array::from_fn(
            |index| if index < self.size { stream.sample(StandardNormal) } else { 0.0 },
        )
    }

    /// Half the log determinant of the precision.
    #[inline]
    pub fn ln_root_determinant(&self) -> f64 {
        (1..=self.size).map(|row| self.factor[packed_len(row) - 1]).product::<f64>().ln()
    }
}

/// Adds `weight` v v′ to a packed matrix.
#[inline]
pub fn add_outer(packed: &mut [f64], values: &[f64], weight: f64) {
    for (row, value) in values.iter().enumerate() {
        let entries = packed[packed_len(row)..][..=row].iter_mut();
        entries.zip(values).for_each(|(entry, other)| *entry += weight * value * other);
    }
}

impl Effects {
    pub fn new(design: Table, scales: Vec<f64>) -> Result<Self> {
        let size = design.width();
        require(
            size == scales.len() && size <= MOST,
            "the random effects do not match their prior",
        )?;
        let mut grams = vec![0.0; design.subjects() * packed_len(size)];
        for (subject, gram) in grams.chunks_exact_mut(packed_len(size)).enumerate() {
            design.rows_of(subject).for_each(|row| add_outer(gram, design.row(row), 1.0));
        }
        Ok(Self { design, scales, grams })
    }

    pub fn size(&self) -> usize {
        self.scales.len()
    }

    pub fn starting_root(&self) -> Vec<f64> {
        let row = |row: usize| {
            (0..=row).map(move |column| if column == row { self.scales[row] } else { 0.0 })
        };
        (0..self.size()).flat_map(row).collect()
    }

    /// Z′r for a subject whose rows have these residuals, in units of the noise.
    pub fn moment(&self, subject: usize, residual: impl Fn(usize) -> f64) -> Small {
        let mut moment = Small::default();
        for row in self.design.rows_of(subject) {
            let residual = residual(row);
            moment.iter_mut().zip(self.design.row(row)).for_each(|(sum, z)| *sum += z * residual);
        }
        moment
    }

    /// Draws some entries of Λ, with every u integrated out.
    pub fn update_root(&self, root: &mut [f64], moments: &[(usize, Small)], stream: &mut Stream) {
        let width = (12.0 / (moments.len() as f64).sqrt()).min(2.0);
        let first = stream.random_range(0..root.len());
        for entry in
            (first..first + ENTRIES_AT_ONCE.min(root.len())).map(|at| at % packed_len(self.size()))
        {
            let scale = self.scales[(1..).take_while(|&row| packed_len(row) <= entry).count()];
            // On this scale the Cauchy density is 1 / cosh.
            let ln_density = |x: f64| {
                if x.abs() > FARTHEST {
                    return f64::NEG_INFINITY;
                }
                let mut trial = Packed::default();
                trial[..root.len()].copy_from_slice(root);
                trial[entry] = scale * x.sinh();
                let loaded = Loaded { effects: self, root: &trial };
                let laws =
                    moments.iter().map(|(subject, moment)| loaded.posterior(*subject, moment));
                let fit = laws
                    .map(|law| 0.5 * dot(&law.whitened, &law.whitened) - law.ln_root_determinant());
                fit.sum::<f64>() - x.cosh().ln()
            };
            root[entry] = scale
                * slice::update((root[entry] / scale).asinh(), width, stream, ln_density).sinh();
        }
    }
}

impl Loaded<'_> {
    /// Λ′z.
    #[inline(always)]
    pub fn loadings_of(&self, z: &[f64]) -> Small {
        let mut loadings = Small::default();
        for (row, value) in z.iter().enumerate() {
            let entries = &self.root[packed_len(row)..][..=row];
            loadings.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry * value);
        }
        loadings
    }

    #[inline]
    pub fn loadings(&self, row: usize) -> Small {
        let (z, size) = (self.effects.design.row(row), self.effects.size());
        unrolled!(size => self.loadings_of(&z[..size]); 1 2)
    }

    /// The law of a subject's u, given its [`Effects::moment`].
    #[inline]
    pub fn posterior(&self, subject: usize, moment: &Small) -> Normal {
        let size = self.effects.size();
        unrolled!(size => self.posterior_of(size, subject, moment); 1 2)
    }

    #[inline(always)]
    fn posterior_of(&self, size: usize, subject: usize, moment: &Small) -> Normal {
        let gram = &self.effects.grams[subject * packed_len(size)..];
        let mut loaded = Packed::default();
        for row in 0..size {
            let line: Small = std::array::from_fn(|at| {
                if at < size { gram[packed_len(at.max(row)) + at.min(row)] } else { 0.0 }
            });
            let product = self.loadings_of(&line[..size]);
            for a in 0..=row {
                (0..=a).for_each(|b| {
                    loaded[packed_len(a) + b] += self.root[packed_len(row) + a] * product[b]
                });
            }
        }
        Normal::new(size, loaded, self.loadings_of(&moment[..size]))
    }

    /// A subject's rows with loadings A for which its covariance's inverse is I − A A′.
    pub fn whitened_loadings(self, subject: usize) -> impl Iterator<Item = (usize, Small)> {
        let law = self.posterior(subject, &Small::default());
        self.effects.design.rows_of(subject).map(move |row| {
            let mut loadings = self.loadings(row);
            matrix::solve_packed(&law.factor, &mut loadings[..law.size]);
            (row, loadings)
        })
    }

    /// Each subject's rows times the inverse of their covariance.
    pub fn divide(&self, raw: &Table) -> Table {
        let size = self.effects.size();
        unrolled!(size => self.divide_by(size, raw); 1 2)
    }

    #[inline(always)]
    fn divide_by(&self, size: usize, raw: &Table) -> Table {
        let (mut divided, mut rows) = (raw.clone(), Vec::new());
        let (mut editor, mut sums) = (divided.edit(), vec![Small::default(); raw.width()]);
        for subject in 0..raw.subjects() {
            rows.clear();
            rows.extend(self.whitened_loadings(subject));
            sums.fill(Small::default());
            for (row, loadings) in &rows {
                for (sums, value) in sums.iter_mut().zip(raw.row(*row)) {
                    (0..size).for_each(|at| sums[at] += loadings[at] * value);
                }
            }
            for (row, loadings) in &rows {
                let out = editor.row(*row).iter_mut().zip(&sums);
                out.for_each(|(out, sums)| *out -= dot(&loadings[..size], sums));
            }
        }
        divided
    }

    /// Writes each row less what its subject's earlier rows predict of it, over its standard
    /// deviation, as a Kalman filter does. Returns the logarithm of that map's Jacobian.
    pub fn whiten(&self, raw: &Table, whitened: &mut Table) -> f64 {
        let size = self.effects.size();
        unrolled!(size => self.filter(size, raw, whitened); 1 2)
    }

    #[inline(always)]
    fn filter(&self, size: usize, raw: &Table, whitened: &mut Table) -> f64 {
        let (mut editor, mut ln_jacobian) = (whitened.edit(), 0.0);
        let mut means = vec![0.0; size * raw.width()];
        for subject in 0..raw.subjects() {
            let mut covariance = [Small::default(); MOST];
            (0..size).for_each(|at| covariance[at][at] = 1.0);
            means.fill(0.0);
            let mut determinant = 1.0;
            for row in raw.rows_of(subject) {
                let loadings = &self.loadings_of(&self.effects.design.row(row)[..size])[..size];
                let gain = &mut Small::default()[..size];
                (0..size).for_each(|index| gain[index] = dot(loadings, &covariance[index]));
                let variance = 1.0 + dot(gain, loadings).max(0.0);
                let (inverse, unit) = (variance.recip(), variance.sqrt().recip());
                let columns = raw.row(row).iter().zip(means.chunks_exact_mut(size));
                for (out, (value, mean)) in editor.row(row).iter_mut().zip(columns) {
                    let innovation = value - dot(mean, loadings);
                    (0..size).for_each(|at| mean[at] += gain[at] * innovation * inverse);
                    *out = innovation * unit;
                }
                for (line, left) in covariance.iter_mut().zip(&*gain) {
                    (0..size).for_each(|at| line[at] -= left * gain[at] * inverse);
                }
                determinant *= variance;
            }
            ln_jacobian -= 0.5 * f64::ln(determinant);
        }
        ln_jacobian
    }
}
