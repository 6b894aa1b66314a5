//! The posterior probabilities of runs, from draws or from the recursion.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1};
use partita_core::curves::draws::Draws;
use partita_core::curves::estimate::{expected_losses, least_loss};
use partita_core::curves::model::Model;
use partita_core::curves::recursion::Solution;
use partita_core::curves::runs::{Runs, coclustering};
use partita_core::curves::segment::{NewRow, Posterior, Question};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::model::CurveModel;
use super::{
    DrawsIn, Input, Named, Output, Threads, draws_out, invalid, loss_named, shaped, tails, vector,
};
use crate::watch::run;

#[pyclass(frozen, subclass)]
pub struct CurveRuns {
    pub(super) model: Arc<Model>,
    pub(super) runs: Arc<dyn Runs + Send>,
    pub(super) draws: Arc<Draws>,
}

#[derive(FromPyObject)]
struct RowsIn<'py> {
    x: Input<'py, f64>,
    shift: Input<'py, f64>,
    scale: Input<'py, f64>,
}

impl CurveRuns {
    /// Answers with `model`'s law for each run, weighted by these probabilities.
    fn ask(
        &self,
        py: Python<'_>,
        model: &Model,
        rows: &RowsIn,
        question: Question,
        threads: Threads,
    ) -> PyResult<(usize, Vec<f64>)> {
        let [x, shift, scale] = [&rows.x, &rows.shift, &rows.scale].map(vector);
        let is_sized = shift.len() == x.len() && scale.len() == x.len();
        if !is_sized || !x.is_sorted() || model.size() != self.model.size() {
            return Err(invalid("new rows must ascend in x, each with a shift and a scale"));
        }
        let answers = run(py, threads, |control| {
            let row =
                |i: usize| NewRow { spot: model.axis.spot(x[i]), shift: shift[i], scale: scale[i] };
            let rows: Vec<_> = (0..x.len()).map(row).collect();
            let posterior = Posterior { axis: &model.axis, runs: &*self.runs, draws: &self.draws };
            model.segment.predict(&posterior, &rows, question, control)
        })?;
        Ok((x.len(), answers))
    }
}

#[pymethods]
impl CurveRuns {
    fn n_runs<'py>(&self, py: Python<'py>) -> PyResult<Named<'py>> {
        let (k, probability): (Vec<i64>, Vec<f64>) =
            self.runs.overview().n_runs.iter().map(|&(k, p)| (k as i64, p)).unzip();
        let named = PyDict::new(py);
        named.set_item("k", k.into_pyarray(py))?;
        named.set_item("probability", probability.into_pyarray(py))?;
        Ok(named)
    }

    fn boundaries<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.runs.overview().boundaries)
    }

    fn coclustering<'py>(
        &self,
        py: Python<'py>,
        values: Vec<usize>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let matrix = run(py, threads, |control| coclustering(&*self.runs, &values, control))?;
        shaped(py, matrix, &[values.len(); 2])
    }

    fn least_loss(&self, py: Python<'_>, loss: &str) -> PyResult<Vec<usize>> {
        let loss = loss_named(loss)?;
        run(py, Some(1), |control| least_loss(&self.model, self.runs.overview(), loss, control))
    }

    fn expected_losses<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        loss: &str,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (draws, loss) = (draws.checked(&self.model)?, loss_named(loss)?);
        let losses = run(py, threads, |control| {
            expected_losses(&self.model, self.runs.overview(), &draws, loss, control)
        })?;
        shaped(py, losses, &[draws.counts.len()])
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        model: &CurveModel,
        rows: RowsIn,
        level: f64,
        threads: Threads,
    ) -> PyResult<Named<'py>> {
        let (_, answers) = self.ask(py, &model.0, &rows, Question::Bands(tails(level)), threads)?;
        let (named, names) =
            (PyDict::new(py), ["mean", "mean_lower", "mean_upper", "lower", "upper"]);
        for (place, name) in names.into_iter().enumerate() {
            let column: Vec<f64> = answers.chunks(names.len()).map(|row| row[place]).collect();
            named.set_item(name, column.into_pyarray(py))?;
        }
        Ok(named)
    }

    fn at_points<'py>(
        &self,
        py: Python<'py>,
        model: &CurveModel,
        rows: RowsIn,
        function: &str,
        points: Input<f64>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let points = vector(&points);
        let question = match function {
            "density" => Question::Density(&points),
            "survival" => Question::Survival(&points),
            "quantiles" => Question::Quantiles(&points),
            _ => return Err(invalid(format!("a predictive law has no function {function:?}"))),
        };
        let (count, answers) = self.ask(py, &model.0, &rows, question, threads)?;
        shaped(py, answers, &[count, points.len()])
    }
}

#[pyclass(frozen, extends = CurveRuns)]
pub struct CurveSolution(pub(super) Arc<Solution>);

#[pymethods]
impl CurveSolution {
    fn ln_evidence(&self, py: Python<'_>, threads: Threads) -> PyResult<f64> {
        run(py, threads, |control| self.0.ln_evidence(control))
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
    ) -> PyResult<Vec<Named<'py>>> {
        let draws = run(py, threads, |control| self.0.sample(seed, chains, draws, control))?;
        draws.into_iter().map(|draws| draws_out(py, draws)).collect()
    }
}
