//! Curves. Settings cross as JSON, and everything else as named arrays.

use numpy::ndarray::{ArrayD, IxDyn};
use numpy::{Element, IntoPyArray, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2};
use partita_core::Error;
use partita_core::curves::draws::Draws;
use partita_core::curves::model::Model;
use partita_core::curves::{Polynomial, TERMS};
use partita_core::summary::Loss;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::watch::to_python;

mod model;
mod posterior;

type Input<'py, T> = PyReadonlyArray1<'py, T>;
type Output<'py, T> = Bound<'py, PyArrayDyn<T>>;
type Named<'py> = Bound<'py, PyDict>;
type Threads = Option<usize>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<model::CurveData>()?;
    module.add_class::<model::CurveModel>()?;
    module.add_class::<posterior::CurveRuns>()?;
    module.add_class::<posterior::CurveSolution>()
}

fn invalid(error: impl ToString) -> PyErr {
    to_python(Error::Invalid(error.to_string()))
}

fn vector<T: Element + Copy>(array: &Input<T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// `values`, by rows, as an array of this shape.
fn shaped<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<Output<'py, T>> {
    Ok(ArrayD::from_shape_vec(IxDyn(shape), values).map_err(invalid)?.into_pyarray(py))
}

fn tails(level: f64) -> [f64; 2] {
    [0.5 * (1.0 - level), 0.5 * (1.0 + level)]
}

fn loss_named(name: &str) -> PyResult<Loss> {
    serde_json::from_value(name.into()).map_err(invalid)
}

fn polynomials(array: &PyReadonlyArray2<f64>) -> PyResult<Vec<Polynomial>> {
    let array = array.as_array();
    match array.ncols() {
        0 => Ok(Vec::new()),
        TERMS => Ok(array.outer_iter().map(|row| std::array::from_fn(|j| row[j])).collect()),
        _ => Err(invalid("a run has 8 coefficients or none")),
    }
}

/// (runs, 8), or (runs, 0) for a family that samples none.
fn polynomials_out(
    py: Python<'_>,
    values: Vec<Polynomial>,
    runs: usize,
) -> PyResult<Output<'_, f64>> {
    let width = if values.is_empty() { 0 } else { TERMS };
    shaped(py, values.into_flattened(), &[runs, width])
}

#[derive(FromPyObject)]
struct DrawsIn<'py> {
    k: Input<'py, u32>,
    ends: Input<'py, u32>,
    coefficients: PyReadonlyArray2<'py, f64>,
}

impl DrawsIn<'_> {
    fn checked(&self, model: &Model) -> PyResult<Draws> {
        let coefficients = polynomials(&self.coefficients)?;
        let draws = Draws { counts: vector(&self.k), ends: vector(&self.ends), coefficients };
        draws.checked(model).map_err(to_python)
    }
}

fn draws_out(py: Python<'_>, draws: Draws) -> PyResult<Named<'_>> {
    let named = PyDict::new(py);
    named.set_item("coefficients", polynomials_out(py, draws.coefficients, draws.ends.len())?)?;
    named.set_item("k", draws.counts.into_pyarray(py))?;
    named.set_item("ends", draws.ends.into_pyarray(py))?;
    Ok(named)
}
