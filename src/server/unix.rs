//! A Unix socket and its file.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixSocket};

/// Removes its file when dropped.
pub struct Listener {
    pub socket: UnixListener,
    pub path: PathBuf,
    inode: u64,
}

impl Listener {
    pub fn bind(path: &Path, mode: u32, backlog: u16) -> io::Result<Listener> {
        remove_if_stale(path)?;
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        // Nobody can connect before it listens, so the umask never decides who may.
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        Ok(Listener { socket: socket.listen(backlog.into())?, path: path.to_owned(), inode: fs::metadata(path)?.ino() })
    }
}

/// A server that was killed leaves its file behind.
fn remove_if_stale(path: &Path) -> io::Result<()> {
    let Ok(file) = fs::symlink_metadata(path) else { return Ok(()) };
    if !file.file_type().is_socket() {
        return Err(io::Error::other("there is a file there that is not a socket; it was left untouched"));
    }
    match UnixStream::connect(path) {
        Ok(_) => Err(io::Error::other("another server is listening there")),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // Someone may have put another socket in its place.
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}
