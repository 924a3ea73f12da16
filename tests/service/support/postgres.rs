//! A private PostgreSQL on loopback, to kill, freeze and rewind.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Process, free_port};

/// PostgreSQL will not run as root. This is Debian's and most others' `nobody`.
const UNPRIVILEGED: u32 = 65534;

pub struct Postgres {
    folder: TempDir,
    port: u16,
    process: Mutex<Option<Child>>,
}

impl Postgres {
    pub const PASSWORD: &str = "hunter2-in-the-url";

    pub fn start() -> Postgres {
        let database = Postgres { folder: TempDir::new().unwrap(), port: free_port(), process: Mutex::default() };
        give_away(database.folder.path());
        database.write("password", Self::PASSWORD);
        database.run(
            "initdb",
            &[
                "-D",
                "data",
                "-U",
                "ringway",
                "-A",
                "scram-sha-256",
                "--pwfile=password",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync",
            ],
        );
        database.resume();
        database
    }

    pub fn url(&self) -> String {
        Self::url_at(&self.address())
    }

    pub fn url_at(address: &str) -> String {
        format!("postgres://ringway:{}@{address}/postgres", Self::PASSWORD)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Puts a file where only PostgreSQL can read it.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        give_away(&path);
        path
    }

    pub fn resume(&self) {
        let port = self.port.to_string();
        let mut server = self.command("postgres");
        server
            .args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", "", "-c", "shared_buffers=16MB"])
            .stderr(Stdio::null());
        let mut process = self.process.lock().unwrap();
        super::eventually("PostgreSQL accepts connections", || {
            // It refuses to start until the last process of a killed one has gone.
            if process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                *process = Some(server.spawn().unwrap());
            }
            self.command("pg_isready").args(["-q", "-h", "127.0.0.1", "-p", &port]).status().unwrap().success()
        });
    }

    /// Signals the server and all its processes.
    pub fn signal(&self, signal: Signal) {
        let Some(parent) = self.process.lock().unwrap().as_ref().map(Pid::from_child) else { return };
        // Stopped first, so that it starts no process after they are listed.
        _ = kill_process(parent, Signal::STOP);
        let children =
            Command::new("pgrep").args(["-P", &parent.as_raw_nonzero().to_string()]).output().unwrap().stdout;
        for child in String::from_utf8(children).unwrap().lines() {
            _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), signal);
        }
        _ = kill_process(parent, signal);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.process.lock().unwrap().take().map(|mut process| process.wait());
    }

    /// Crashes it, and keeps a copy of its files as they then are.
    pub fn keep_copy(&self) {
        self.kill();
        self.run("cp", &["-Rp", "data", "copy"]);
        self.resume();
    }

    /// Loses everything since the copy, as a failover to a lagging standby does.
    pub fn rewind(&self) {
        self.kill();
        self.run("mv", &["data", "lost"]);
        self.run("mv", &["copy", "data"]);
        self.resume();
    }

    /// PgBouncer in front of it, with no setting but these and those that it cannot start without.
    pub fn pooler(&self, settings: &str) -> (Process, String) {
        let port = free_port();
        self.write("users.txt", &format!("\"ringway\" \"{}\"\n", Self::PASSWORD));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_file = users.txt\n{settings}",
            self.port
        );
        self.write("pgbouncer.ini", &settings);
        let process = Process::start(self.command("/usr/sbin/pgbouncer").arg("pgbouncer.ini"));
        (process, Self::url_at(&format!("127.0.0.1:{port}")))
    }

    pub fn psql(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XAtc", sql, url])
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        // Debian keeps the server's programs off the PATH.
        let debian = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path().join("bin").join(program));
        let mut command = Command::new(debian.filter(|path| path.exists()).max().unwrap_or_else(|| program.into()));
        if geteuid().is_root() {
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        command.current_dir(self.folder.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this lets it free its shared memory.
        self.signal(Signal::CONT);
        if let Some(mut process) = self.process.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take() {
            _ = kill_process(Pid::from_child(&process), Signal::QUIT);
            _ = process.wait();
        }
    }
}

fn give_away(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
    }
}
