//! A model with its data, and its chains.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{Element, IntoPyArray, PyArrayLike1, PyArrayMethods};
use partita_core::model;
use partita_core::sampler::{self, Checkpoint, Plan, Record, StoredLabels};
use partita_core::unknowns::Unknowns;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::inputs::{Named, Tables, flattened, parse};
use crate::watch::{SharedControl, run_under, to_python};

type Arrays<'py> = BTreeMap<&'static str, Bound<'py, PyAny>>;

/// The fields of `partita.mixture.chains.State`.
#[derive(FromPyObject)]
struct State<'py> {
    iteration: u64,
    stream: [u64; 4],
    labels: PyArrayLike1<'py, u32>,
    cluster_of: PyArrayLike1<'py, u32>,
    unknowns: Named<'py>,
}

#[derive(IntoPyObject)]
struct Reached<'py> {
    iteration: u64,
    stream: Vec<u64>,
    labels: Bound<'py, PyAny>,
    cluster_of: Bound<'py, PyAny>,
    unknowns: Arrays<'py>,
}

fn vector<T: Element>(py: Python<'_>, values: Vec<T>) -> Bound<'_, PyAny> {
    values.into_pyarray(py).into_any()
}

fn matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    rows: usize,
    width: usize,
) -> PyResult<Bound<'_, PyAny>> {
    Ok(values.into_pyarray(py).reshape([rows, width])?.into_any())
}

#[pyclass(frozen, module = "partita._core")]
pub struct Model(pub Arc<model::Model>);

impl Model {
    fn checkpoint(&self, state: State) -> PyResult<Checkpoint> {
        let checkpoint = Checkpoint {
            iteration: state.iteration,
            stream: parse(&serde_json::json!({"s": state.stream}).to_string())?,
            labels: state.labels.as_array().to_vec(),
            cluster_of: state.cluster_of.as_array().to_vec(),
            unknowns: Unknowns::default(),
        };
        checkpoint.with_unknowns(&self.0, flattened(&state.unknowns)).map_err(to_python)
    }

    /// Each unknown as a matrix, with a row for each draw or cluster.
    fn shaped<'py>(&self, py: Python<'py>, mut unknowns: Unknowns) -> PyResult<Arrays<'py>> {
        let shaped = self.0.shapes().into_iter().filter_map(|shape| {
            let values = unknowns.0.remove(shape.name)?;
            let rows = values.len() / shape.width;
            Some(matrix(py, values, rows, shape.width).map(|array| (shape.name, array)))
        });
        shaped.collect()
    }

    fn output<'py>(
        &self,
        py: Python<'py>,
        (checkpoint, record): (Checkpoint, Record),
    ) -> PyResult<(Reached<'py>, Arrays<'py>)> {
        let words: BTreeMap<String, Vec<u64>> =
            parse(&serde_json::json!(checkpoint.stream).to_string())?;
        let reached = Reached {
            iteration: checkpoint.iteration,
            stream: words.into_values().flatten().collect(),
            labels: vector(py, checkpoint.labels),
            cluster_of: vector(py, checkpoint.cluster_of),
            unknowns: self.shaped(py, checkpoint.unknowns)?,
        };
        let (draws, subjects, mut arrays) =
            (record.clusters.len(), self.0.subjects(), self.shaped(py, record.unknowns)?);
        let labels = match record.labels {
            StoredLabels::Narrow(labels) => (labels.len(), vector(py, labels)),
            StoredLabels::Wide(labels) => (labels.len(), vector(py, labels)),
        };
        arrays.extend([
            ("labels", labels.1.call_method1("reshape", (labels.0 / subjects, subjects))?),
            ("clusters", vector(py, record.clusters)),
            ("patches", vector(py, record.patches)),
            ("cluster_of", vector(py, record.cluster_of)),
            ("log_likelihood", vector(py, record.ln_likelihood)),
            ("predictions", matrix(py, record.predictions, draws, self.0.watched.len())?),
        ]);
        Ok((reached, arrays))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(settings: &str, tables: Tables) -> PyResult<Self> {
        model::Model::new(parse(settings)?, tables.subjects()?)
            .map(Arc::new)
            .map(Self)
            .map_err(to_python)
    }

    fn can_sum_labels_out(&self) -> bool {
        self.0.can_sum_labels_out()
    }

    /// Fails unless a chain could go on from this state.
    fn check(&self, state: State) -> PyResult<()> {
        self.checkpoint(state).map(drop)
    }

    /// Takes each chain, given as its index and state, from iteration `start` to `stop`.
    fn advance<'py>(
        &self,
        plan: &str,
        chains: Vec<(usize, Option<State<'py>>)>,
        start: u64,
        stop: u64,
        threads: Option<usize>,
        control: &Bound<'py, SharedControl>,
    ) -> PyResult<Vec<(Reached<'py>, Arrays<'py>)>> {
        let (py, plan): (_, Plan) = (control.py(), parse(plan)?);
        let restored = chains.into_iter().map(|(index, state)| {
            Ok((index, state.map(|state| self.checkpoint(state)).transpose()?))
        });
        let chains: Vec<_> = restored.collect::<PyResult<_>>()?;
        let results: Vec<_> = run_under(py, threads, &control.get().0, |control| {
            let advance = |(index, checkpoint)| {
                sampler::advance(&self.0, &plan, index, checkpoint, start..stop, control)
            };
            chains.into_par_iter().with_max_len(1).map(advance).collect()
        })?;
        results.into_iter().map(|result| self.output(py, result)).collect()
    }
}
