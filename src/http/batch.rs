//! Lists of keys in JSON. Reading them is most of a batch's cost, so they are pulled straight
//! from the body with a SIMD parser, and borrowed from it unless they hold an escape.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, Peek};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::problem::{Problem, Result};
use crate::ring::{NodeIndex, Quoted, Ring};
use crate::wire::{MAX_KEY_BYTES, malformed, unless_malformed};

/// Each is UTF-8.
pub struct Keys<'a>(pub Vec<Cow<'a, [u8]>>);

/// The body of a batch lookup or an assignment.
pub struct Batch<'a> {
    pub keys: Keys<'a>,
    pub n: Option<u64>,
    pub max_load: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchKind {
    Owners,
    Lists,
    Assignment,
}

impl<'a> Keys<'a> {
    /// Reads a field that serde left unparsed.
    pub fn parse(field: &'static str, list: Option<&'a RawValue>, limit: usize) -> Result<Keys<'a>> {
        let Some(text) = list.map(RawValue::get) else { return Ok(Keys(Vec::new())) };
        Reader::new(text, limit).list(field, Reader::key).map_err(|fault| fault.into_problem(text, field))
    }

    pub fn into_strings(self) -> Vec<String> {
        self.0.iter().map(|key| String::from_utf8_lossy(key).into_owned()).collect()
    }
}

