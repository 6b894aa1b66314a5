//! A curve's data and model, and what follows from them and given partitions.

use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray2};
use partita_core::curves::data::{Data, Totals};
use partita_core::curves::draws::is_partition;
use partita_core::curves::grid::Grid;
use partita_core::curves::jump::{Chain, Plan};
use partita_core::curves::model::Model;
use partita_core::curves::recursion::ln_evidence;
use partita_core::curves::refine::{self, Refinement};
use partita_core::curves::segment::Row;
use partita_core::curves::{TERMS, effects, estimate, pointwise};
use partita_core::{Control, random};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use super::posterior::{CurveRuns, CurveSolution};
use super::{
    DrawsIn, Input, Named, Output, Threads, draws_out, invalid, loss_named, polynomials,
    polynomials_out, shaped, tails, vector,
};
use crate::watch::{SharedControl, detach, run, run_under, to_python};

/// A grid with no more cuts than this is solved in less time than threads take to start.
const MOST_UNTHREADED: usize = 300;

#[pyclass(frozen)]
pub struct CurveData(Arc<Data>);

#[pymethods]
impl CurveData {
    #[new]
    #[pyo3(signature = (*, x, count, sum, squares, blur, exposure))]
    fn new(
        x: Input<f64>,
        count: Input<f64>,
        sum: Input<f64>,
        squares: Input<f64>,
        blur: Input<f64>,
        exposure: Input<f64>,
    ) -> PyResult<Self> {
        let columns = [&count, &sum, &squares, &blur, &exposure].map(|column| column.as_array());
        let totals =
            (0..columns.iter().map(|column| column.len()).min().unwrap_or(0)).map(|value| {
                let [count, sum, squares, blur, exposure] = columns.each_ref().map(|c| c[value]);
                Totals { count, sum, squares, blur, exposure }
            });
        Ok(Self(Arc::new(Data::new(vector(&x), totals.collect()).map_err(to_python)?)))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ChainIn<'py> {
    ends: Input<'py, u32>,
    coefficients: PyReadonlyArray2<'py, f64>,
    stream: [u64; 4],
}

fn chain_in(chain: &ChainIn) -> PyResult<Chain> {
    if chain.stream == [0; 4] {
        return Err(invalid("a chain's random stream cannot be all zeros"));
    }
    let stream =
        serde_json::from_value(serde_json::json!({ "s": chain.stream })).map_err(invalid)?;
    Ok(Chain { ends: vector(&chain.ends), coefficients: polynomials(&chain.coefficients)?, stream })
}

fn chain_out(py: Python<'_>, chain: Chain) -> PyResult<Named<'_>> {
    let stream = serde_json::to_value(&chain.stream).map_err(invalid)?["s"].take();
    let named = PyDict::new(py);
    named.set_item("stream", serde_json::from_value::<[u64; 4]>(stream).map_err(invalid)?)?;
    named.set_item("coefficients", polynomials_out(py, chain.coefficients, chain.ends.len())?)?;
    named.set_item("ends", chain.ends.into_pyarray(py))?;
    Ok(named)
}

#[pyclass(frozen)]
pub struct CurveModel(pub(super) Arc<Model>);

#[pymethods]
impl CurveModel {
    #[new]
    fn new(py: Python<'_>, data: &CurveData, settings: &str) -> PyResult<Self> {
        let settings = serde_json::from_str(settings).map_err(invalid)?;
        Ok(Self(Arc::new(detach(py, || Model::new(data.0.clone(), settings)).map_err(to_python)?)))
    }

    fn ln_evidence(&self, py: Python<'_>, cuts: Vec<usize>, threads: Threads) -> PyResult<f64> {
        let is_small = cuts.len() <= MOST_UNTHREADED;
        let work = |control: &Control| ln_evidence(&self.0, &Grid::new(&self.0, cuts)?, control);
        match is_small {
            true => detach(py, || work(&Control::default())).map_err(to_python),
            false => run(py, threads, work),
        }
    }

    fn solve(
        &self,
        py: Python<'_>,
        cuts: Vec<usize>,
        most_probability: f64,
        most_nodes: usize,
        threads: Threads,
    ) -> PyResult<Py<CurveSolution>> {
        let refinement = Refinement { most_probability, most_nodes };
        let solution = Arc::new(run(py, threads, |control| {
            refine::solve(&self.0, Grid::new(&self.0, cuts)?, refinement, control)
        })?);
        let runs =
            CurveRuns { model: self.0.clone(), runs: solution.clone(), draws: Arc::default() };
        Py::new(py, PyClassInitializer::from(runs).add_subclass(CurveSolution(solution)))
    }

    fn tally(&self, draws: DrawsIn) -> PyResult<CurveRuns> {
        let draws = Arc::new(draws.checked(&self.0)?);
        Ok(CurveRuns { model: self.0.clone(), runs: Arc::new(draws.overview(&self.0)), draws })
    }

    fn check(&self, draws: DrawsIn) -> PyResult<()> {
        draws.checked(&self.0).map(drop)
    }

    #[staticmethod]
    fn start(py: Python<'_>, ends: Vec<u32>, seed: u64, index: usize) -> PyResult<Named<'_>> {
        chain_out(py, Chain { ends, coefficients: Vec::new(), stream: random::stream(seed, index) })
    }

    fn advance<'py>(
        &self,
        py: Python<'py>,
        chains: Vec<ChainIn>,
        plan: &str,
        iterations: (u64, u64),
        threads: Threads,
        control: &SharedControl,
    ) -> PyResult<Vec<(Named<'py>, Named<'py>)>> {
        let (start, stop) = iterations;
        let plan: Plan = serde_json::from_str(plan).map_err(invalid)?;
        let mut chains: Vec<Chain> = chains.iter().map(chain_in).collect::<PyResult<_>>()?;
        let draws: Vec<_> = run_under(py, threads, &control.0, |control| {
            chains.par_iter_mut().map(|c| c.advance(&self.0, &plan, start..stop, control)).collect()
        })?;
        let pair = |(chain, draws)| Ok((chain_out(py, chain)?, draws_out(py, draws)?));
        chains.into_iter().zip(draws).map(pair).collect()
    }

    fn totals<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let draws = draws.checked(&self.0)?;
        let totals = run(py, threads, |control| pointwise::totals(&self.0, &draws, control))?;
        shaped(py, totals, &[draws.counts.len()])
    }

    fn by_row<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        rows: Vec<(usize, f64, f64)>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let draws = draws.checked(&self.0)?;
        let rows: Vec<_> =
            rows.iter().map(|&(value, y, exposure)| Row { value, y, exposure }).collect();
        let values =
            run(py, threads, |control| pointwise::by_row(&self.0, &draws, &rows, control))?;
        shaped(py, values, &[draws.counts.len(), rows.len()])
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        ends: Vec<u32>,
        draws: DrawsIn,
        loss: &str,
    ) -> PyResult<Output<'py, f64>> {
        let draws = draws.checked(&self.0)?;
        let distances = estimate::distances(&self.0, &ends, &draws, loss_named(loss)?);
        shaped(py, distances.map_err(to_python)?, &[draws.counts.len()])
    }

    fn places<'py>(
        &self,
        py: Python<'py>,
        ends: Vec<u32>,
        x: Input<f64>,
    ) -> PyResult<Output<'py, f64>> {
        if !is_partition(&ends, self.0.size()) {
            return Err(invalid("these are not runs"));
        }
        let (x, axis, width) = (vector(&x), &self.0.axis, ends.len() + 1);
        let mut weights = vec![0.0; x.len() * width];
        for (row, &x) in weights.chunks_mut(width).zip(&x) {
            let (runs, alone) = axis.places(&axis.spot(x), &ends);
            runs.iter().for_each(|&(run, weight)| row[run] += weight);
            row[width - 1] = alone;
        }
        shaped(py, weights, &[x.len(), width])
    }

    fn describe<'py>(
        &self,
        py: Python<'py>,
        ends: Vec<u32>,
        origins: Vec<f64>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Named<'py>> {
        let runs = run(py, threads, |control| {
            effects::describe(&self.0, &ends, &origins, tails(level), control)
        })?;
        let mut coefficients = vec![[0.0; 3]; runs.len() * TERMS];
        for (row, run) in coefficients.chunks_mut(TERMS).zip(&runs) {
            row[..run.coefficients.len()].copy_from_slice(&run.coefficients);
        }
        let terms: Vec<_> = runs.iter().map(|run| run.coefficients.len() as i64).collect();
        let named = PyDict::new(py);
        named.set_item("terms", terms.into_pyarray(py))?;
        named.set_item(
            "coefficients",
            shaped(py, coefficients.into_flattened(), &[runs.len(), TERMS, 3])?,
        )?;
        if let Some(noise) = runs.iter().map(|run| run.noise).collect::<Option<Vec<_>>>() {
            named.set_item("noise", shaped(py, noise.into_flattened(), &[runs.len(), 3])?)?;
        }
        Ok(named)
    }

    fn jumps<'py>(
        &self,
        py: Python<'py>,
        ends: Vec<u32>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Named<'py>> {
        let jumps =
            run(py, threads, |control| effects::jumps(&self.0, &ends, tails(level), control))?;
        let named = PyDict::new(py);
        for (part, name) in ["size", "slope_change"].into_iter().enumerate() {
            let values = jumps.iter().flat_map(|jump| jump[part]).collect();
            named.set_item(name, shaped(py, values, &[jumps.len(), 3])?)?;
        }
        Ok(named)
    }

    fn sample_curves<'py>(
        &self,
        py: Python<'py>,
        draws: DrawsIn,
        x: Input<f64>,
        threads: Threads,
    ) -> PyResult<Output<'py, f64>> {
        let (draws, x) = (draws.checked(&self.0)?, vector(&x));
        let curves =
            run(py, threads, |control| effects::sample_curves(&self.0, &draws, &x, control))?;
        shaped(py, curves, &[draws.counts.len(), x.len()])
    }
}
