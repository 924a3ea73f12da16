//! Reading requests from JSON, with errors that name the field.

use serde::de::{Deserialize, DeserializeOwned, IgnoredAny};

use super::values::Object;
use super::{Code, Problem, Result};

/// Parses a JSON object.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed = serde_path_to_error::deserialize(&mut parser).map(|Object(value)| value);
    let value = parsed.map_err(|error| match error.inner().is_data() {
        true => unless_malformed(text, Problem::unexpected(&error.to_string())),
        false => malformed(text, error.inner()),
    })?;
    parser.end().map_err(|error| malformed(text, error))?;
    Ok(value)
}

/// The same for JSON that was made from something else, such as a YAML file.
pub fn parse_value<T: DeserializeOwned>(value: serde_json::Value) -> Result<T> {
    let parsed = serde_path_to_error::deserialize(value).map(|Object(value)| value);
    parsed.map_err(|error| Problem::unexpected(&error.to_string()))
}

/// A parser stops at its first complaint, but a fault of syntax further on outranks it.
pub fn unless_malformed(text: &str, problem: Problem) -> Problem {
    serde_json::from_str::<IgnoredAny>(text).map_or_else(|error| malformed(text, error), |_| problem)
}

pub fn malformed(text: &str, error: impl std::fmt::Display) -> Problem {
    match text.trim() {
        "" => Problem::new(Code::MalformedJson, "the body is empty; send a JSON object"),
        _ => Problem::new(Code::MalformedJson, format!("the body is not valid JSON: {error}")),
    }
}
