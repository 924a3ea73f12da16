//! Running a user's command line.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, Command};

/// The shell, told to run `line`.
pub fn command(line: &str) -> Command {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, line]).stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// A command that dies with this process, however that ends, and takes all that it started with it.
pub struct Tethered {
    child: Child,
    /// It leads the command's process group, and kills the group once its input closes.
    guard: Option<Child>,
}

impl Tethered {
    pub fn start(mut work: Command) -> io::Result<Tethered> {
        #[cfg(not(unix))]
        let guard = None;
        #[cfg(unix)]
        let guard = {
            let mut guard = command("trap '' HUP INT TERM; read _; kill -s KILL 0");
            let guard = guard.kill_on_drop(false).stdin(Stdio::piped()).process_group(0).spawn()?;
            work.process_group(guard.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?);
            Some(guard)
        };
        Ok(Tethered { child: work.spawn()?, guard })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Returns once whatever is left of it has been killed.
    pub async fn end(self) -> io::Result<()> {
        match self.guard {
            // Waiting closes its input.
            Some(mut guard) => guard.wait().await.map(drop),
            None => Ok(()),
        }
    }
}
