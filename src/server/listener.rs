//! Where a server listens: a TCP address, or a Unix socket.

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};

/// Room for a whole fleet that connects at once.
const BACKLOG: u16 = 4096;

#[derive(Clone, Debug)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(super::unix::Listener),
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Address> {
        if let Some(path) =
            text.strip_prefix("unix:").map(|path| path.trim_start_matches("//")).filter(|path| !path.is_empty())
        {
            return Ok(Address::Unix(std::path::absolute(path)?));
        }
        // `localhost` is both families, and clients more often fall back to IPv4 than from it.
        let address = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
        address.map(Address::Tcp).ok_or_else(|| {
            anyhow::anyhow!(
                "cannot listen on {text:?}; give an address and a port, such as 127.0.0.1:7464, or unix:PATH"
            )
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(address) => address.fmt(f),
            Address::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

impl Address {
    /// Whether only this machine can connect.
    pub fn is_local(&self) -> bool {
        match self {
            Address::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Address::Unix(_) => true,
        }
    }

    /// `socket_mode` is the permissions of a Unix socket.
    pub fn bind(&self, socket_mode: u32) -> io::Result<Listener> {
        match self {
            Address::Tcp(address) => {
                let socket = match if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() } {
                    // `[::]` means every address, also on a kernel that has no IPv6.
                    Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
                        return Address::Tcp((Ipv4Addr::UNSPECIFIED, address.port()).into()).bind(socket_mode);
                    }
                    socket => socket?,
                };
                // On Windows this would let another process take the port.
                socket.set_reuseaddr(cfg!(unix))?;
                socket.bind(*address)?;
                socket.listen(BACKLOG.into()).map(Listener::Tcp)
            }
            #[cfg(unix)]
            Address::Unix(path) => super::unix::Listener::bind(path, socket_mode, BACKLOG).map(Listener::Unix),
            #[cfg(not(unix))]
            Address::Unix(_) => {
                Err(io::Error::other(format!("there are no Unix sockets here, of mode {socket_mode:o} or any other")))
            }
        }
    }
}

impl Listener {
    pub fn address(&self) -> io::Result<Address> {
        match self {
            Listener::Tcp(listener) => listener.local_addr().map(Address::Tcp),
            #[cfg(unix)]
            Listener::Unix(listener) => Ok(Address::Unix(listener.path.clone())),
        }
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Listener::Tcp(listener) => {
                let (stream, _) = listener.accept().await?;
                // These fail only if the peer has gone already, which the first read shows.
                _ = stream.set_nodelay(true);
                // The kernel would otherwise queue megabytes of old events for a watcher that is slow.
                #[cfg(target_os = "linux")]
                let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(64 << 10);
                Ok(Box::new(stream))
            }
            #[cfg(unix)]
            Listener::Unix(listener) => Ok(Box::new(listener.socket.accept().await?.0)),
        }
    }
}
