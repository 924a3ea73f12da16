//! The native part of the npm package. `lib/native.d.ts` has its types.
//!
//! Each crossing into JavaScript is costly. So a key arrives in a buffer that both sides share, and nodes
//! leave as a string with one index in each code unit, which JavaScript turns into its own ids.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use napi::bindgen_prelude::*;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{JsString, Status, sys};
use napi_derive::napi;
use ringway_host::{Client, Events, KeyHolders, NodeIndex, Reply, unpack};

type Version = ringway_host::Version<()>;
type Outcome<T> = ringway_host::Result<T>;
/// Weak, so that it does not keep the event loop alive.
type Listener = ThreadsafeFunction<FnArgs<(String, String)>, (), FnArgs<(String, String)>, Status, false, true, 64>;

#[napi]
pub struct Engine(Client);

#[napi]
pub struct Registration(ringway_host::Registration);

/// A ring that JavaScript has yet to give its buffer to.
#[napi]
pub struct Followed(Arc<ringway_host::Ring<()>>);

#[napi]
pub struct Ring(Rc<Reader>);

struct Reader {
    ring: Arc<ringway_host::Ring<()>>,
    key: Uint8Array,
    /// Of the version whose ids JavaScript has.
    stamp: Cell<i64>,
}

#[napi(object)]
pub struct Summary {
    pub version: f64,
    /// With a newline after each, which no id contains.
    pub ids: String,
    pub call_arguments: Vec<i32>,
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, listener: Arc<Listener>) -> Result<Engine> {
        let listen = move |events: Events| {
            let listener = listener.clone();
            events.deliver_to(move |event| {
                let (kind, text) = event.parts();
                listener.call((kind.to_owned(), text.to_owned()).into(), ThreadsafeFunctionCallMode::Blocking);
            });
        };
        Client::open(&options, listen).map(Engine).map_err(thrown)
    }

    #[napi(catch_unwind)]
    pub fn ring<'e>(&self, env: &'e Env, name: String) -> Result<Object<'e>> {
        promise(env, |reply| self.0.ring(name, reply), |ring| Followed(Arc::new(ring)))
    }

    #[napi(catch_unwind)]
    pub fn register<'e>(&self, env: &'e Env, ring: String, node: String) -> Result<Object<'e>> {
        promise(env, |reply| self.0.register(ring, &node, reply), Registration)
    }

    #[napi(catch_unwind)]
    pub fn close<'e>(&self, env: &'e Env) -> Result<Object<'e>> {
        promise(env, |reply| self.0.close(reply), |()| ())
    }

    #[napi(catch_unwind)]
    pub fn stop_at_exit(&self) {
        self.0.stop_at_exit();
    }
}

#[napi]
impl Registration {
    #[napi(catch_unwind)]
    pub fn stop(&self) {
        self.0.stop();
    }

    #[napi(catch_unwind)]
    pub fn leave<'e>(&self, env: &'e Env) -> Result<Object<'e>> {
        promise(env, |reply| self.0.leave(reply), |()| ())
    }
}

/// Each lookup gives null, or -1, if [`Ring::refresh`] must be called first.
#[napi]
impl Ring {
    #[napi(constructor, catch_unwind)]
    pub fn new(followed: &Followed, key: Uint8Array) -> Ring {
        Ring(Rc::new(Reader { ring: followed.0.clone(), key, stamp: Cell::new(-1) }))
    }

    /// Moves on to the present version, and describes it unless it is the one that JavaScript has.
    #[napi(catch_unwind)]
    pub fn refresh(&self) -> Result<Option<Summary>> {
        let summary = |version: &Version| Summary {
            version: version.head.version as f64,
            ids: version.definition().members().flat_map(|node| [&node.id, "\n"]).collect(),
            call_arguments: version.call_arguments().to_vec(),
        };
        let is_new = |version: &Version| self.0.stamp.replace(version.stamp()) != version.stamp();
        self.0.ring.read(|version| Ok(is_new(version).then(|| summary(version)))).map_err(thrown)
    }

