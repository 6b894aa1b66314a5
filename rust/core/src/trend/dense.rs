//! The few calls into faer. All are sequential, so that results do not depend on the threads.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Llt;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::{matmul::matmul, triangular_solve::solve_lower_triangular_in_place};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use crate::{Error, Result};

pub type View<'a> = MatRef<'a, f64>;

/// `sum += factor × left × right`.
pub fn add_product(sum: MatMut<f64>, factor: f64, left: View, right: View) {
    matmul(sum, Accum::Add, left, right, factor, Par::Seq);
}

pub fn product(left: View, right: View) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    matmul(result.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    result
}

fn singular<E>(_: E) -> Error {
    Error::Invalid("the trend's covariance is not positive definite".into())
}

/// Reads the lower triangle alone.
pub fn cholesky(matrix: &Mat<f64>) -> Result<Llt<f64>> {
    matrix.llt(Side::Lower).map_err(singular)
}

/// Replaces a lower triangle by the whole inverse, and returns the log determinant.
pub fn invert(mut matrix: MatMut<f64>, mut scratch: MatMut<f64>) -> Result<f64> {
    use BlockStructure::{TriangularLower as Lower, TriangularUpper as Upper};
    let rows = matrix.nrows();
    let mut buffer =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(rows, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(matrix.as_mut(), Default::default(), Par::Seq, stack, Default::default())
        .map_err(singular)?;
    let log_determinant = (0..rows).map(|i| 2.0 * matrix[(i, i)].ln()).sum();
    invert_lower_triangular(scratch.as_mut(), matrix.as_ref(), Par::Seq);
    let root = scratch.as_ref();
    triangular::matmul(
        matrix.as_mut(),
        Lower,
        Accum::Replace,
        root.transpose(),
        Upper,
        root,
        Lower,
        1.0,
        Par::Seq,
    );
    (0..rows).for_each(|j| (0..j).for_each(|i| matrix[(i, j)] = matrix[(j, i)]));
    Ok(log_determinant)
}

/// L⁻¹ `values`.
pub fn whiten(factor: &Llt<f64>, mut values: Mat<f64>) -> Mat<f64> {
    solve_lower_triangular_in_place(factor.L(), values.as_mut(), Par::Seq);
    values
}

pub fn squared_norms(points: View) -> Vec<f64> {
    points.col_iter().map(|point| point.iter().map(|x| x * x).sum()).collect()
}
