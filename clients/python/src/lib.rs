//! The native part of the Python package. `python/ringway/_native.pyi` has its types.

mod engine;
mod error;
mod key;
mod ring;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<engine::Engine>()?;
    module.add_class::<engine::Registration>()?;
    module.add_class::<ring::Ring>()?;
    module.add_class::<ring::Holders>()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
