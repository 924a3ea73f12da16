use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use ringway_host::{Client, Pending, Reply, guarded};

use crate::error::Result;
use crate::ring::Ring;

/// What `ringway.Client` wraps.
#[pyclass(frozen, weakref, module = "ringway._native")]
pub struct Engine {
    client: Client,
    pub listeners: Arc<Py<PyAny>>,
}

/// A node that this process keeps alive. As a context manager, it leaves at the end.
#[pyclass(frozen, module = "ringway")]
pub struct Registration {
    node: ringway_host::Registration,
    _engine: Py<Engine>,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python<'_>, options: &str, listeners: Py<PyAny>) -> Result<Engine> {
        let listeners = Arc::new(listeners);
        let shared = listeners.clone();
        // Not a thread of Python's, which gevent would turn into a greenlet that blocks all the others.
        let listen = move |events: ringway_host::Events| {
            let listeners = shared.clone();
            events.deliver_to(move |event| _ = Python::try_attach(|py| drop(listeners.call1(py, event.parts()))));
        };
        Ok(Engine { client: py.detach(|| guarded(|| Client::open(options, listen)))?, listeners })
    }

    fn ring(this: Bound<'_, Engine>, name: String) -> Result<Ring> {
        Ok(Ring::new(wait(this.py(), |reply| this.get().client.ring(name, reply))?, this.unbind()))
    }

    fn register(this: Bound<'_, Engine>, ring: String, node: &str) -> Result<Registration> {
        let node = wait(this.py(), |reply| this.get().client.register(ring, node, reply))?;
        Ok(Registration { node, _engine: this.unbind() })
    }

    fn resume(&self) {
        _ = self.client.check();
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        wait(py, |reply| self.client.close(reply))
    }

    fn stop_at_exit(&self, py: Python<'_>) {
        py.detach(|| self.client.stop_at_exit());
    }
}

#[pymethods]
impl Registration {
    /// Stops the heartbeats. The node expires, and keeps its place for its return.
    fn stop(&self) {
        self.node.stop();
    }

    /// Stops the heartbeats and removes the node, so that its keys move at once. A data ring's holder only expires.
    fn leave(&self, py: Python<'_>) -> Result<()> {
        wait(py, |reply| self.node.leave(reply))
    }

    fn __enter__(this: Py<Registration>) -> Py<Registration> {
        this
    }

    #[pyo3(signature = (_kind, _error, _trace, /))]
    fn __exit__(&self, py: Python<'_>, _kind: Py<PyAny>, _error: Py<PyAny>, _trace: Py<PyAny>) -> Result<()> {
        self.leave(py)
    }
}

/// Lets other threads run meanwhile, and Ctrl-C through.
fn wait<T: Send + 'static>(py: Python<'_>, call: impl FnOnce(Reply<T>)) -> Result<T> {
    let mut pending = guarded(|| Result::Ok(Pending::of(call)))?;
    loop {
        match py.detach(|| pending.wait_for(Duration::from_millis(50))) {
            Some(outcome) => return Ok(outcome?),
            None => py.check_signals()?,
        }
    }
}
