//! Runs chains into an array of labels that Python owns.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray3};
use partita_core::model::{Model, Settings, Subjects};
use partita_core::sampler::{self, Checkpoint, Ending, Label, Plan, Record, Run};
use partita_core::{Control, Error};
use pyo3::prelude::*;

use super::inputs::{Arrays, parse};
use crate::watch::{run_to_stop, to_python};

#[derive(FromPyObject)]
pub enum LabelArray<'py> {
    Narrow(PyReadwriteArray3<'py, u8>),
    Medium(PyReadwriteArray3<'py, u16>),
    Wide(PyReadwriteArray3<'py, u32>),
}

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// One chain's new draws, and its checkpoint as JSON and labels.
#[derive(IntoPyObject)]
pub struct Output<'py> {
    clusters: Vector<'py, u32>,
    log_likelihood: Vector<'py, f64>,
    globals: Vector<'py, f64>,
    parameters: Vector<'py, f64>,
    checkpoint: Option<(String, Vector<'py, u32>)>,
}

#[derive(IntoPyObject)]
pub struct Sampled<'py> {
    chains: Vec<Output<'py>>,
    /// The name and length of each part of a draw's globals.
    layout: Vec<(&'static str, usize)>,
    needs_wider_labels: bool,
    /// The exception that stopped the chains, if one did.
    signal: Option<PyErr>,
}

struct Job<'a> {
    settings: Settings,
    subjects: Subjects<'a>,
    plan: Plan,
    starts: Vec<(usize, Option<Checkpoint>)>,
}

type Finished = (Ending, Vec<(&'static str, usize)>, Vec<(Record, Option<Checkpoint>)>);

impl Job<'_> {
    fn run<L: Label>(self, labels: &mut [L], control: &Control) -> partita_core::Result<Finished> {
        let model = Model::new(&self.settings, self.subjects)?;
        let (room, kept) =
            (labels.len() / self.starts.len(), self.plan.kept as usize * model.subjects());
        let to_run = |((index, checkpoint), labels)| Run {
            index,
            checkpoint,
            labels,
            record: Record::default(),
        };
        let rooms = labels.chunks_mut(room).map(|labels| &mut labels[kept..]);
        let mut runs: Vec<_> = self.starts.into_iter().zip(rooms).map(to_run).collect();
        let ending = sampler::sample(&model, &self.plan, &mut runs, control)?;
        let layout =
            model.starting_globals().parts().map(|(name, part)| (name, part.len())).to_vec();
        Ok((ending, layout, runs.into_iter().map(|run| (run.record, run.checkpoint)).collect()))
    }
}

/// A checkpoint's JSON and its labels.
type Saved<'py> = (String, PyReadonlyArray1<'py, u32>);

/// `starts` holds each chain's index and checkpoint.
#[pyfunction]
pub fn sample_chains<'py>(
    settings: &str,
    arrays: Arrays<'py>,
    plan: &Bound<'py, pyo3::types::PyString>,
    starts: Vec<(usize, Option<Saved<'py>>)>,
    mut labels: LabelArray<'py>,
    threads: Option<usize>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Sampled<'py>> {
    let py = plan.py();
    let restore = |(json, labels): Saved| -> PyResult<_> {
        Ok(Checkpoint { labels: labels.as_slice()?.to_vec(), ..parse(&json)? })
    };
    let starts =
        starts.into_iter().map(|(index, saved)| Ok((index, saved.map(restore).transpose()?)));
    let job = Job {
        settings: parse(settings)?,
        subjects: arrays.subjects()?,
        plan: parse(&plan.to_cow()?)?,
        starts: starts.collect::<PyResult<_>>()?,
    };
    macro_rules! run_into {
        ($array:ident) => {{
            let labels = $array.as_slice_mut()?;
            run_to_stop(py, threads, progress, &Control::default(), |control| {
                job.run(labels, control)
            })?
        }};
    }
    let (finished, signal) = match &mut labels {
        LabelArray::Narrow(array) => run_into!(array),
        LabelArray::Medium(array) => run_into!(array),
        LabelArray::Wide(array) => run_into!(array),
    };
    let (ending, layout, chains) = finished.map_err(to_python)?;
    let save = |checkpoint: Checkpoint| -> PyResult<_> {
        let json = serde_json::to_string(&checkpoint)
            .map_err(|error| to_python(Error::Invalid(error.to_string())))?;
        Ok((json, checkpoint.labels.into_pyarray(py)))
    };
    let output = |(record, checkpoint): (Record, Option<Checkpoint>)| {
        Ok(Output {
            clusters: record.clusters.into_pyarray(py),
            log_likelihood: record.ln_likelihood.into_pyarray(py),
            globals: record.globals.into_pyarray(py),
            parameters: record.parameters.into_pyarray(py),
            checkpoint: checkpoint.map(save).transpose()?,
        })
    };
    let chains = chains.into_iter().map(output).collect::<PyResult<_>>()?;
    Ok(Sampled { chains, layout, needs_wider_labels: ending == Ending::NeedsWiderLabels, signal })
}
