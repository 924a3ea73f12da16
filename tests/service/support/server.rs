use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use super::{Api, Link, Postgres};

/// The binary, unaffected by the developer's own settings.
pub fn ringway() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringway"));
    command.env_clear().stdin(Stdio::null());
    command
}

/// The error output of a command that must exit with 1.
#[track_caller]
pub fn failure_of(command: &mut Command) -> String {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
    while child.try_wait().unwrap().is_none() && std::time::Instant::now() < deadline {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{errors}");
    errors
}

pub enum Store {
    Sqlite(TempDir),
    Postgres(Postgres),
}

impl Store {
    pub fn sqlite() -> Store {
        // A name that a URL would misread.
        Store::Sqlite(TempDir::with_prefix("ring way?#%41-").unwrap())
    }

    pub fn postgres() -> Store {
        Store::Postgres(Postgres::start())
    }

    pub fn database(&self) -> &Postgres {
        let Store::Postgres(database) = self else { panic!("not PostgreSQL") };
        database
    }

    pub fn file(&self) -> PathBuf {
        let Store::Sqlite(folder) = self else { panic!("not SQLite") };
        folder.path().join("ringway.db")
    }

    /// Runs SQL behind ringway's back, and returns the first column of the last row, if it is a number.
    pub fn sql(&self, sql: &'static str) -> Option<i64> {
        use sqlx::{Connection, Row};
        macro_rules! run_on {
            ($connecting:expr) => {{
                let mut connection = $connecting.await.unwrap();
                let rows = sqlx::raw_sql(sql).fetch_all(&mut connection).await.unwrap();
                connection.close().await.unwrap();
                rows.last().and_then(|row| row.try_get(0).ok())
            }};
        }
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            match self {
                Store::Sqlite(_) => {
                    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(self.file());
                    run_on!(sqlx::SqliteConnection::connect_with(&options))
                }
                Store::Postgres(database) => {
                    let url = database.url();
                    run_on!(sqlx::PgConnection::connect(&url))
                }
            }
        })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = ringway();
        match self {
            Store::Sqlite(folder) => command.env("RINGWAY_DATA_DIR", folder.path()),
            Store::Postgres(database) => command.env("RINGWAY_DATABASE_URL", database.url()),
        };
        command.args(arguments).env("RINGWAY_LISTEN", "127.0.0.1:0").env("RINGWAY_DRAIN_SECONDS", "0");
        command
    }

    pub fn serve(&self) -> Server {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, flags: &[&str]) -> Server {
        let server = Server::spawn(self.command(&["serve"]).args(flags));
        super::eventually("ready", || server.get("/readyz").status == 200);
        server
    }

    /// A replica that reaches PostgreSQL over a link of its own.
    pub fn serve_over(&self, round_trip: std::time::Duration) -> (Server, Link) {
        let link = Link::to(&self.database().address(), round_trip);
        (self.serve_with(&["--database-url", &Postgres::url_at(&link.address)]), link)
    }

    /// A sidecar that keeps its copies in this store's folder.
    pub fn follow(&self, urls: &str, flags: &[&str]) -> Server {
        self.serve_with(&[&["--follow", urls], flags].concat())
    }
}

/// A running `ringway serve`, killed when dropped.
pub struct Server {
    api: Api,
    process: Child,
    log: NamedTempFile,
    _own_store: Option<Store>,
}

impl Server {
    pub fn start() -> Server {
        Server::configured(|command| command)
    }

    pub fn with(flags: &[&str]) -> Server {
        Server::configured(|command| command.args(flags))
    }

    /// A server with a SQLite store of its own.
    pub fn configured(configure: impl FnOnce(&mut Command) -> &mut Command) -> Server {
        let store = Store::sqlite();
        let mut server = Server::spawn(configure(&mut store.command(&["serve"])));
        server._own_store = Some(store);
        server
    }

    pub fn spawn(command: &mut Command) -> Server {
        let log = NamedTempFile::new().unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        let mut server = Server { api: Api::new(""), process, log, _own_store: None };
        if command.get_args().any(|argument| argument == "json") {
            super::eventually("a log line", || server.log().ends_with('\n'));
            let line: serde_json::Value = serde_json::from_str(server.log().lines().last().unwrap()).unwrap();
            server.api.url = line["url"].as_str().unwrap().to_owned();
        } else {
            let banner = stdout.lines().next().unwrap_or_else(|| panic!("it did not start: {}", server.log())).unwrap();
            server.api.url = banner.rsplit(' ').next().unwrap().replace("0.0.0.0", "127.0.0.1");
        }
        server
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        super::within(std::time::Duration::from_secs(10), "exit", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }

    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success());
    }
}

impl std::ops::Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        let log = self.log();
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of the log of {}:\n{}", self.url, lines[lines.len().saturating_sub(15)..].join("\n"));
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
