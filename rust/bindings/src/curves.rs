//! The restricted model. Priors, plans and chains cross as JSON, and draws as three arrays.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use partita_core::curves::draws::Draws;
use partita_core::curves::estimate::{Loss, expected_losses, least_loss};
use partita_core::curves::grid::Grid;
use partita_core::curves::jump::{Chain, Plan};
use partita_core::curves::model::Model;
use partita_core::curves::recursion::{Solution, ln_evidence};
use partita_core::curves::refine::{self, Refinement};
use partita_core::curves::runs::{Runs, coclustering};
use partita_core::curves::series::Series;
use partita_core::curves::{describe, pointwise, predict, probit};
use partita_core::{Error, random};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::watch::{run, to_python};

type Input<'py, T> = PyReadonlyArray1<'py, T>;
type Output<'py, T> = Bound<'py, PyArray1<T>>;
type DrawsIn<'py> = (Input<'py, u32>, Input<'py, u32>, Input<'py, f64>);
type DrawsOut<'py> = (Output<'py, u32>, Output<'py, u32>, Output<'py, f64>);
type Threads = Option<usize>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<RunSeries>()?;
    module.add_class::<RunModel>()?;
    module.add_class::<RunWeights>()?;
    module.add_class::<RunSolution>()
}

fn invalid(error: serde_json::Error) -> PyErr {
    to_python(Error::Invalid(error.to_string()))
}

fn loss(binder: bool) -> Loss {
    if binder { Loss::Binder } else { Loss::VariationOfInformation }
}

fn draws_in(model: &Model, (counts, ends, coefficients): DrawsIn) -> PyResult<Draws> {
    let coefficients = coefficients.as_slice()?.as_chunks().0.to_vec();
    let draws = Draws { counts: counts.to_vec()?, ends: ends.to_vec()?, coefficients };
    draws.checked(model).map_err(to_python)
}

fn draws_out(py: Python<'_>, draws: Draws) -> DrawsOut<'_> {
    let coefficients = draws.coefficients.into_flattened().into_pyarray(py);
    (draws.counts.into_pyarray(py), draws.ends.into_pyarray(py), coefficients)
}

#[pyclass(frozen)]
struct RunSeries(Arc<Series>);

#[pymethods]
impl RunSeries {
    #[new]
    fn new(x: Input<f64>, totals: Input<f64>, terms: usize) -> PyResult<Self> {
        let series = Series::new(x.to_vec()?, totals.as_slice()?.as_chunks().0.to_vec(), terms);
        Ok(Self(Arc::new(series.map_err(to_python)?)))
    }

    fn ln_evidence(
        &self,
        py: Python<'_>,
        prior: &str,
        cuts: Vec<usize>,
        threads: Threads,
    ) -> PyResult<f64> {
        let prior = serde_json::from_str(prior).map_err(invalid)?;
        run(py, threads, |control| {
            ln_evidence(&Model::new(self.0.clone(), prior)?, &Grid::new(&self.0, cuts)?, control)
        })
    }
}

#[pyclass(frozen)]
struct RunModel(Arc<Model>);

#[pymethods]
impl RunModel {
    #[new]
    fn new(series: &RunSeries, prior: &str) -> PyResult<Self> {
        let model = Model::new(series.0.clone(), serde_json::from_str(prior).map_err(invalid)?);
        Ok(Self(Arc::new(model.map_err(to_python)?)))
    }

    fn solve(
        &self,
        py: Python<'_>,
        cuts: Vec<usize>,
        most_probability: f64,
        most_nodes: usize,
        threads: Threads,
    ) -> PyResult<Py<RunSolution>> {
        let refinement = Refinement { most_probability, most_nodes };
        let solution = Arc::new(run(py, threads, |control| {
            refine::solve(&self.0, Grid::new(&self.0.series, cuts)?, refinement, control)
        })?);
        let weights = RunWeights { model: self.0.clone(), runs: solution.clone() };
        Py::new(py, PyClassInitializer::from(weights).add_subclass(RunSolution(solution)))
    }

    fn tally(&self, draws: DrawsIn) -> PyResult<RunWeights> {
        Ok(RunWeights {
            model: self.0.clone(),
            runs: Arc::new(draws_in(&self.0, draws)?.overview(&self.0)),
        })
    }

    #[staticmethod]
    fn start(ends: Vec<u32>, seed: u64, index: usize) -> PyResult<String> {
        serde_json::to_string(&Chain::new(ends, random::stream(seed, index))).map_err(invalid)
    }

    fn advance<'py>(
        &self,
        py: Python<'py>,
        chains: Vec<String>,
        plan: &str,
        iterations: u64,
        threads: Threads,
    ) -> PyResult<Vec<(String, DrawsOut<'py>)>> {
        let plan: Plan = serde_json::from_str(plan).map_err(invalid)?;
        let chains = chains.iter().map(|chain| serde_json::from_str(chain).map_err(invalid));
        let mut chains: Vec<Chain> = chains.collect::<PyResult<_>>()?;
        let draws: Vec<Draws> = run(py, threads, |control| {
            chains.par_iter_mut().map(|c| c.advance(&self.0, &plan, iterations, control)).collect()
        })?;
        let pair = |(chain, draws)| {
            Ok((serde_json::to_string(chain).map_err(invalid)?, draws_out(py, draws)))
        };
        chains.iter().zip(draws).map(pair).collect()
    }

    fn totals<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let draws = draws_in(&self.0, draws)?;
        Ok(run(py, threads, |control| pointwise::totals(&self.0, &draws, control))?
            .into_pyarray(py))
    }

    fn by_row<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        values: Vec<usize>,
        y: Vec<f64>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (draws, rows) =
            (draws_in(&self.0, draws)?, values.into_iter().zip(y).collect::<Vec<_>>());
        Ok(run(py, threads, |control| pointwise::by_row(&self.0, &draws, &rows, control))?
            .into_pyarray(py))
    }

    fn describe(
        &self,
        py: Python<'_>,
        ends: Vec<u32>,
        origins: Vec<f64>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Vec<Vec<[f64; 3]>>> {
        run(py, threads, |control| describe::describe(&self.0, &ends, &origins, level, control))
    }

    fn predict_probit<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        x: Input<f64>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (draws, x) = (draws_in(&self.0, draws)?, x.as_slice()?);
        let rows = run(py, threads, |control| probit::predict(&self.0, &draws, x, level, control))?;
        Ok(rows.into_flattened().into_pyarray(py))
    }
}

