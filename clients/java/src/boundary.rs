//! Where Java's promises stand in for the compiler's checks.
#![expect(unsafe_code, reason = "JNI passes objects as addresses")]

use std::mem::MaybeUninit;
use std::sync::Mutex;

use jni::objects::{JByteArray, JCharArray, JValue};
use jni::{Env, EnvUnowned, Outcome, jni_sig, jni_str};
use ringway_host::{Client, Error, Events, Kind, LookupError, MAX_KEY_BYTES, Registration, Ring, guarded};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure(Box<Error>);

/// Something that Java holds.
pub enum Held {
    /// With its events, until their thread takes them.
    Client(Client, Mutex<Option<Events>>),
    Events(Mutex<Events>),
    Ring(Ring<()>),
    Registration(Registration),
}

/// The address of a [`Held`], as a Java `long`. Java frees each once, when nothing can use it any more.
#[derive(Default)]
#[repr(transparent)]
pub struct Handle(i64);

impl Handle {
    pub fn new(held: Held) -> Handle {
        Handle(Box::into_raw(Box::new(held)).expose_provenance() as i64)
    }

    pub fn free(self) {
        // SAFETY: It came from `new`, and Java does not use it again.
        drop(unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Held>(self.0 as usize)) });
    }

    #[inline]
    fn held(&self) -> &Held {
        // SAFETY: It came from `new`, and Java keeps its owner reachable until the call returns.
        unsafe { &*std::ptr::with_exposed_provenance(self.0 as usize) }
    }

    pub fn client(&self) -> Result<&Client> {
        if let Held::Client(client, _) = self.held() { Ok(client) } else { Err(mistaken()) }
    }

    #[inline]
    pub fn ring(&self) -> Result<&Ring<()>> {
        if let Held::Ring(ring) = self.held() { Ok(ring) } else { Err(mistaken()) }
    }

    pub fn registration(&self) -> Result<&Registration> {
        if let Held::Registration(registration) = self.held() { Ok(registration) } else { Err(mistaken()) }
    }

    pub fn take_events(&self) -> Result<Events> {
        let Held::Client(_, events) = self.held() else { return Err(mistaken()) };
        events.lock().ok().and_then(|mut events| events.take()).ok_or_else(mistaken)
    }

    pub fn with_events<T>(&self, read: impl FnOnce(&mut Events) -> T) -> Result<T> {
        let Held::Events(events) = self.held() else { return Err(mistaken()) };
        events.lock().map(|mut events| read(&mut events)).map_err(|_| mistaken())
    }
}

fn mistaken() -> Failure {
    Kind::Internal.because("a handle is of the wrong kind").into()
}

/// Copies a key to the stack in one call into the JVM. The checked way takes four, which is a fifth of a lookup.
#[inline]
pub fn with_key<T>(
    env: &Env<'_>,
    key: &JByteArray<'_>,
    length: i32,
    read: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T> {
    let mut buffer = [MaybeUninit::<u8>::uninit(); MAX_KEY_BYTES];
    let room =
        buffer.get_mut(..length as usize).ok_or_else(|| Error::from(LookupError::KeyTooLong(length as usize)))?;
    // SAFETY: Java passes an array that is not null, with its own length. So the call cannot fail, and fills `room`.
    let key = unsafe {
        let raw = env.get_raw();
        ((**raw).v1_1.GetByteArrayRegion)(raw, key.as_raw(), 0, length, room.as_mut_ptr().cast());
        room.assume_init_ref()
    };
    Ok(read(key)?)
}

/// Copies as many `nodes` as fit into an array of Java's. Making one from here takes several times as long.
#[inline]
pub fn fill(env: &Env<'_>, array: &JCharArray<'_>, room: i32, nodes: &[u16]) {
    let count = nodes.len().min(room as usize) as i32;
    // SAFETY: Java passes an array that is not null, with its own length as `room`. So the call cannot fail.
    unsafe {
        let raw = env.get_raw();
        ((**raw).v1_1.SetCharArrayRegion)(raw, array.as_raw(), 0, count, nodes.as_ptr());
    }
}

/// Runs a native method. An error or a panic leaves an exception for Java to throw.
#[inline]
pub fn attempt<'j, T: Default>(env: &mut EnvUnowned<'j>, method: impl FnOnce(&mut Env<'j>) -> Result<T>) -> T {
    let outcome =
        env.with_env(|env| guarded(|| method(env)).or_else(|failure| throw(env, &failure.0).map(|()| T::default())));
    if let Outcome::Ok(value) = outcome.into_outcome() { value } else { T::default() }
}

#[cold]
fn throw(env: &mut Env<'_>, error: &Error) -> jni::errors::Result<()> {
    // Such as an OutOfMemoryError, which says more than we could.
    if env.exception_check() {
        return Ok(());
    }
    let text = env.byte_array_from_slice(format!("{} {}", error.kind.name(), error.message).as_bytes())?;
    env.call_static_method(jni_str!("ringway/Native"), jni_str!("fail"), jni_sig!("([B)V"), &[JValue::Object(&text)])
        .map(drop)
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Failure {
        Failure(Box::new(error))
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Failure {
        Kind::Internal.because(error).into()
    }
}
