//! Summaries of draws. Labels are borrowed in whichever unsigned type they come.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadonlyArray3, PyUntypedArrayMethods,
};
use partita_core::Error;
use partita_core::summary::{self, Draws, Loss, convergence, psis};
use pyo3::prelude::*;

use crate::watch::{run, to_python};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(coclustering, module)?)?;
    module.add_function(wrap_pyfunction!(most_frequent, module)?)?;
    module.add_function(wrap_pyfunction!(point_estimate, module)?)?;
    module.add_function(wrap_pyfunction!(membership, module)?)?;
    module.add_function(wrap_pyfunction!(distances, module)?)?;
    module.add_function(wrap_pyfunction!(diagnose, module)?)?;
    module.add_function(wrap_pyfunction!(leave_one_out, module)?)
}

/// (draws, subjects).
#[derive(FromPyObject)]
enum Labels<'py> {
    U8(PyReadonlyArray2<'py, u8>),
    U16(PyReadonlyArray2<'py, u16>),
    U32(PyReadonlyArray2<'py, u32>),
}

type Table<'py> = Bound<'py, PyArray2<f64>>;

/// Runs the body off the GIL, with `$draws` bound to the labels in their own type.
macro_rules! with_draws {
    ($labels:expr, $threads:expr, |$draws:ident, $control:ident| $body:expr) => {
        with_draws!($labels, $threads, $draws, $control, $body, U8 U16 U32)
    };
    ($labels:expr, $threads:expr, $draws:ident, $control:ident, $body:expr, $($width:ident)*) => {
        match &$labels {$(
            Labels::$width(array) => {
                let $draws = Draws::new(row_major(array)?, array.shape()[1]).map_err(to_python)?;
                run(array.py(), $threads, |$control| $body)
            }
        )*}
    };
}

fn row_major<'a, T: numpy::Element, D: numpy::ndarray::Dimension>(
    array: &'a numpy::PyReadonlyArray<'_, T, D>,
) -> PyResult<&'a [T]> {
    let problem = || to_python(Error::Invalid("the array must be aligned and row-major".into()));
    array.as_slice().ok().filter(|_| array.is_c_contiguous()).ok_or_else(problem)
}

fn loss_named(name: &str) -> PyResult<Loss> {
    match name {
        "binder" => Ok(Loss::Binder),
        "vi" => Ok(Loss::VariationOfInformation),
        _ => Err(to_python(Error::Invalid(format!("{name:?} is not a loss")))),
    }
}

fn table(py: Python<'_>, values: Vec<f64>, rows: usize) -> PyResult<Table<'_>> {
    let columns = values.len() / rows.max(1);
    values.into_pyarray(py).reshape([rows, columns])
}

#[pyfunction]
fn coclustering<'py>(
    py: Python<'py>,
    labels: Labels<'py>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let shares =
        with_draws!(labels, threads, |draws, control| summary::coclustering(draws, control))?;
    let n = shares.len().isqrt();
    table(py, shares, n)
}

#[pyfunction]
fn most_frequent(
    labels: Labels<'_>,
    most: usize,
    threads: Option<usize>,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    with_draws!(labels, threads, |draws, control| summary::most_frequent(draws, most, control))
}

#[pyfunction]
fn point_estimate<'py>(
    py: Python<'py>,
    labels: Labels<'py>,
    loss: &str,
    search: bool,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let loss = loss_named(loss)?;
    let estimate = with_draws!(labels, threads, |draws, control| match search {
        true => summary::search(draws, loss, control),
        false => summary::best_sampled(draws, loss, control),
    })?;
    Ok(estimate.into_pyarray(py))
}

#[pyfunction]
fn membership<'py>(
    labels: Labels<'py>,
    partition: PyReadonlyArray1<'py, u32>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let (py, partition) = (partition.py(), row_major(&partition)?);
    let shares = with_draws!(labels, threads, |draws, control| summary::membership(
        draws, partition, control
    ))?;
    table(py, shares, partition.len())
}

#[pyfunction]
fn distances<'py>(
    labels: Labels<'py>,
    partition: PyReadonlyArray1<'py, u32>,
    loss: &str,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, partition, loss) = (partition.py(), row_major(&partition)?, loss_named(loss)?);
    let distances = with_draws!(labels, threads, |draws, control| summary::distances(
        draws, partition, loss, control
    ))?;
    Ok(distances.into_pyarray(py))
}

#[pyfunction]
fn diagnose(
    traces: PyReadonlyArray3<'_, f64>,
    threads: Option<usize>,
) -> PyResult<Vec<(f64, f64)>> {
    let (values, chains, draws) = (row_major(&traces)?, traces.shape()[1], traces.shape()[2]);
    run(traces.py(), threads, |control| convergence::diagnose(values, chains, draws, control))
}

#[pyfunction]
fn leave_one_out<'py>(
    log_likelihood: PyReadonlyArray2<'py, f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let (py, n) = (log_likelihood.py(), log_likelihood.shape()[1]);
    let values = row_major(&log_likelihood)?;
    let subjects = run(py, threads, |control| psis::leave_one_out(values, n, control))?;
    let row =
        |s: &psis::Pointwise| [s.smoothed, s.unsmoothed, s.waic, s.pareto_k, s.effective_draws];
    table(py, subjects.iter().flat_map(row).collect(), n)
}