/// The posterior probabilities of runs, from draws or from the recursion.
#[pyclass(frozen, subclass)]
struct RunWeights {
    model: Arc<Model>,
    runs: Arc<dyn Runs + Send>,
}

#[pymethods]
impl RunWeights {
    fn n_runs(&self) -> (Vec<usize>, Vec<f64>) {
        self.runs.overview().n_runs.iter().copied().unzip()
    }

    fn boundaries<'py>(&self, py: Python<'py>) -> Output<'py, f64> {
        PyArray1::from_slice(py, &self.runs.overview().boundaries)
    }

    fn coclustering<'py>(
        &self,
        py: Python<'py>,
        values: Vec<usize>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        Ok(run(py, threads, |control| coclustering(&*self.runs, &values, control))?
            .into_pyarray(py))
    }

    fn least_loss(&self, py: Python<'_>, binder: bool) -> PyResult<Vec<usize>> {
        run(py, Some(1), |control| {
            least_loss(&self.model, self.runs.overview(), loss(binder), control)
        })
    }

    fn expected_losses<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        binder: bool,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (draws, overview) = (draws_in(&self.model, draws)?, self.runs.overview());
        let losses = run(py, threads, |control| {
            expected_losses(&self.model, overview, &draws, loss(binder), control)
        })?;
        Ok(losses.into_pyarray(py))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Input<f64>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let x = x.as_slice()?;
        let rows = run(py, threads, |control| {
            predict::predict(&self.model, &*self.runs, x, level, control)
        })?;
        Ok(rows.into_flattened().into_pyarray(py))
    }

    fn density<'py>(
        &self,
        py: Python<'py>,
        x: Input<f64>,
        grid: Input<f64>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (x, grid) = (x.as_slice()?, grid.as_slice()?);
        let rows = run(py, threads, |control| {
            predict::density(&self.model, &*self.runs, x, grid, control)
        })?;
        Ok(rows.into_pyarray(py))
    }
}

#[pyclass(frozen, extends = RunWeights)]
struct RunSolution(Arc<Solution>);

#[pymethods]
impl RunSolution {
    fn ln_evidence(&self) -> f64 {
        self.0.ln_evidence
    }

    fn dropped(&self) -> f64 {
        self.0.dropped
    }

    fn cuts(&self) -> Vec<usize> {
        self.0.grid.cuts.clone()
    }

    fn most_probable(
        &self,
        py: Python<'_>,
        count: usize,
        threads: Threads,
    ) -> PyResult<Vec<(f64, Vec<usize>)>> {
        run(py, threads, |control| self.0.most_probable(count, control))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        seed: u64,
        chains: usize,
        draws: u64,
        threads: Threads,
    ) -> PyResult<Vec<DrawsOut<'py>>> {
        let draws = run(py, threads, |control| self.0.sample(seed, chains, draws, control))?;
        Ok(draws.into_iter().map(|draws| draws_out(py, draws)).collect())
    }
}
