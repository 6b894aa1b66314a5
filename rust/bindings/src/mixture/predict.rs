//! Rebuilt draws, kept between calls. Every result is a flat array, row after row.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use partita_core::model::{Model, Settings};
use partita_core::predict::{self, Draws, Labels, Stored, Waiting};
use pyo3::prelude::*;

use super::inputs::{Arrays, parse};
use crate::watch;

#[derive(FromPyObject)]
enum LabelArray<'py> {
    Narrow(PyReadonlyArray2<'py, u8>),
    Medium(PyReadonlyArray2<'py, u16>),
    Wide(PyReadonlyArray2<'py, u32>),
}

impl LabelArray<'_> {
    fn labels(&self) -> PyResult<Labels<'_>> {
        Ok(match self {
            Self::Narrow(array) => Labels::Narrow(array.as_slice()?, array.shape()[1]),
            Self::Medium(array) => Labels::Medium(array.as_slice()?, array.shape()[1]),
            Self::Wide(array) => Labels::Wide(array.as_slice()?, array.shape()[1]),
        })
    }
}

/// The sampler's record of all chains, and which of its draws to use.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Record<'py> {
    clusters: PyReadonlyArray1<'py, u32>,
    globals: PyReadonlyArray1<'py, f64>,
    parameters: PyReadonlyArray1<'py, f64>,
    chosen: PyReadonlyArray1<'py, u32>,
    seed: u64,
}

/// The fields of `partita.mixture.gaps.Waiting`.
#[derive(FromPyObject)]
struct WaitingArrays<'py> {
    rows: Arrays<'py>,
    waited: PyReadonlyArray1<'py, f64>,
    known: Option<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>)>,
}

type Flat<'py> = PyResult<Bound<'py, PyArray1<f64>>>;
type Values = partita_core::Result<Vec<f64>>;

#[pyclass(frozen, module = "partita._core")]
pub struct Predictor {
    settings: Settings,
    arrays: Py<PyAny>,
    labels: Py<PyAny>,
    draws: Draws,
    threads: Option<usize>,
}

impl Predictor {
    fn run<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(predict::Predictor) -> Values + Send,
    ) -> Flat<'py> {
        let (arrays, labels): (Arrays, LabelArray) =
            (self.arrays.extract(py)?, self.labels.extract(py)?);
        let (subjects, labels) = (arrays.subjects()?, labels.labels()?);
        let values = watch::run(py, self.threads, |control| {
            let model = Model::new(&self.settings, subjects)?;
            work(predict::Predictor { model: &model, draws: &self.draws, labels, control })
        })?;
        Ok(values.into_pyarray(py))
    }

    fn run_waiting<'py>(
        &self,
        py: Python<'py>,
        arrays: WaitingArrays,
        work: impl FnOnce(predict::Predictor, &Waiting) -> Values + Send,
    ) -> Flat<'py> {
        let known = match &arrays.known {
            Some((ids, seen)) => Some((ids.as_slice()?, seen.as_slice()?)),
            None => None,
        };
        let waiting =
            Waiting { rows: &arrays.rows.subjects()?, waited: arrays.waited.as_slice()?, known };
        self.run(py, |predictor| work(predictor, &waiting))
    }
}

#[pymethods]
impl Predictor {
    #[new]
    fn new(
        settings: &str,
        arrays: Bound<'_, PyAny>,
        labels: Bound<'_, PyAny>,
        record: Record,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let settings = parse(settings)?;
        let (tables, label_array): (Arrays, LabelArray) = (arrays.extract()?, labels.extract()?);
        let (subjects, chosen) = (tables.subjects()?, record.chosen.as_slice()?);
        let stored = Stored {
            labels: label_array.labels()?,
            clusters: record.clusters.as_slice()?,
            globals: record.globals.as_slice()?,
            parameters: record.parameters.as_slice()?,
            seed: record.seed,
        };
        let draws = watch::run(arrays.py(), threads, |control| {
            Draws::new(&Model::new(&settings, subjects)?, &stored, chosen, control)
        })?;
        Ok(Self { settings, arrays: arrays.unbind(), labels: labels.unbind(), draws, threads })
    }

    fn responses<'py>(&self, py: Python<'py>, new: Arrays, level: f64) -> Flat<'py> {
        let new = new.subjects()?;
        self.run(py, |predictor| predictor.responses(&new, level))
    }

    fn levels<'py>(&self, py: Python<'py>, new: Arrays, values: Vec<f64>, level: f64) -> Flat<'py> {
        let new = new.subjects()?;
        self.run(py, |predictor| predictor.levels(&new, &values, level))
    }

    fn densities<'py>(&self, py: Python<'py>, new: Arrays, grid: Vec<f64>) -> Flat<'py> {
        let new = new.subjects()?;
        self.run(py, |predictor| predictor.densities(&new, &grid))
    }

    fn assignments<'py>(
        &self,
        py: Python<'py>,
        new: Arrays,
        estimate: PyReadonlyArray1<u32>,
    ) -> Flat<'py> {
        let (new, estimate) = (new.subjects()?, estimate.as_slice()?);
        self.run(py, |predictor| predictor.assignments(&new, estimate))
    }

    fn matched_parameters<'py>(
        &self,
        py: Python<'py>,
        estimate: PyReadonlyArray1<u32>,
    ) -> Flat<'py> {
        let estimate = estimate.as_slice()?;
        self.run(py, |predictor| predictor.matched_parameters(estimate))
    }

    fn left_out<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> Flat<'py> {
        self.run(py, |predictor| predictor.left_out(start..stop))
    }

    fn gap_quantiles<'py>(&self, py: Python<'py>, waiting: WaitingArrays, level: f64) -> Flat<'py> {
        self.run_waiting(py, waiting, |predictor, waiting| predictor.gap_quantiles(waiting, level))
    }

    fn gap_curves<'py>(
        &self,
        py: Python<'py>,
        waiting: WaitingArrays,
        grid: Vec<f64>,
        is_density: bool,
    ) -> Flat<'py> {
        self.run_waiting(py, waiting, |predictor, waiting| {
            predictor.gap_curves(waiting, &grid, is_density)
        })
    }

    fn events<'py>(
        &self,
        py: Python<'py>,
        waiting: WaitingArrays,
        window: f64,
        log_unit: (f64, f64),
    ) -> Flat<'py> {
        self.run_waiting(py, waiting, |predictor, waiting| {
            predictor.events(waiting, window, log_unit)
        })
    }
}
