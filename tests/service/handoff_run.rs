//! `ringway handoff run`, with commands that note when they ran.

use std::fs;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::command_line::{command, run};
use crate::data_rings::{begin, create, expire, holders, settle, step, without};
use crate::support::*;

on_both_stores!(it_runs_each_command_in_its_phase);

const ALL: [&str; 3] = ["--copy", "--verify", "--clean"];

/// A folder for the commands to work in. Each notes its run in `log`, and then does as the file of its phase says.
struct Work<'a> {
    server: &'a Server,
    folder: TempDir,
}

impl Work<'_> {
    fn on(server: &Server) -> Work<'_> {
        Work { server, folder: TempDir::new().unwrap() }
    }

    fn command(&self, change: &str, flags: &[&str]) -> Command {
        let mut command = command(self.server, format!("handoff run r --settle-seconds 0 {change}").trim_end());
        for flag in flags {
            let note = format!("echo {} $RINGWAY_PHASE $(cat) >>log", &flag[2..]);
            command.args([flag, &*format!("{note}; if [ -e $RINGWAY_PHASE ]; then . ./$RINGWAY_PHASE; fi")]);
        }
        command.env("PATH", "/usr/bin:/bin").current_dir(self.folder.path()).stdout(Stdio::null());
        command
    }

    #[track_caller]
    fn run(&self, change: &str, flags: &[&str], code: i32, cause: &str) {
        ends_with(self.command(change, flags).spawn().unwrap(), code, cause);
    }

    /// Returns once the command of this phase is running. It goes on until it is killed, and so does a child of it.
    fn run_until(&self, phase: &str, change: &str) -> Child {
        self.in_phase(phase, "sleep 60 & touch running; wait");
        let child = self.command(change, &ALL).spawn().unwrap();
        eventually("the command runs", || fs::remove_file(self.folder.path().join("running")).is_ok());
        child
    }

    fn in_phase(&self, phase: &str, script: &str) {
        fs::write(self.folder.path().join(phase), script).unwrap();
    }

    /// What has run since the last look.
    fn log(&self) -> Vec<String> {
        let path = self.folder.path().join("log");
        let text = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, "").unwrap();
        text.lines().map(str::to_owned).collect()
    }

    fn phase(&self) -> Value {
        self.server.get("r").ok()["handoff"]["phase"].take()
    }
}

/// The commands share its error output, so reading that to the end also shows that none of them is left.
#[track_caller]
fn ends_with(child: Child, code: i32, cause: &str) {
    let began = Instant::now();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code().unwrap_or(-1) == code && said.contains(cause), "{}: {said}", output.status);
    assert!(began.elapsed() < Duration::from_secs(45), "a command was left running");
}

fn it_runs_each_command_in_its_phase(store: &Store) {
    let server = store.serve();
    create(&server, 1, &["a", "b"]);
    server.put("r/nodes/c", json!({"address": "10.0.0.3:1", "ttl_seconds": 600})).is(201);
    let (work, ringway) = (Work::on(&server), env!("CARGO_BIN_EXE_ringway"));
    for flags in [&[][..], &["--copy"], &["--clean", "--verify"]] {
        work.run("--add c", flags, 2, "needs --copy and --clean");
    }
    work.run("--add c --copy= --clean=true", &[], 2, "is empty");
    work.run("--add c --dry-run", &ALL, 0, "");
    assert_eq!((work.log().len(), work.phase()), (0, Value::Null));

    for phase in ["copying", "switched", "cleaning"] {
        work.in_phase(phase, &format!("'{ringway}' handoff status $RINGWAY_RING | grep -q ^Settled"));
    }
    work.run("--add c", &ALL, 0, "");
    assert_eq!(work.log(), ["clean before c 10.0.0.3:1", "copy copying", "verify switched", "clean cleaning"]);
    assert!(work.phase().is_null() && items(&holders(&server, "read")).contains(&json!(["c"])));

    work.run("--add c", &ALL, 0, "");
    work.run("", &ALL, 3, "no handoff");
    assert_eq!(work.log().len(), 0);
}

#[test]
fn it_stops_at_a_command_that_fails_and_goes_on_from_there() {
    let server = Server::start();
    create(&server, 1, &["a", "b"]);
    let work = Work::on(&server);
    for (phase, flag, left_in, ran) in [
        ("before", "--clean", Value::Null, &["clean before b b c c"][..]),
        ("copying", "--copy", json!("copying"), &["clean before b b c c", "copy copying"]),
        ("switched", "--verify", json!("copying"), &["copy copying", "verify switched"]),
        ("cleaning", "--clean", json!("cleaning"), &["copy copying", "verify switched", "clean cleaning"]),
    ] {
        work.in_phase(phase, "exit 9");
        work.run("--add c --remove a", &ALL, 1, &format!("{flag} failed (exit status: 9)"));
        assert_eq!(work.phase(), left_in);
        assert_eq!(work.log(), ran);
        work.in_phase(phase, "");
    }
    work.run("--add c --remove a", &ALL, 0, "taking up the handoff in cleaning");
    assert_eq!(column(&server.get("r").ok()["nodes"], "id"), json!(["b", "c"]));
}

