use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, Raised>;

/// Lets `?` take both Python's errors and ringway's.
pub struct Raised(PyErr);

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Raised {
        Raised(error)
    }
}

impl From<ringway_host::Error> for Raised {
    #[cold]
    fn from(error: ringway_host::Error) -> Raised {
        Raised(Python::attach(|py| {
            let errors = py.import("ringway._errors");
            let exception =
                errors.and_then(|errors| errors.call_method1("exception_for", (error.kind.name(), error.message)));
            exception.map_or_else(|failure| failure, PyErr::from_value)
        }))
    }
}

impl From<ringway_host::LookupError> for Raised {
    fn from(error: ringway_host::LookupError) -> Raised {
        ringway_host::Error::from(error).into()
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> PyErr {
        raised.0
    }
}