impl<'a> Batch<'a> {
    /// `arguments` is the ring's setting, if it takes `args`.
    pub fn parse(text: &'a str, kind: BatchKind, arguments: Option<&[i32]>, limit: usize) -> Result<Batch<'a>> {
        let mut reader = Reader::new(text, limit);
        reader.batch(kind, arguments).map_err(|fault| fault.into_problem(text, reader.field))
    }
}

enum Fault {
    Json(Box<JiterError>),
    Refused(Box<Problem>),
}

impl From<JiterError> for Fault {
    #[cold]
    fn from(error: JiterError) -> Fault {
        Fault::Json(Box::new(error))
    }
}

impl From<Problem> for Fault {
    #[cold]
    fn from(problem: Problem) -> Fault {
        Fault::Refused(Box::new(problem))
    }
}

impl Fault {
    fn into_problem(self, text: &str, field: &str) -> Problem {
        let problem = match self {
            Fault::Refused(problem) => *problem,
            Fault::Json(error) => match error.error_type {
                JiterErrorType::WrongType { expected, actual } => {
                    Problem::invalid(format!("{field}: expected {expected}, not {actual}"))
                }
                JiterErrorType::JsonError(_) => malformed(text, error.description(&Jiter::new(text.as_bytes()))),
            },
        };
        unless_malformed(text, problem)
    }
}

struct Reader<'a> {
    text: &'a [u8],
    json: Jiter<'a>,
    limit: usize,
    /// Where the reader is, for messages.
    field: &'static str,
    index: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, limit: usize) -> Reader<'a> {
        Reader { text: text.as_bytes(), json: Jiter::new(text.as_bytes()), limit, field: "the body", index: 0 }
    }

    fn batch(&mut self, kind: BatchKind, arguments: Option<&[i32]>) -> Result<Batch<'a>, Fault> {
        let fields: &[&'static str] = match kind {
            BatchKind::Owners => &["keys", "args"],
            BatchKind::Lists => &["keys", "args", "n"],
            BatchKind::Assignment => &["keys", "args", "max_load"],
        };
        let known = |name: &str| {
            let unknown =
                || Problem::unexpected(&format!("unknown field `{name}`, expected one of `{}`", fields.join("`, `")));
            fields.iter().copied().find(|field| *field == name).ok_or_else(unknown)
        };
        let (mut keys, mut n, mut max_load) = (None, None, None);
        let mut next = self.json.next_object()?.map(known).transpose()?;
        while let Some(field) = next {
            self.field = field;
            let is_repeated = match (field, self.json.peek()?, arguments) {
                (_, Peek::Null, _) => self.json.known_null().map(|()| false)?,
                ("keys", ..) => keys.replace(self.list(field, Self::key)?).is_some(),
                ("args", _, Some(indexes)) => {
                    keys.replace(self.list(field, |reader, _| reader.call(indexes))?).is_some()
                }
                ("args", _, None) => Err(Problem::invalid("`args` is only for dubbo rings; send `keys`"))?,
                ("n", ..) => n.replace(self.count()?).is_some(),
                _ => max_load.replace(self.json.next_float()?).is_some(),
            };
            if is_repeated {
                Err(Problem::invalid(format!(
                    "`{field}` repeats a field; send each once, and `keys` or `args` but not both"
                )))?;
            }
            next = self.json.next_key()?.map(known).transpose()?;
        }
        self.json.finish()?;
        let keys = keys.ok_or_else(|| Problem::invalid("missing field `keys`; send {\"keys\": [\"user:42\"]}"))?;
        Ok(Batch { keys, n, max_load })
    }

    fn count(&mut self) -> Result<u64, Fault> {
        let given = self.raw_value()?;
        Ok(given
            .parse()
            .map_err(|_| Problem::invalid(format!("n must be a whole number of at least 1, not {}", Quoted(given))))?)
    }

    #[inline]
    fn list(
        &mut self,
        field: &'static str,
        item: impl Fn(&mut Self, Peek) -> Result<Cow<'a, [u8]>, Fault>,
    ) -> Result<Keys<'a>, Fault> {
        self.field = field;
        let mut keys = Vec::with_capacity((self.text.len() / 16).min(self.limit));
        let mut next = self.json.next_array()?;
        while let Some(peek) = next {
            self.index = keys.len();
            if keys.len() == self.limit {
                Err(Problem::over_limit(format!(
                    "{field} has more than the limit of {} keys; send several batches",
                    self.limit
                )))?;
            }
            let key = item(self, peek)?;
            if key.len() > MAX_KEY_BYTES {
                Err(self.too_long())?;
            }
            keys.push(key);
            next = self.json.array_step()?;
        }
        Ok(Keys(keys))
    }

    #[inline]
    fn key(&mut self, peek: Peek) -> Result<Cow<'a, [u8]>, Fault> {
        if peek == Peek::String {
            return self.string();
        }
        match self.raw_value()? {
            "-0" => Ok(b"0".into()),
            integer if integer.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(integer.as_bytes().into())
            }
            other => Err(self.refuse(
                other,
                "a key is a string or an integer; languages print other values differently, so send it as a string",
            )),
        }
    }

    /// Joins the chosen arguments of one Dubbo call, as Java would print them.
    fn call(&mut self, indexes: &[i32]) -> Result<Cow<'a, [u8]>, Fault> {
        let (mut chosen, mut index) = (Vec::new(), 0);
        let mut next = self.json.next_array()?;
        while let Some(peek) = next {
            if indexes.contains(&index) {
                chosen.push((index, self.argument(peek)?));
            } else {
                self.json.known_skip(peek)?;
            }
            (index, next) = (index + 1, self.json.array_step()?);
        }
        let mut key = Vec::new();
        for (_, text) in indexes.iter().filter_map(|wanted| chosen.iter().find(|(index, _)| index == wanted)) {
            if key.len() + text.len() > MAX_KEY_BYTES {
                Err(self.too_long())?;
            }
            key.extend_from_slice(text);
        }
        Ok(key.into())
    }

    fn argument(&mut self, peek: Peek) -> Result<Cow<'a, [u8]>, Fault> {
        if peek == Peek::String {
            return self.string();
        }
        match self.raw_value()? {
            word @ ("null" | "true" | "false") => Ok(word.as_bytes().into()),
            other => match other.parse::<i64>() {
                Ok(integer) => Ok(integer.to_string().into_bytes().into()),
                Err(_) => Err(self.refuse(other, "send this argument as the string that Java would print")),
            },
        }
    }

    #[inline]
    fn string(&mut self) -> Result<Cow<'a, [u8]>, Fault> {
        let start = self.json.current_index() + 1;
        let decoded = self.json.known_str()?.as_bytes();
        // The parser lends a string with no escapes from the body, but only for as long as itself.
        Ok(match self.text.get(start..start + decoded.len()) {
            Some(in_body) if in_body.as_ptr() == decoded.as_ptr() => in_body.into(),
            _ => decoded.to_vec().into(),
        })
    }

    fn raw_value(&mut self) -> Result<&'a str, Fault> {
        let peek = self.json.peek()?;
        let start = self.json.current_index();
        self.json.known_skip(peek)?;
        Ok(str::from_utf8(self.json.slice_to_current(start)).unwrap_or_default())
    }

    #[cold]
    fn refuse(&self, value: &str, advice: &str) -> Fault {
        Problem::invalid(format!(
            "{}[{}] has {}: {advice}",
            self.field,
            self.index,
            &value[..value.floor_char_boundary(80)]
        ))
        .into()
    }

    #[cold]
    fn too_long(&self) -> Problem {
        Problem::over_limit(format!("{}[{}] is over the limit of {MAX_KEY_BYTES} bytes a key", self.field, self.index))
    }
}

/// Nodes, written as a list of their ids.
pub struct Ids<'a>(pub &'a Ring, pub &'a [NodeIndex]);

impl<'a> Ids<'a> {
    fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.1.iter().map(|&node| &*self.0.node(node).id)
    }
}

impl PartialEq for Ids<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Serialize for Ids<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
