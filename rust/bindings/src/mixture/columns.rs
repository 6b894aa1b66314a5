//! A fitted mixture of a table's columns. Every result is a matrix with a row for each row given.

use numpy::{IntoPyArray, PyArray2, PyArrayLike2, PyArrayMethods};
use partita_core::random::stream;
use partita_core::response::columns::{self, Rows};
use pyo3::prelude::*;

use super::inputs::{Named, Tables, flattened, parse};
use crate::watch::{self, to_python};

type Output<'py> = PyResult<Bound<'py, PyArray2<f64>>>;

#[pyclass(frozen, module = "partita._core")]
pub struct Mixtures {
    mixtures: columns::Mixtures,
    threads: Option<usize>,
}

impl Mixtures {
    fn run<'py>(
        &self,
        py: Python<'py>,
        tables: &Tables,
        labels: Option<&[u32]>,
        work: impl FnOnce(Rows, &partita_core::Control) -> partita_core::Result<Vec<f64>> + Send,
    ) -> Output<'py> {
        let inputs = tables.subjects()?.inputs;
        let table = inputs.required("columns").map_err(to_python)?;
        let values = watch::run(py, self.threads, |control| work(Rows { table, labels }, control))?;
        matrix(py, values, table.rows())
    }
}

fn matrix(py: Python<'_>, values: Vec<f64>, rows: usize) -> Output<'_> {
    let width = values.len() / rows.max(1);
    values.into_pyarray(py).reshape([rows, width])
}

#[pymethods]
impl Mixtures {
    #[new]
    fn new(
        settings: &str,
        cohesion: &str,
        clusters: Vec<usize>,
        unknowns: Named,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (settings, process) = (parse(settings)?, parse(cohesion)?);
        let mixtures = columns::Mixtures::new(settings, &process, &clusters, flattened(&unknowns));
        Ok(Self { mixtures: mixtures.map_err(to_python)?, threads })
    }

    fn log_densities<'py>(
        &self,
        py: Python<'py>,
        rows: Tables,
        labels: Option<PyArrayLike2<u32>>,
    ) -> Output<'py> {
        let labels: Option<Vec<u32>> = labels.map(|all| all.as_array().iter().copied().collect());
        self.run(py, &rows, labels.as_deref(), |rows, c| self.mixtures.ln_densities(rows, c))
    }

    fn assignments<'py>(
        &self,
        py: Python<'py>,
        rows: Tables,
        matches: Vec<usize>,
        groups: usize,
    ) -> Output<'py> {
        self.run(py, &rows, None, |rows, c| self.mixtures.assignments(rows, &matches, groups, c))
    }

    fn imputations<'py>(&self, py: Python<'py>, rows: Tables) -> Output<'py> {
        self.run(py, &rows, None, |rows, control| self.mixtures.imputations(rows, control))
    }

    fn simulate<'py>(&self, py: Python<'py>, rows: usize, seed: u64) -> Output<'py> {
        let work = |control: &_| self.mixtures.simulate(rows, &mut stream(seed, 0), control);
        matrix(py, watch::run(py, Some(1), work)?, rows)
    }
}