    /// A function from a key's length to its owner. A plain function is much quicker to call than a method.
    #[napi(catch_unwind)]
    pub fn owner_finder<'e>(&self, env: &'e Env) -> Result<Function<'e, u32, i32>> {
        let reader = self.0.clone();
        env.create_function_from_closure("owner", move |call| {
            Ok(reader.of_key(call.get(0)?, |version, key| Ok(version.owner(key)?))?.map_or(-1, i32::from))
        })
    }

    /// A function from a key's length and `n` to its list.
    #[napi(catch_unwind)]
    pub fn list_finder<'e>(&self, env: &'e Env) -> Result<Function<'e, (), Option<sys::napi_value>>> {
        let reader = self.0.clone();
        env.create_function_from_closure("list", move |call| {
            let (length, n) = (call.get(0)?, call.get(1)?);
            let nodes = reader.of_key(length, |version, key| version.list_of(key, n))?;
            Ok(indexes(call.env, nodes)?.map(|string| string.raw()))
        })
    }

    /// A function from a key's length to how many nodes there are to write to, then those, and then the ones to read from.
    #[napi(catch_unwind)]
    pub fn holders_finder<'e>(&self, env: &'e Env) -> Result<Function<'e, (), Option<sys::napi_value>>> {
        let reader = self.0.clone();
        env.create_function_from_closure("holders", move |call| {
            let nodes = reader.of_key(call.get(0)?, |version, key| Ok(version.leased_holders(key)?))?;
            Ok(indexes(call.env, nodes.as_ref().map(KeyHolders::packed))?.map(|string| string.raw()))
        })
    }

    #[napi(catch_unwind)]
    pub fn owners<'e>(&self, env: &'e Env, keys: &[u8], ends: &[i32]) -> Result<Option<JsString<'e>>> {
        indexes(env, self.0.read(|version| Ok(version.owners(&unpack(keys, ends)?)?))?)
    }

    #[napi(catch_unwind)]
    pub fn call_key<'e>(&self, env: &'e Env, texts: &[u8], ends: &[i32]) -> Result<Option<BufferSlice<'e>>> {
        self.0
            .read(|version| version.call_key(&unpack(texts, ends)?))?
            .map(|key| BufferSlice::copy_from(env, key))
            .transpose()
    }

    #[napi(catch_unwind)]
    pub fn node(&self, index: u32) -> Result<Option<String>> {
        Ok(self.0.read(|version| Ok(version.node_json(index as usize)))?.flatten())
    }

    #[napi(catch_unwind)]
    pub fn staleness_millis(&self) -> Result<f64> {
        Ok(self.0.ring.staleness().map_err(thrown)?.as_millis() as f64)
    }
}

impl Reader {
    #[inline]
    fn read<T>(&self, read: impl Fn(&Version) -> Outcome<T>) -> Result<Option<T>> {
        self.ring.read_at(self.stamp.get(), read).map_err(thrown)
    }

    #[inline]
    fn of_key<T>(&self, length: u32, read: impl Fn(&Version, &[u8]) -> Outcome<T>) -> Result<Option<T>> {
        self.read(|version| match self.key.get(..length as usize) {
            Some(key) => read(version, key),
            None => Err(ringway_host::LookupError::KeyTooLong(length as usize).into()),
        })
    }
}

fn indexes(env: &Env, nodes: Option<impl AsRef<[NodeIndex]>>) -> Result<Option<JsString<'_>>> {
    nodes.map(|nodes| env.create_string_utf16(nodes)).transpose()
}

/// While it is pending, it keeps the event loop alive.
fn promise<T: Send + 'static, U: ToNapiValue + 'static>(
    env: &Env,
    call: impl FnOnce(Reply<T>),
    convert: fn(T) -> U,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    call(Reply::to(move |outcome| deferred.resolve(move |_| outcome.map(convert).map_err(thrown))));
    Ok(promise)
}

/// `lib/errors.js` makes the real exception from this.
#[cold]
fn thrown(error: ringway_host::Error) -> Error {
    Error::from_reason(format!("{}: {}", error.kind.name(), error.message))
}
