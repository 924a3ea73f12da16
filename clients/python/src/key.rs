//! Python's values as the bytes that the API would make of them.

use std::borrow::Cow;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyString};

#[inline]
pub fn key<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    match value.cast_exact::<PyString>() {
        Ok(string) => text(string),
        Err(_) => other_key(value),
    }
}

/// An argument of a Dubbo call, as Java would print it.
pub fn argument<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    match value.cast::<PyBool>() {
        Ok(truth) => Ok(if truth.is_true() { b"true".into() } else { b"false".into() }),
        Err(_) if value.is_none() => Ok(b"null".into()),
        Err(_) => key(value),
    }
}

#[inline]
fn text<'a>(string: &'a Bound<'_, PyString>) -> PyResult<Cow<'a, [u8]>> {
    let invalid = |_| PyValueError::new_err("the key is not valid Unicode, as it has a lone surrogate; pass its bytes");
    Ok(string.to_str().map_err(invalid)?.as_bytes().into())
}

fn other_key<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    if let Ok(string) = value.cast::<PyString>() {
        return text(string);
    }
    if !value.is_exact_instance_of::<PyBool>() {
        if let Ok(integer) = value.extract::<i64>() {
            return Ok(itoa::Buffer::new().format(integer).as_bytes().to_vec().into());
        }
        if value.hasattr("__index__")? {
            let integer = value.py().import("operator")?.call_method1("index", (value,))?;
            return Ok(integer.repr()?.to_str()?.as_bytes().to_vec().into());
        }
    }
    match value.cast::<PyByteArray>() {
        Ok(bytes) => Ok(bytes.to_vec().into()),
        Err(_) => Err(PyTypeError::new_err(format!(
            "a key is str, bytes or int, not {}; languages print other values differently, so pass it as a str",
            value.get_type().name()?
        ))),
    }
}
