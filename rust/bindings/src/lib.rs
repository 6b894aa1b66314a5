//! Converts arrays and errors between Python and `partita-core`, and nothing else.

use pyo3::prelude::*;

mod curves;
mod mixture;
mod summary;
mod trend;
pub mod watch;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    watch::register(module)?;
    curves::register(module)?;
    mixture::register(module)?;
    summary::register(module)?;
    trend::register(module)
}
