//! A chain's unknowns by name, as they are drawn, stored and restored.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// What an unknown has one row of values for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Per {
    Draw,
    Cluster,
    /// It is needed to resume a chain, but is not kept with each draw.
    Chain,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub name: &'static str,
    pub per: Per,
    pub width: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Unknowns(pub BTreeMap<&'static str, Vec<f64>>);

impl Unknowns {
    /// Empty for an unknown that the model lacks.
    #[inline]
    pub fn get(&self, name: &str) -> &[f64] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Adds rows to an unknown.
    pub fn push(&mut self, name: &'static str, values: impl IntoIterator<Item = f64>) {
        self.0.entry(name).or_default().extend(values);
    }

    /// Takes the arrays of these shapes, each with the number of rows that `rows` gives.
    pub fn checked(
        mut arrays: BTreeMap<String, Vec<f64>>,
        shapes: &[Shape],
        rows: impl Fn(Per) -> usize,
    ) -> Result<Self> {
        let mut unknowns = Self::default();
        for &Shape { name, per, width } in shapes {
            let values = arrays.remove(name).unwrap_or_default();
            if values.len() != rows(per) * width || !values.iter().all(|value| value.is_finite()) {
                return Err(Error::Invalid(format!(
                    "the values of {name} do not match their model"
                )));
            }
            unknowns.0.insert(name, values);
        }
        match arrays.keys().next() {
            Some(name) => Err(Error::Invalid(format!("the model has no unknown called {name}"))),
            None => Ok(unknowns),
        }
    }
}
