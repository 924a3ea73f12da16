//! Lists of keys in JSON. Reading them is most of a batch's cost, so they are pulled straight
//! from the body with a SIMD parser, and borrowed from it unless they hold an escape.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, Peek};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::problem::{Problem, Result};
use crate::ring::algorithm::dubbo;
use crate::ring::{NodeIndex, Quoted, Ring};
use crate::wire::{Encoding, MAX_KEY_BYTES, Whole, malformed, unless_malformed};

/// A key of the greatest length, in the most wordy encoding.
const MAX_ENCODED_BYTES: usize = 3 * MAX_KEY_BYTES;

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
    Holders,
    Assignment,
}

impl<'a> Keys<'a> {
    /// Reads a field that serde left unparsed.
    pub fn parse(
        field: &'static str,
        list: Option<&'a RawValue>,
        encoding: Option<Encoding>,
        limit: usize,
    ) -> Result<Keys<'a>> {
        let Some(text) = list.map(RawValue::get) else { return Ok(Keys(Vec::new())) };
        let mut reader = Reader::new(text, limit);
        let keys = reader.list(field, Reader::key).map_err(|fault| fault.into_problem(text, field))?;
        reader.decode(field, keys, encoding)
    }

    pub fn into_owned(self) -> Vec<Vec<u8>> {
        self.0.into_iter().map(Cow::into_owned).collect()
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
    /// The first key that is too long, unless it turns out to be encoded.
    first_long: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, limit: usize) -> Reader<'a> {
        Reader {
            text: text.as_bytes(),
            json: Jiter::new(text.as_bytes()),
            limit,
            field: "the body",
            index: 0,
            first_long: None,
        }
    }

    fn batch(&mut self, kind: BatchKind, arguments: Option<&[i32]>) -> Result<Batch<'a>, Fault> {
        let fields: &[&'static str] = match kind {
            BatchKind::Owners | BatchKind::Holders => &["keys", "args", "encoding"],
            BatchKind::Lists => &["keys", "args", "encoding", "n"],
            BatchKind::Assignment => &["keys", "args", "encoding", "max_load"],
        };
        let known = |name: &str| {
            let unknown =
                || Problem::unexpected(&format!("unknown field `{name}`, expected one of `{}`", fields.join("`, `")));
            fields.iter().copied().find(|field| *field == name).ok_or_else(unknown)
        };
        let (mut keys, mut encoding, mut n, mut max_load) = (None, None, None, None);
        let mut next = self.json.next_object()?.map(known).transpose()?;
        while let Some(field) = next {
            self.field = field;
            let is_repeated = match (field, self.json.peek()?, arguments) {
                (_, Peek::Null, _) => self.json.known_null().map(|()| false)?,
                ("keys", ..) => keys.replace((field, self.list(field, Self::key)?)).is_some(),
                ("args", _, Some(indexes)) => {
                    keys.replace((field, self.list(field, |reader, _| reader.call(indexes))?)).is_some()
                }
                ("args", _, None) => Err(Problem::invalid("`args` is only for dubbo rings; send `keys`"))?,
                ("encoding", ..) => encoding.replace(self.value()?).is_some(),
                ("n", ..) => n.replace(self.value().map(|Whole(n)| n)?).is_some(),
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
        let (field, keys) =
            keys.ok_or_else(|| Problem::invalid("missing field `keys`; send {\"keys\": [\"user:42\"]}"))?;
        if field == "args" && encoding.is_some() {
            Err(Problem::invalid("`encoding` is only for `keys`; a call's arguments are text"))?;
        }
        Ok(Batch { keys: self.decode(field, keys, encoding)?, n, max_load })
    }

    /// Reads a field that is not a list of keys.
    fn value<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        let (field, text) = (self.field, self.raw_value()?);
        let value = serde_json::from_str(text).and_then(serde_json::from_value);
        Ok(value.map_err(|error| Problem::unexpected(&format!("{field}: {error}")))?)
    }

    /// The keys' bytes. This comes last, since `encoding` may follow the keys.
    fn decode(&self, field: &str, keys: Keys<'a>, encoding: Option<Encoding>) -> Result<Keys<'a>> {
        let Some(encoding) = encoding else {
            return self.first_long.map_or(Ok(keys), |index| Err(too_long(field, index)));
        };
        let decode = |(index, text): (usize, &Cow<[u8]>)| match encoding.decode(text) {
            Some(key) if key.len() > MAX_KEY_BYTES => Err(too_long(field, index)),
            Some(key) => Ok(key.into()),
            None => Err(Problem::invalid(format!(
                "{field}[{index}] is not {encoding}: {}",
                Quoted(&String::from_utf8_lossy(text))
            ))),
        };
        keys.0.iter().enumerate().map(decode).collect::<Result<_>>().map(Keys)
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
            if key.len() > MAX_ENCODED_BYTES {
                Err(too_long(field, self.index))?;
            } else if key.len() > MAX_KEY_BYTES {
                self.first_long.get_or_insert(self.index);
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
        let argument = |wanted| chosen.iter().find(|&&(index, _)| index as usize == wanted).map(|(_, text)| &**text);
        for text in dubbo::key_parts(indexes, argument) {
            if key.len() + text.len() > MAX_KEY_BYTES {
                Err(too_long(self.field, self.index))?;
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
}

#[cold]
fn too_long(field: &str, index: usize) -> Problem {
    Problem::over_limit(format!("{field}[{index}] is over the limit of {MAX_KEY_BYTES} bytes a key"))
}

/// Nodes, written as a list of their ids.
pub struct Ids<'a>(pub &'a Ring, pub &'a [NodeIndex]);

impl<'a> Ids<'a> {
    fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.1.iter().map(|&node| &*self.0.node(node).id)
    }

    pub fn without(&self, others: &Ids) -> Vec<&'a str> {
        self.iter().filter(|id| !others.iter().any(|other| other == *id)).collect()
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
