//! The smooth surface that all clusters share. Each row of `points` is a point.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use partita_core::trend::{self, Kernel, Mat, MatRef, Noise};
use pyo3::prelude::*;

use crate::watch::{run, to_python};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(trend_evidence, module)?)?;
    module.add_class::<Surface>()
}

type Table<'py> = Bound<'py, PyArray2<f64>>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;
type KernelParts = ([usize; 5], [f64; 3]);
type NoiseParts<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, u32>, f64);

fn to_kernel((widths, variances): KernelParts) -> Kernel {
    Kernel { widths, variances }
}

fn to_noise((variances, subjects, between): NoiseParts) -> Noise {
    let (variances, subjects) = (variances.as_array().to_vec(), subjects.as_array().to_vec());
    Noise { variances, subjects, between }
}

fn transposed(array: &PyReadonlyArray2<f64>) -> Mat<f64> {
    let array = array.as_array();
    Mat::from_fn(array.ncols(), array.nrows(), |column, row| array[(row, column)])
}

fn to_table<'py>(py: Python<'py>, matrix: MatRef<f64>) -> Table<'py> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index]).into_pyarray(py)
}

/// A batch takes milliseconds, so the caller's own loop sees Ctrl-C.
#[pyfunction]
fn trend_evidence<'py>(
    py: Python<'py>,
    kernel: KernelParts,
    points: PyReadonlyArray2<f64>,
    targets: PyReadonlyArray1<f64>,
    noise: NoiseParts,
) -> PyResult<(f64, Table<'py>, [f64; 4], Vector<'py>, Vector<'py>)> {
    let (kernel, points, noise) = (to_kernel(kernel), transposed(&points), to_noise(noise));
    let targets = targets.as_array().to_vec();
    let found =
        crate::watch::detach(py, || trend::evidence(&kernel, points.as_ref(), &targets, &noise));
    let found = found.map_err(to_python)?;
    Ok((
        found.log_likelihood,
        to_table(py, found.points.transpose()),
        found.variances,
        found.weights.into_pyarray(py),
        found.precisions.into_pyarray(py),
    ))
}

#[pyclass(frozen, module = "partita._core")]
struct Surface(trend::Surface);

#[pymethods]
impl Surface {
    #[new]
    fn new(
        kernel: KernelParts,
        points: PyReadonlyArray2<f64>,
        targets: PyReadonlyArray2<f64>,
        noise: NoiseParts,
        edges: Vec<usize>,
        inducing: Vec<usize>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let py = points.py();
        let (kernel, points, noise) = (to_kernel(kernel), transposed(&points), to_noise(noise));
        let targets = transposed(&targets).transpose().to_owned();
        run(py, threads, |control| {
            trend::Surface::new(kernel, points, targets, noise, edges, &inducing, control).map(Self)
        })
    }

    fn left_out<'py>(
        &self,
        py: Python<'py>,
        by_subject: bool,
        threads: Option<usize>,
    ) -> PyResult<Table<'py>> {
        let table = run(py, threads, |control| self.0.left_out(by_subject, control))?;
        Ok(to_table(py, table.as_ref()))
    }

    fn sums<'py>(
        &self,
        points: PyReadonlyArray2<'py, f64>,
        blocks: PyReadonlyArray1<u32>,
        weights: Vec<f64>,
        threads: Option<usize>,
    ) -> PyResult<Table<'py>> {
        let (py, points, blocks) = (points.py(), transposed(&points), blocks.as_array().to_vec());
        let sums = |control: &_| self.0.sums(points.as_ref(), &blocks, &weights, control);
        Ok(to_table(py, run(py, threads, sums)?.as_ref()))
    }
}
