//! Lookups. None lets go of the GIL, since taking it back would mean waiting for other threads.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyList, PyString, PyTuple};
use ringway_host::{FIRST_REPORT_TIMEOUT, KeyHolders, NodeIndex};

use crate::engine::Engine;
use crate::error::Result;
use crate::key;

/// A followed ring. Each call answers from the newest version in memory, and never waits.
#[pyclass(frozen, module = "ringway")]
pub struct Ring {
    ring: ringway_host::Ring<Objects>,
    engine: Py<Engine>,
}

/// The nodes that hold a key: any of `read` has it, and a write must reach all of `write`.
#[pyclass(frozen, module = "ringway")]
pub struct Holders {
    // A caller wants one list or the other, so each is made only when it is asked for.
    ids: Ids,
    nodes: KeyHolders,
    #[pyo3(get)]
    version: u64,
}

/// One version's ids and nodes as Python objects, each made once. They are only touched under the GIL.
#[derive(Default)]
pub struct Objects {
    ids: OnceLock<Ids>,
    nodes: OnceLock<Vec<OnceLock<Py<PyAny>>>>,
}

type Ids = Arc<[Py<PyString>]>;
type Version = ringway_host::Version<Objects>;

impl Ring {
    pub fn new(ring: ringway_host::Ring<Objects>, engine: Py<Engine>) -> Ring {
        Ring { ring, engine }
    }
}

#[pymethods]
impl Ring {
    #[getter]
    fn name(&self) -> &str {
        self.ring.name()
    }

    #[getter]
    fn version(&self) -> Result<u64> {
        self.ring.read(|version| Ok(version.head.version))
    }

    /// The seconds since a server last confirmed this copy. It is normally under 2.
    #[getter]
    fn staleness(&self) -> Result<f64> {
        Ok(self.ring.staleness()?.as_secs_f64())
    }

    /// All its nodes, up or not.
    #[getter]
    fn nodes(&self, py: Python<'_>) -> Result<Vec<Py<PyAny>>> {
        self.ring.read(|version| (0..version.member_count()).map(|index| node(py, version, index)).collect())
    }

    /// The node with this id, if the ring has it.
    #[pyo3(signature = (id, /))]
    fn node(&self, py: Python<'_>, id: &str) -> Result<Option<Py<PyAny>>> {
        self.ring.read(|version| version.member_number(id).map(|index| node(py, version, index.into())).transpose())
    }

    /// The id of the key's owner.
    #[pyo3(signature = (key, /))]
    fn lookup(&self, key: &Bound<'_, PyAny>) -> Result<Py<PyString>> {
        let (py, key) = (key.py(), key::key(key)?);
        self.ring.read(|version| Ok(ids(py, version)[usize::from(version.owner(&key)?)].clone_ref(py)))
    }

    /// The key's owner, with its address and other fields.
    #[pyo3(signature = (key, /))]
    fn lookup_node(&self, key: &Bound<'_, PyAny>) -> Result<Py<PyAny>> {
        let (py, key) = (key.py(), key::key(key)?);
        self.ring.read(|version| node(py, version, version.owner(&key)?.into()))
    }

    /// `n` distinct ids, the owner first, or all that are up if they are fewer. `n` defaults to `copies`.
    #[pyo3(signature = (key, n = None))]
    fn lookup_list(&self, key: &Bound<'_, PyAny>, n: Option<i64>) -> Result<Py<PyList>> {
        let (py, key) = (key.py(), key::key(key)?);
        self.ring.read(|version| id_list(py, ids(py, version), &version.list_of(&key, n)?))
    }

