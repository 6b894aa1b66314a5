//! Runs core work off the GIL while the calling thread watches for Ctrl-C.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use partita_core::{Control, Error};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

pyo3::import_exception!(partita.errors, ModelError);

const POLL: Duration = Duration::from_millis(50);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The threads that are waiting to take the GIL back.
static RETURNING: AtomicUsize = AtomicUsize::new(0);
thread_local!(static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) });

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let at_exit = wrap_pyfunction!(hold_back_other_threads, module)?;
    module.py().import("atexit")?.call_method1("register", (at_exit,))?;
    module.add_class::<SharedControl>()
}

/// [`Python::detach`], but a daemon thread that outlives the interpreter never comes back.
///
/// Before 3.14, Python ends such a thread by unwinding its stack as it asks for the GIL. A build
/// with an unwinder of its own, as zig links, crashes there.
pub fn detach<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    let result = py.detach(|| {
        let result = work();
        RETURNING.fetch_add(1, SeqCst);
        if IS_EXITING.load(SeqCst) && !RUNS_THE_EXIT.get() {
            RETURNING.fetch_sub(1, SeqCst);
            loop {
                thread::park();
            }
        }
        result
    });
    RETURNING.fetch_sub(1, SeqCst);
    result
}

#[pyfunction]
fn hold_back_other_threads(py: Python<'_>) {
    RUNS_THE_EXIT.set(true);
    IS_EXITING.store(true, SeqCst);
    // The wait is bounded, as a forked process may count a thread that it does not have.
    let deadline = Instant::now() + Duration::from_secs(1);
    while RETURNING.load(SeqCst) > 0 && Instant::now() < deadline {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => ModelError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// Lets one thread stop work that others were given. A copy in another process is a new one.
#[pyclass(frozen, name = "Control", module = "partita._core")]
#[derive(Default)]
pub struct SharedControl(pub Control);

#[pymethods]
impl SharedControl {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn stop(&self) {
        self.0.stop();
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> (Bound<'py, PyType>, Bound<'py, PyTuple>) {
        (slf.get_type(), PyTuple::empty(slf.py()))
    }
}

/// Runs `work` to its end, or raises what stopped it. `threads = None` means every core.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&Control) -> partita_core::Result<T> + Send,
) -> PyResult<T> {
    run_under(py, threads, &Control::default(), work)
}

/// The same, under a control that another thread may stop.
pub fn run_under<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    control: &Control,
    work: impl FnOnce(&Control) -> partita_core::Result<T> + Send,
) -> PyResult<T> {
    // The pool lives for this call alone, so a process that forks later inherits no dead threads.
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .build()
        .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    let mut signal = None;
    let outcome = pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(control))))));
        loop {
            let outcome = detach(py, || receiver.lock().ok()?.recv_timeout(POLL).ok());
            if signal.is_none()
                && let Err(error) = py.check_signals()
            {
                signal = Some(error);
                control.stop();
            }
            if let Some(outcome) = outcome {
                break outcome;
            }
        }
    });
    let fault = |_| PyRuntimeError::new_err("partita's core failed; please report this as a bug");
    let result = outcome.map_err(fault)?;
    match signal {
        Some(signal) => Err(signal),
        None => result.map_err(to_python),
    }
}
