//! Converts arrays and errors between Python and `partita-core`, and nothing else.

use pyo3::prelude::*;

mod summary;

mod engine;
mod ordered;

pub mod watch;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    engine::register(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    summary::register(module)?;
    ordered::register(module)?;
    Ok(())
}
