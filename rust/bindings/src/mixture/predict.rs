//! Rebuilt draws, kept between calls. Every result is a matrix with a row for each case or draw.

use std::sync::Arc;

use numpy::{
    IntoPyArray, PyArray2, PyArrayLike1, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
};
use partita_core::predict::{self, Draws, Labels, Results, Stored};
use pyo3::prelude::*;

use super::inputs::{Named, Tables, flattened};
use super::model::Model;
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
    clusters: PyArrayLike1<'py, u32>,
    patches: PyArrayLike1<'py, u32>,
    cluster_of: PyArrayLike1<'py, u32>,
    unknowns: Named<'py>,
    chosen: Vec<u32>,
    seed: u64,
}

type Output<'py> = PyResult<Bound<'py, PyArray2<f64>>>;

#[pyclass(frozen, module = "partita._core")]
pub struct Predictor {
    model: Arc<partita_core::model::Model>,
    labels: Py<PyAny>,
    draws: Draws,
    threads: Option<usize>,
}

impl Predictor {
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(predict::Predictor) -> partita_core::Result<Results> + Send,
    ) -> Output<'py> {
        let labels: LabelArray = self.labels.extract(py)?;
        let labels = labels.labels()?;
        let Results { values, shape } = watch::run(py, self.threads, |control| {
            work(predict::Predictor { model: &self.model, draws: &self.draws, labels, control })
        })?;
        values.into_pyarray(py).reshape(shape)
    }
}

#[pymethods]
impl Predictor {
    #[new]
    fn new(
        model: &Model,
        labels: Bound<'_, PyAny>,
        record: Record,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (model, label_array): (_, LabelArray) = (model.0.clone(), labels.extract()?);
        let [clusters, patches, cluster_of] =
            [&record.clusters, &record.patches, &record.cluster_of]
                .map(|array| array.as_array().to_vec());
        let stored = Stored {
            labels: label_array.labels()?,
            clusters: &clusters,
            patches: &patches,
            cluster_of: &cluster_of,
            unknowns: flattened(&record.unknowns),
            seed: record.seed,
        };
        let chosen = &record.chosen;
        let draws = watch::run(labels.py(), threads, |control| {
            Draws::new(&model, stored, chosen, control)
        })?;
        Ok(Self { model, labels: labels.unbind(), draws, threads })
    }

    fn responses<'py>(
        &self,
        py: Python<'py>,
        new: Tables,
        level: f64,
        probabilities: Vec<f64>,
    ) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.responses(&new, level, &probabilities))
    }

    fn means_by_draw<'py>(&self, py: Python<'py>, new: Tables) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.means_by_draw(&new))
    }

    fn quantiles<'py>(&self, py: Python<'py>, new: Tables, probabilities: Vec<f64>) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.quantiles(&new, &probabilities))
    }

    fn survival<'py>(
        &self,
        py: Python<'py>,
        new: Tables,
        grid: Vec<f64>,
        level: Option<f64>,
    ) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.survival(&new, &grid, level))
    }

    fn survival_by_draw<'py>(&self, py: Python<'py>, new: Tables, grid: Vec<f64>) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.survival_by_draw(&new, &grid))
    }

    fn densities<'py>(&self, py: Python<'py>, new: Tables, grid: Vec<f64>) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.densities(&new, &grid))
    }

    fn assignments<'py>(&self, py: Python<'py>, new: Tables, estimate: Vec<u32>) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.assignments(&new, &estimate))
    }

    fn matched_parameters<'py>(&self, py: Python<'py>, estimate: Vec<u32>) -> Output<'py> {
        self.run(py, |predictor| predictor.matched_parameters(&estimate))
    }

    fn left_out<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> Output<'py> {
        self.run(py, |predictor| predictor.left_out(start..stop))
    }

    fn waiting_quantiles<'py>(
        &self,
        py: Python<'py>,
        new: Tables,
        waits: Vec<[f64; 2]>,
        level: f64,
    ) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.waiting_quantiles(&new, &waits, level))
    }

    fn waiting_curves<'py>(
        &self,
        py: Python<'py>,
        new: Tables,
        waits: Vec<[f64; 2]>,
        grid: Vec<f64>,
        is_density: bool,
    ) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.waiting_curves(&new, &waits, &grid, is_density))
    }

    fn events<'py>(
        &self,
        py: Python<'py>,
        new: Tables,
        waits: Vec<[f64; 2]>,
        window: f64,
    ) -> Output<'py> {
        let new = new.cases()?;
        self.run(py, |predictor| predictor.events(&new, &waits, window))
    }
}
