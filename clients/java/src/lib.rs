//! The native part of the jar. `Native.java` declares these functions.
//!
//! JNI cannot do without `unsafe`: the JVM finds functions by their exported names, and Java holds Rust's
//! objects by their addresses. All of it that does more than export a name is in `boundary`.

mod boundary;

use std::sync::{Mutex, mpsc};

use jni::EnvUnowned;
use jni::objects::{JByteArray, JCharArray, JClass, JIntArray};
use ringway_host::{Client, Events, Pending, Version, unpack};

use boundary::{Handle, Held, Result, attempt, fill, with_key};

macro_rules! export {
    ($(fn $name:ident($env:ident $(, $argument:ident: $type:ty)*) -> $output:ty $body:block)*) => {$(
        #[expect(unsafe_code, reason = "the JVM finds it by name")]
        #[unsafe(export_name = concat!("Java_ringway_Native_", stringify!($name)))]
        extern "system" fn $name<'j>(mut env: EnvUnowned<'j>, _: JClass<'j>, $($argument: $type),*) -> $output {
            attempt(&mut env, |$env| $body)
        }
    )*};
}

export! {
    fn open(env, options: JByteArray<'j>) -> Handle {
        let (sender, started) = mpsc::channel();
        let client = Client::open(&text(env, &options)?, move |events| drop(sender.send(events)))?;
        Ok(Handle::new(Held::Client(client, Mutex::new(started.try_recv().ok()))))
    }

    fn events(_env, client: Handle) -> Handle {
        Ok(Handle::new(Held::Events(Mutex::new(client.take_events()?))))
    }

    fn next(env, events: Handle) -> JByteArray<'j> {
        let Some(event) = events.with_events(Events::next)? else { return Ok(JByteArray::default()) };
        let (kind, text) = event.parts();
        Ok(env.byte_array_from_slice(format!("{kind} {text}").as_bytes())?)
    }

    fn close(_env, client: Handle) -> () {
        let client = client.client()?;
        Ok(Pending::of(|reply| client.close(reply)).wait()?)
    }

    fn free(_env, handle: Handle) -> () {
        handle.free();
        Ok(())
    }

    fn register(env, client: Handle, ring: JByteArray<'j>, node: JByteArray<'j>) -> Handle {
        let (client, ring, node) = (client.client()?, text(env, &ring)?, text(env, &node)?);
        Ok(Handle::new(Held::Registration(Pending::of(|reply| client.register(ring, &node, reply)).wait()?)))
    }

    fn stop(_env, registration: Handle) -> () {
        registration.registration()?.stop();
        Ok(())
    }

    fn leave(_env, registration: Handle) -> () {
        let registration = registration.registration()?;
        Ok(Pending::of(|reply| registration.leave(reply)).wait()?)
    }

    fn ring(env, client: Handle, name: JByteArray<'j>) -> Handle {
        let (client, name) = (client.client()?, text(env, &name)?);
        Ok(Handle::new(Held::Ring(Pending::of(|reply| client.ring(name, reply)).wait()?)))
    }

    fn staleness(_env, ring: Handle) -> i64 {
        Ok(ring.ring()?.staleness()?.as_millis() as i64)
    }

    fn describe(env, ring: Handle, stamp: i64) -> JByteArray<'j> {
        let described = ring.ring()?.read(|version| Ok::<_, ringway_host::Error>((version.stamp() != stamp).then(|| description(version))))?;
        bytes(env, described)
    }

    fn owner(env, ring: Handle, stamp: i64, key: JByteArray<'j>, length: i32) -> i32 {
        let ring = ring.ring()?;
        Ok(with_key(env, &key, length, |key| ring.read_at(stamp, |version| Ok(version.owner(key)?)))?.map_or(-1, i32::from))
    }

    fn list(env, ring: Handle, stamp: i64, key: JByteArray<'j>, length: i32, n: i32) -> JCharArray<'j> {
        let ring = ring.ring()?;
        let nodes = with_key(env, &key, length, |key| ring.read_at(stamp, |version| version.list_of(key, Some(n.into()))))?;
        indexes(env, nodes)
    }

    fn holders(env, ring: Handle, stamp: i64, key: JByteArray<'j>, length: i32, out: JCharArray<'j>, room: i32) -> i32 {
        let ring = ring.ring()?;
        let found = with_key(env, &key, length, |key| ring.read_at(stamp, |version| Ok(version.leased_holders(key)?)))?;
        let Some(holders) = found else { return Ok(-1) };
        fill(env, &out, room, holders.packed());
        Ok(holders.packed().len() as i32)
    }

    fn owners(env, ring: Handle, stamp: i64, keys: JByteArray<'j>, ends: JIntArray<'j>) -> JCharArray<'j> {
        let (keys, ends) = (env.convert_byte_array(&keys)?, integers(env, &ends)?);
        indexes(env, ring.ring()?.read_at(stamp, |version| Ok(version.owners(&unpack(&keys, &ends)?)?))?)
    }

    fn join(env, ring: Handle, stamp: i64, texts: JByteArray<'j>, ends: JIntArray<'j>) -> JByteArray<'j> {
        let (texts, ends) = (env.convert_byte_array(&texts)?, integers(env, &ends)?);
        bytes(env, ring.ring()?.read_at(stamp, |version| version.call_key(&unpack(&texts, &ends)?))?)
    }
}

/// A version as `View.java` reads it: big-endian numbers, and each text or list after its length.
fn description(version: &Version<()>) -> Vec<u8> {
    let count = |out: &mut Vec<u8>, count: usize| out.extend((count as u32).to_be_bytes());
    let text = |out: &mut Vec<u8>, text: &str| {
        count(out, text.len());
        out.extend(text.as_bytes());
    };
    let mut out = [version.stamp().to_be_bytes(), version.head.version.to_be_bytes()].concat();
    count(&mut out, version.call_arguments().len());
    out.extend(version.call_arguments().iter().flat_map(|index| index.to_be_bytes()));
    count(&mut out, version.member_count());
    for node in version.definition().members() {
        for field in [&node.id, node.address(), node.zone.as_deref().unwrap_or_default(), node.state().name()] {
            text(&mut out, field);
        }
        out.extend(node.weight.to_be_bytes());
        count(&mut out, node.meta.len());
        node.meta.iter().flat_map(|(name, value)| [name, value]).for_each(|field| text(&mut out, field));
    }
    out
}

fn text(env: &jni::Env<'_>, utf8: &JByteArray<'_>) -> Result<String> {
    Ok(String::from_utf8_lossy(&env.convert_byte_array(utf8)?).into_owned())
}

fn integers(env: &jni::Env<'_>, array: &JIntArray<'_>) -> Result<Vec<i32>> {
    let mut integers = vec![0; array.len(env)?];
    array.get_region(env, 0, &mut integers)?;
    Ok(integers)
}

fn bytes<'j>(env: &mut jni::Env<'j>, bytes: Option<Vec<u8>>) -> Result<JByteArray<'j>> {
    Ok(bytes.map(|bytes| env.byte_array_from_slice(&bytes)).transpose()?.unwrap_or_default())
}

fn indexes<'j>(env: &mut jni::Env<'j>, nodes: Option<Vec<u16>>) -> Result<JCharArray<'j>> {
    let Some(nodes) = nodes else { return Ok(JCharArray::default()) };
    let array = JCharArray::new(env, nodes.len())?;
    array.set_region(env, 0, &nodes)?;
    Ok(array)
}
