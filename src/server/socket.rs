//! A stream that gathers small writes, reports its activity, and closes gently.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

use super::activity::Activity;
use super::listener::Stream;

/// Room for the answers to a few dozen lookups. A larger write is not worth copying.
const GATHERED_BYTES: usize = 8 << 10;
/// A long answer lets the other connections on its thread go first after each this much.
const TURN_BYTES: usize = 256 << 10;
const LINGER_QUIET: Duration = Duration::from_millis(500);
const LINGER_AT_MOST: Duration = Duration::from_secs(10);

/// Small writes wait until the conversation has nothing more to do, so that the answers to many
/// pipelined or multiplexed requests cost one system call. hyper's own `pipeline_flush` would hold
/// an answer back for as long as any later request is incomplete or slow.
#[derive(Clone)]
pub struct Socket(Arc<Mutex<Inner>>);

struct Inner {
    stream: Box<dyn Stream>,
    activity: Arc<Activity>,
    gathered: Vec<u8>,
    has_had_its_turn: bool,
    /// Once closing: the wait for more input, and when to stop waiting for good.
    linger: Option<(Pin<Box<Sleep>>, Instant)>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>, activity: Arc<Activity>) -> Socket {
        Socket(Arc::new(Mutex::new(Inner {
            stream,
            activity,
            gathered: Vec::new(),
            has_had_its_turn: false,
            linger: None,
        })))
    }

    /// Runs a conversation over a clone of this socket, and sends what it has written whenever it pauses or ends.
    pub async fn drive<E: From<io::Error>>(&self, conversation: impl Future<Output = Result<(), E>>) -> Result<(), E> {
        let (mut conversation, mut ended) = (pin!(conversation), None);
        std::future::poll_fn(|cx| {
            if ended.is_none()
                && let Poll::Ready(outcome) = conversation.as_mut().poll(cx)
            {
                ended = Some(outcome);
            }
            ready!(self.0.lock().poll_send_gathered(cx))?;
            ended.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Inner {
    #[inline]
    fn poll_send_gathered(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.gathered.is_empty() {
            let written = Pin::new(&mut self.stream).poll_write(cx, &self.gathered);
            self.activity.note_write(&written);
            match ready!(written)? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                length => drop(self.gathered.drain(..length)),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut inner = self.0.lock();
        ready!(Pin::new(&mut inner.stream).poll_read(cx, buffer))?;
        inner.activity.note_read();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (mut inner, length) = (self.0.lock(), slices.iter().map(|slice| slice.len()).sum::<usize>());
        if inner.gathered.len() + length > GATHERED_BYTES {
            ready!(inner.poll_send_gathered(cx))?;
        }
        if length <= GATHERED_BYTES {
            slices.iter().for_each(|slice| inner.gathered.extend_from_slice(slice));
            return Poll::Ready(Ok(length));
        }
        if std::mem::take(&mut inner.has_had_its_turn) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (mut turn, mut room) = (Vec::with_capacity(slices.len()), TURN_BYTES);
        for slice in slices {
            let part = &slice[..slice.len().min(room)];
            room -= part.len();
            turn.push(IoSlice::new(part));
        }
        let written = Pin::new(&mut inner.stream).poll_write_vectored(cx, &turn);
        inner.has_had_its_turn = length > TURN_BYTES && written.is_ready();
        inner.activity.note_write(&written);
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// [`Socket::drive`] does the flushing.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Closing with input unread resets the connection, and a client that is still sending a
    /// refused body would see that and not the answer. So the input is first read and thrown away.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut inner = self.0.lock();
        ready!(inner.poll_send_gathered(cx))?;
        let Inner { stream, linger, .. } = &mut *inner;
        if linger.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(cx))?;
        }
        let (quiet, deadline) =
            linger.get_or_insert_with(|| (Box::pin(sleep(LINGER_QUIET)), Instant::now() + LINGER_AT_MOST));
        let mut discarded = [std::mem::MaybeUninit::uninit(); 32 << 10];
        loop {
            let mut buffer = ReadBuf::uninit(&mut discarded);
            match Pin::new(&mut *stream).poll_read(cx, &mut buffer) {
                Poll::Ready(Ok(())) if !buffer.filled().is_empty() && Instant::now() < *deadline => {
                    quiet.as_mut().reset(Instant::now() + LINGER_QUIET);
                }
                Poll::Ready(_) => return Poll::Ready(Ok(())),
                Poll::Pending => return quiet.as_mut().poll(cx).map(Ok),
            }
        }
    }
}
