//! Borrows the arrays that Python has prepared as the core's tables.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use partita_core::Error;
use partita_core::likelihood::Observations;
use partita_core::model::Subjects;
use partita_core::table::Table;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::watch::to_python;

pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json)
        .map_err(|error| to_python(Error::Invalid(format!("invalid settings: {error}"))))
}

/// The fields of `partita.mixture.encoding.Subjects`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    rows: PyReadonlyArray2<'py, f64>,
    starts: Option<PyReadonlyArray1<'py, u32>>,
    censored: Option<PyReadonlyArray1<'py, bool>>,
    shared: Option<PyReadonlyArray2<'py, f64>>,
    covariates: Vec<PyReadonlyArray2<'py, f64>>,
}

fn table<'a>(array: &'a PyReadonlyArray2<f64>, starts: Option<&'a [u32]>) -> PyResult<Table<'a>> {
    partita_core::error::require(array.is_c_contiguous(), "a table must be row-major")
        .map_err(to_python)?;
    Table::new(array.as_slice()?, array.shape()[1], starts).map_err(to_python)
}

impl Arrays<'_> {
    pub fn subjects(&self) -> PyResult<Subjects<'_>> {
        let starts = self.starts.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let observations = Observations {
            rows: table(&self.rows, starts)?,
            censored: self.censored.as_ref().map(PyReadonlyArray1::as_slice).transpose()?,
            shared: self.shared.as_ref().map(|array| table(array, None)).transpose()?,
        };
        let covariates =
            self.covariates.iter().map(|array| table(array, None)).collect::<PyResult<_>>()?;
        Ok(Subjects { covariates, observations })
    }
}
