//! Copies the arrays that Python has prepared into the core's tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{AllowTypeChange, PyArrayLike1, PyArrayLike2, PyArrayLikeDyn, PyUntypedArrayMethods};
use partita_core::Error;
use partita_core::model::Subjects;
use partita_core::predict::New;
use partita_core::table::{Inputs, Table};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::watch::to_python;

pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json)
        .map_err(|error| to_python(Error::Invalid(format!("invalid settings: {error}"))))
}

pub type Named<'py> = BTreeMap<String, PyArrayLikeDyn<'py, f64, AllowTypeChange>>;

pub fn flattened(arrays: &Named) -> BTreeMap<String, Vec<f64>> {
    arrays
        .iter()
        .map(|(name, array)| (name.clone(), array.as_array().iter().copied().collect()))
        .collect()
}

/// The fields of `partita.mixture.tables.Tables`.
#[derive(FromPyObject)]
pub struct Tables<'py> {
    covariates: Vec<PyArrayLike2<'py, f64>>,
    response: BTreeMap<String, PyArrayLike2<'py, f64>>,
    count: usize,
    starts: Option<PyArrayLike1<'py, u32>>,
    completions: usize,
    known: Option<PyArrayLike1<'py, i64>>,
}

fn table(array: &PyArrayLike2<f64>, starts: Option<Arc<[u32]>>) -> PyResult<Table> {
    let values = array.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
    Table::new(values, array.shape()[1], starts).map_err(to_python)
}

impl Tables<'_> {
    /// A table of the response belongs to the subjects if it has as many rows as they own.
    pub fn subjects(&self) -> PyResult<Subjects> {
        let starts: Option<Arc<[u32]>> =
            self.starts.as_ref().map(|starts| starts.as_array().iter().copied().collect());
        let input = |(name, array): (&String, &PyArrayLike2<f64>)| {
            let starts =
                starts.clone().filter(|starts| starts.last() == Some(&(array.shape()[0] as u32)));
            Ok((name.clone(), table(array, starts)?))
        };
        Ok(Subjects {
            covariates: self
                .covariates
                .iter()
                .map(|array| table(array, None))
                .collect::<PyResult<_>>()?,
            inputs: Inputs(self.response.iter().map(input).collect::<PyResult<_>>()?),
        })
    }

    pub fn cases(&self) -> PyResult<New> {
        let Subjects { covariates, inputs } = self.subjects()?;
        let subjects = self.known.as_ref().map(|ids| ids.as_array().to_vec());
        Ok(New { covariates, inputs, cases: self.count, completions: self.completions, subjects })
    }
}
