//! The few calls into faer. All are sequential, so that results do not depend on the threads.

use faer::linalg::solvers::Llt;
use faer::linalg::{matmul::matmul, triangular_solve::solve_lower_triangular_in_place};
use faer::{Accum, Mat, MatRef, Par, Side};

use crate::{Error, Result};

pub type View<'a> = MatRef<'a, f64>;

/// `sum += factor × left × right`.
pub fn add_product(sum: &mut Mat<f64>, factor: f64, left: View, right: View) {
    matmul(sum.as_mut(), Accum::Add, left, right, factor, Par::Seq);
}

pub fn product(left: View, right: View) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    add_product(&mut result, 1.0, left, right);
    result
}

pub fn cholesky(matrix: &Mat<f64>) -> Result<Llt<f64>> {
    let singular = |_| Error::Invalid("the trend's covariance is not positive definite".into());
    matrix.llt(Side::Lower).map_err(singular)
}

/// L⁻¹ `values`.
pub fn whiten(factor: &Llt<f64>, mut values: Mat<f64>) -> Mat<f64> {
    solve_lower_triangular_in_place(factor.L(), values.as_mut(), Par::Seq);
    values
}

pub fn squared_norms(points: View) -> Vec<f64> {
    points.col_iter().map(|point| point.iter().map(|x| x * x).sum()).collect()
}
