//! Small symmetric matrices: dense ones, and four at a time as packed lower triangles.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::lanes::{F4, Isa, Operand, Quad};
use crate::random::Stream;

pub type Matrix = DMatrix<f64>;
pub type Vector = DVector<f64>;

/// Evaluates the body with `$size` as a constant where it is small, so that its loops unroll.
#[macro_export]
macro_rules! unrolled {
    ($size:ident => $body:expr) => {
        $crate::unrolled!($size => $body; 1 2 3 4 5 6)
    };
    ($size:ident => $body:expr; $($small:literal)*) => {
        match $size {
            $($small => {
                let $size = $small;
                $body
            })*
            _ => $body,
        }
    };
}

#[inline(always)]
pub const fn packed_len(size: usize) -> usize {
    size * (size + 1) / 2
}

pub fn unpack(size: usize, packed: impl Fn(usize) -> f64) -> Matrix {
    Matrix::from_fn(size, size, |a, b| packed(packed_len(a.max(b)) + a.min(b)))
}

/// The Cholesky factor of a matrix that is positive definite but for rounding.
pub fn factor(matrix: Matrix) -> Cholesky<f64, Dyn> {
    let largest = (0..matrix.nrows()).fold(0.0, |top, at| matrix[(at, at)].max(top));
    let pivot = (largest * f64::EPSILON).max(f64::MIN_POSITIVE);
    Cholesky::new_with_substitute(matrix, pivot).expect("the substitute pivot is positive")
}

/// Replaces a packed lower triangle by its Cholesky factor, with no allocation.
#[inline]
pub fn factor_packed(packed: &mut [f64], size: usize) {
    for row in 0..size {
        let (above, rest) = packed.split_at_mut(packed_len(row));
        let (entries, diagonal) = rest[..=row].split_at_mut(row);
        solve_packed(above, entries);
        let least = (diagonal[0] * f64::EPSILON).max(f64::MIN_POSITIVE);
        diagonal[0] = (diagonal[0] - dot(entries, entries)).max(least).sqrt();
    }
}

/// Replaces `values` by L⁻¹ `values`, for a packed factor L.
#[inline]
pub fn solve_packed(factor: &[f64], values: &mut [f64]) {
    for row in 0..values.len() {
        let entries = &factor[packed_len(row)..][..=row];
        values[row] = (values[row] - dot(&entries[..row], values)) / entries[row];
    }
}

/// The same for the transpose of L.
#[inline]
pub fn solve_packed_transposed(factor: &[f64], values: &mut [f64]) {
    for row in (0..values.len()).rev() {
        let entries = &factor[packed_len(row)..][..=row];
        values[row] /= entries[row];
        (0..row).for_each(|column| values[column] -= entries[column] * values[row]);
    }
}

/// The packed inverse, as the Gram matrix of the inverse factor. Unlike an inverse solved column
/// by column, this keeps the small eigenvalues of an ill-conditioned matrix.
pub fn packed_inverse(factor: &Cholesky<f64, Dyn>) -> Vec<f64> {
    let (size, lower) = (factor.l_dirty().nrows(), factor.l_dirty().as_slice());
    let mut root = vec![0.0; size * size];
    for (first, column) in root.chunks_exact_mut(size).enumerate() {
        column[first] = 1.0;
        for at in first..size {
            let (known, entries) =
                (column[at] / lower[at * size + at], &lower[at * size..][at + 1..size]);
            column[at] = known;
            column[at + 1..]
                .iter_mut()
                .zip(entries)
                .for_each(|(value, entry)| *value -= known * entry);
        }
    }
    let mut packed = Vec::with_capacity(packed_len(size));
    for row in 0..size {
        let tail = |column: usize| &root[column * size..][row..size];
        packed.extend((0..=row).map(|column| dot(tail(row), tail(column))));
    }
    packed
}

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn standard_normal(size: usize, stream: &mut Stream) -> Vector {
    Vector::from_fn(size, |_, _| stream.sample(StandardNormal))
}

/// A draw from the normal law with log density x′ `gradient` − x′ `precision` x / 2.
pub fn draw_normal(precision: Matrix, gradient: &Vector, stream: &mut Stream) -> Vector {
    let factor = factor(precision);
    let lower = factor.l_dirty();
    let whitened = lower.solve_lower_triangular_unchecked(gradient);
    lower.tr_solve_lower_triangular_unchecked(&(whitened + standard_normal(gradient.len(), stream)))
}

/// Σ coefficients × x, in each lane.
#[inline(always)]
pub fn linear_form<S: Isa>(isa: S, coefficients: &[Quad], x: &[f64]) -> F4<S> {
    let mut sum = isa.splat(0.0);
    for (&coefficient, &value) in coefficients[..x.len()].iter().zip(x) {
        sum = isa.load(coefficient).mul_add(value, sum);
    }
    sum
}

/// x′ A x, in each lane.
#[inline(always)]
pub fn quadratic_form<S: Isa>(isa: S, packed: &[Quad], x: &[impl Operand<S>]) -> F4<S> {
    let packed = &packed[..packed_len(x.len())];
    let mut half = isa.splat(0.0);
    for row in 0..x.len() {
        let entries = &packed[packed_len(row)..][..=row];
        let mut inner = isa.load(entries[row]) * (x[row].lanes(isa) * 0.5);
        for column in 0..row {
            inner = isa.load(entries[column]).mul_add(x[column], inner);
        }
        half = inner.mul_add(x[row], half);
    }
    half + half
}

/// Writes A x to `product` and returns x′ A x, in each lane.
#[inline(always)]
pub fn multiply<S: Isa>(
    isa: S,
    packed: &[Quad],
    x: &[impl Operand<S>],
    product: &mut [F4<S>],
) -> F4<S> {
    let (packed, product) = (&packed[..packed_len(x.len())], &mut product[..x.len()]);
    for row in 0..x.len() {
        let entries = &packed[packed_len(row)..][..=row];
        let mut inner = isa.load(entries[row]) * x[row];
        for column in 0..row {
            let entry = isa.load(entries[column]);
            inner = entry.mul_add(x[column], inner);
            product[column] = entry.mul_add(x[row], product[column]);
        }
        product[row] = inner;
    }
    let mut form = isa.splat(0.0);
    for row in 0..x.len() {
        form = product[row].mul_add(x[row], form);
    }
    form
}

/// A += weight × v v′, in each lane.
#[inline(always)]
pub fn add_outer<S: Isa>(packed: &mut [Quad], v: &[F4<S>], weight: F4<S>) {
    let packed = &mut packed[..packed_len(v.len())];
    for row in 0..v.len() {
        let scaled = v[row] * weight;
        for (entry, &other) in packed[packed_len(row)..][..=row].iter_mut().zip(v) {
            *entry = scaled.mul_add(other, *entry).quad();
        }
    }
}

/// Room for a few vectors, on the stack if they are few enough.
pub struct Scratch<S: Isa> {
    stack: [F4<S>; 12],
    heap: Vec<F4<S>>,
}

impl<S: Isa> Scratch<S> {
    #[inline(always)]
    pub fn new(isa: S) -> Self {
        Self { stack: [isa.splat(0.0); 12], heap: Vec::new() }
    }

    #[inline(always)]
    pub fn take(&mut self, size: usize) -> &mut [F4<S>] {
        if size <= self.stack.len() {
            return &mut self.stack[..size];
        }
        self.heap.resize(size, self.stack[0]);
        &mut self.heap
    }
}