    /// The owner of each key, all from one version. Several times cheaper per key than `lookup`.
    #[pyo3(signature = (keys, /))]
    fn lookup_many(&self, keys: &Bound<'_, PyAny>) -> Result<Py<PyList>> {
        if keys.is_instance_of::<PyString>() || keys.is_instance_of::<PyBytes>() || keys.is_instance_of::<PyByteArray>()
        {
            Err(PyTypeError::new_err("lookup_many takes a list of keys; for one key, call lookup"))?;
        }
        // A tuple holds on to its items, whatever another thread does to a list.
        let values = match keys.cast::<PyList>() {
            Ok(list) => list.to_tuple(),
            Err(_) => PyTuple::new(keys.py(), keys.try_iter()?.collect::<PyResult<Vec<_>>>()?)?,
        };
        let values = Vec::from_iter(values.iter_borrowed());
        let mut bytes = Vec::with_capacity(values.len());
        for value in &values {
            bytes.push(key::key(value)?);
        }
        self.ring.read(|version| id_list(keys.py(), ids(keys.py(), version), &version.owners(&bytes)?))
    }

    /// The nodes to read the key from, and those to write it to.
    #[pyo3(signature = (key, /))]
    fn holders(&self, key: &Bound<'_, PyAny>) -> Result<Holders> {
        let (py, key) = (key.py(), key::key(key)?);
        let find = || {
            self.ring.read(|version| {
                let nodes = version.leased_holders(&key)?;
                Ok(Holders { ids: ids(py, version).clone(), nodes, version: version.head.version })
            })
        };
        find().or_else(|_| {
            // Only in the first moments of a forked process.
            let began = Instant::now();
            while self.ring.awaits_lease() && began.elapsed() < FIRST_REPORT_TIMEOUT {
                py.detach(|| std::thread::sleep(Duration::from_millis(2)));
            }
            find()
        })
    }

    /// The key that a dubbo ring makes of a call. An argument that it uses must be a str, an int, a bool or None.
    #[pyo3(signature = (*arguments))]
    fn call_key<'py>(&self, arguments: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyBytes>> {
        let values = Vec::from_iter(arguments.iter());
        self.ring.read(|version| {
            let text = |(index, value)| match version.call_arguments().contains(&index) {
                true => key::argument(value),
                false => Ok(Default::default()),
            };
            let texts = (0..).zip(&values).map(text).collect::<PyResult<Vec<_>>>()?;
            Ok(PyBytes::new(arguments.py(), &version.call_key(&texts)?))
        })
    }

    /// Calls back after each change, on another thread. Returns a function that cancels this.
    #[pyo3(signature = (callback, /))]
    fn on_change(this: &Bound<'_, Ring>, callback: Py<PyAny>) -> PyResult<Py<PyAny>> {
        this.get().engine.get().listeners.call_method1(this.py(), "add", (this, callback))
    }

    fn __repr__(&self) -> String {
        format!("<ringway.Ring '{}'>", self.ring.name())
    }
}

#[pymethods]
impl Holders {
    #[getter]
    fn read(&self, py: Python<'_>) -> Result<Py<PyList>> {
        id_list(py, &self.ids, self.nodes.read())
    }

    #[getter]
    fn write(&self, py: Python<'_>) -> Result<Py<PyList>> {
        id_list(py, &self.ids, self.nodes.write())
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("Holders(read={}, write={}, version={})", self.read(py)?, self.write(py)?, self.version))
    }
}

/// Making a string runs no Python code, so no other thread can get in and wait on the cell.
#[inline]
fn ids<'a>(py: Python<'_>, version: &'a Version) -> &'a Ids {
    version
        .kept
        .ids
        .get_or_init(|| version.definition().members().map(|node| PyString::new(py, &node.id).unbind()).collect())
}

fn id_list(py: Python<'_>, ids: &Ids, nodes: &[NodeIndex]) -> Result<Py<PyList>> {
    Ok(PyList::new(py, nodes.iter().map(|&node| &ids[usize::from(node)]))?.unbind())
}

fn node(py: Python<'_>, version: &Version, index: usize) -> Result<Py<PyAny>> {
    let cells = version.kept.nodes.get_or_init(|| version.definition().members().map(|_| OnceLock::new()).collect());
    if let Some(node) = cells[index].get() {
        return Ok(node.clone_ref(py));
    }
    let node = py.import("ringway._types")?.call_method1("node_from_json", (version.node_json(index),))?.unbind();
    Ok(cells[index].get_or_init(|| node).clone_ref(py))
}
