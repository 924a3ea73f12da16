//! A network path that can be long, or be cut without a word as in a partition.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

pub struct Link {
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    /// A connection that has lived through a cut stays silent, as when a NAT has forgotten it.
    cuts: AtomicUsize,
    /// In bytes a second; 0 for no limit.
    rate: AtomicUsize,
    /// In each direction.
    delay: Duration,
}

impl Link {
    pub fn to(target: &str, round_trip: Duration) -> Link {
        let state = Arc::new(State { delay: round_trip / 2, ..State::default() });
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.to_owned());
        let link = Link { address: listener.local_addr().unwrap().to_string(), state };
        let state = link.state.clone();
        spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let state = state.clone();
                    spawn(move || state.carry(from, to));
                }
            }
        });
        link
    }

    pub fn cut(&self) {
        self.state.is_cut.store(true, SeqCst);
        self.state.cuts.fetch_add(1, SeqCst);
    }

    pub fn narrow_to(&self, bytes_per_second: usize) {
        self.state.rate.store(bytes_per_second, SeqCst);
    }

    pub fn mend(&self) {
        self.state.is_cut.store(false, SeqCst);
    }
}

impl State {
    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let (born_at, was_cut, mut buffer) = (self.cuts.load(SeqCst), self.is_cut.load(SeqCst), [0; 16 << 10]);
        let is_open = || !was_cut && self.cuts.load(SeqCst) == born_at;
        let (sent, arriving) = channel();
        let read = move || {
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                _ = sent.send((Instant::now(), buffer[..count].to_vec()));
            }
        };
        spawn(read);
        _ = to.set_nodelay(true);
        for (at, bytes) in arriving {
            sleep(self.delay.saturating_sub(at.elapsed()));
            sleep(
                Duration::from_secs(bytes.len() as u64).checked_div(self.rate.load(SeqCst) as u32).unwrap_or_default(),
            );
            if is_open() && to.write_all(&bytes).is_err() {
                break;
            }
        }
        if is_open() {
            _ = to.shutdown(Shutdown::Write);
        }
    }
}