#[test]
fn its_commands_die_with_it_and_the_next_run_takes_up_only_the_same_change() {
    let server = Server::start();
    create(&server, 1, &["a", "b"]);
    begin(&server, json!({"add": ["c"]})).is(201);
    let work = Work::on(&server);
    let mut killed = work.run_until("copying", "--add c");
    killed.kill().unwrap();
    ends_with(killed, -1, "running --copy");

    work.in_phase("copying", "");
    for other in ["--add d", "--add c d", "--remove a", "--down a"] {
        work.run(other, &ALL, 4, "under way");
    }
    work.run("", &["--clean"], 2, "needs --copy and --clean");
    work.run("", &ALL, 0, "taking up the handoff in copying: added c");
    assert_eq!(work.log(), ["copy copying", "copy copying", "verify switched", "clean cleaning"]);
}

#[test]
fn every_kind_of_change_is_taken_up_in_every_phase() {
    let resume = |algorithm: &str, change: &str| {
        let server = Server::start();
        let nodes = json!(["a", "b", "c", {"id": "d", "state": "down"}]);
        server.put("r?force=true", json!({"mode": "data", "algorithm": algorithm, "copies": 3, "nodes": nodes})).ok();
        server.put("r/nodes/p", json!({"address": "10.0.0.3:1", "ttl_seconds": 600})).is(201);
        run(&server, &format!("handoff begin r --settle-seconds 0 {change}"));
        let work = Work::on(&server);
        for phase in ["copying", "switched", "cleaning"] {
            work.run(&format!("{change} --dry-run"), &ALL, 0, "");
            work.run("--add other --dry-run", &ALL, 4, "under way");
            step(&server, "advance", phase).ok();
        }
        // As when it was killed just after its last step.
        work.run(change, &ALL, 0, "");
        assert_eq!((work.log().len(), work.phase()), (0, Value::Null));
    };
    resume("balanced", "--add p e");
    resume("balanced", "--weight a=2");
    resume("ketama", "--down a --up d");
    resume("ketama", "--copies 2");
    resume("ketama", "--algorithm balanced --remap");
}

#[test]
fn it_outlasts_a_restart_of_the_server_without_copying_again() {
    let store = Store::sqlite();
    let server = store.serve_with(&["--listen", &format!("127.0.0.1:{}", free_port())]);
    create(&server, 1, &["a", "b"]);
    begin(&server, json!({"add": ["c"]})).is(201);
    let work = Work::on(&server);
    let file = |name| work.folder.path().join(name);
    work.in_phase("copying", "touch running; until [ -e go ]; do sleep 0.05; done; touch copied");
    let running = work.command("", &ALL).spawn().unwrap();
    eventually("it copies", || file("running").exists());
    server.signal(Signal::KILL);
    fs::write(file("go"), "").unwrap();
    eventually("it has copied", || file("copied").exists());

    let _server = store.serve_with(&["--listen", server.address()]);
    ends_with(running, 0, "");
    assert_eq!(work.log(), ["copy copying", "verify switched", "clean cleaning"]);
}

#[test]
fn an_abort_stops_the_copy_and_the_run_that_cleans_up_does_not_pass_for_success() {
    let server = Server::start();
    create(&server, 1, &["a", "b"]);
    let (work, placed) = (Work::on(&server), holders(&server, "write"));
    begin(&server, json!({"add": ["c"]})).is(201);
    let running = work.run_until("copying", "");
    run(&server, "handoff abort r");
    ends_with(running, 1, "someone else has aborted");
    work.run("--add c", &ALL, 1, "was aborted");
    assert_eq!(work.log(), ["copy copying", "clean cleaning"]);
    assert_eq!((work.phase(), holders(&server, "write")), (Value::Null, placed));
}

#[test]
fn the_cleaning_stops_when_a_holder_that_is_kept_goes_out() {
    let server = Server::start();
    create(&server, 1, &["a", "b"]);
    begin(&server, json!({"remove": ["a"]})).is(201);
    for phase in ["copying", "switched"] {
        step(&server, "advance", phase).ok();
    }
    settle(&server);
    let work = Work::on(&server);
    let running = work.run_until("cleaning", "");
    expire(&server, "b");
    ends_with(running, 4, "expired holder");
    work.run("", &ALL, 4, "expired holder");
    assert_eq!((work.log(), work.phase()), (vec!["clean cleaning".to_owned()], json!("cleaning")));
}

#[test]
fn a_dead_holder_goes_down_with_no_copying_and_comes_back_by_a_repair() {
    let server = Server::start();
    create(&server, 2, &["a", "b", "c"]);
    let (work, placed) = (Work::on(&server), holders(&server, "write"));
    expire(&server, "a");
    work.run("--down typo", &[], 3, "no node \"typo\"");
    work.run("--down a", &[], 0, "");
    assert_eq!(holders(&server, "write"), without(&placed, "a"));
    work.run("--down b", &[], 4, "no holder");
    work.run("--up a", &ALL, 4, "expired");

    // Coming back to life gives it no keys, since it has missed writes.
    server.put("r/nodes/a", json!({"ttl_seconds": 600})).is(200);
    assert_eq!(holders(&server, "read"), without(&placed, "a"));
    work.run("--up a", &[], 2, "needs --copy and --clean");
    work.run("--up a", &ALL, 0, "");
    assert_eq!(work.log(), ["clean before a a", "copy copying", "verify switched", "clean cleaning"]);
    assert_eq!(holders(&server, "read"), placed);
}
