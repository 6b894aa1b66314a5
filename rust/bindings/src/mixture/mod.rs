//! The sampler of product partition models, and its predictions.

mod columns;
mod inputs;
mod model;
mod predict;

use partita_core::cohesion::Cohesion;
use pyo3::prelude::*;

use crate::watch;

/// The prior probabilities of 1, 2, … clusters.
#[pyfunction]
fn law_of_clusters(
    py: Python<'_>,
    cohesion: &str,
    subjects: std::num::NonZeroUsize,
) -> PyResult<Vec<f64>> {
    let mut cohesion = Cohesion::new(&inputs::parse(cohesion)?);
    watch::run(py, Some(1), |control| cohesion.law_of_clusters(subjects.get(), control))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<predict::Predictor>()?;
    module.add_class::<columns::Mixtures>()?;
    module.add_class::<model::Model>()?;
    module.add("EPOCH", partita_core::sampler::EPOCH)?;
    module.add_function(wrap_pyfunction!(law_of_clusters, module)?)
}
