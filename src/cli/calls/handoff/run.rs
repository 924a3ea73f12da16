//! Taking a handoff from its beginning to its end, with the user's commands doing each phase's work.
//!
//! It keeps nothing but what the server has, so it can be killed and run again.

use std::io::{self, Seek, Write};
use std::process::ExitStatus;

use anyhow::{Context, bail, ensure};
use clap::Args;
use tokio::time::{Instant, sleep};

use super::change::{Asked, BeginFlags};
use super::status::describe;
use crate::catalog::HoldersRefused;
use crate::cli::calls::failure::{BadUsage, refusal};
use crate::cli::calls::settling::{POLL_EVERY, Patience};
use crate::cli::calls::shell::{self, Tethered};
use crate::cli::calls::{Session, printable};
use crate::client::{Error, RingClient, Step};
use crate::wire::{Code, Handoff, Mode, Node, Phase, Side};

#[derive(Args)]
#[command(after_help = "Each command runs in a shell once its phase has settled, with RINGWAY_URL, RINGWAY_RING and \
    RINGWAY_PHASE set. Before beginning, the phase is `before`, and --clean reads each node that gains keys as a line of \
    id<TAB>address. It must fail if it cannot reach one of those.")]
pub struct RunOptions {
    pub ring: String,
    #[command(flatten)]
    begin: BeginFlags,
    /// In copying: copy the keys that move, and fail if no source of one can be reached
    #[arg(long, value_name = "COMMAND", help_heading = "The work")]
    copy: Option<String>,
    /// In switched: compare the sides. If it fails, the handoff steps back to copying
    #[arg(long, value_name = "COMMAND", help_heading = "The work")]
    verify: Option<String>,
    /// Before beginning, and in cleaning: delete from each node the keys whose `write` omits it
    #[arg(long, value_name = "COMMAND", help_heading = "The work")]
    clean: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

struct Run<'a> {
    session: &'a Session,
    ring: &'a RingClient,
    options: &'a RunOptions,
    is_data: bool,
}

pub async fn run(session: &Session, ring: &RingClient, options: &RunOptions) -> anyhow::Result<()> {
    let RunOptions { begin, copy, verify, clean, .. } = options;
    // An unset variable in a script would otherwise pass for a copy that succeeded.
    let is_blank = |line: &Option<String>| line.as_deref().is_some_and(|line| line.trim().is_empty());
    ensure!(![copy, verify, clean].into_iter().any(is_blank), BadUsage("--copy, --verify or --clean is empty"));
    let (asked, present) = (begin.asked(ring.name())?, ring.read(None).await?.value);
    ensure!(!present.unconfirmed, refusal(Code::RingUnconfirmed, HoldersRefused::Unconfirmed.to_string()));
    let run = Run { session, ring, options, is_data: present.mode == Some(Mode::Data) };
    let first = match asked {
        Some(asked) => run.begin(&asked).await?,
        None => run.take_up(ring.handoff().await?).await?,
    };
    let Some(first) = first else { return Ok(()) };
    let ended = run.step_to_the_end(first).await?;
    session.print(&ended, || describe(ring.name(), &ended, &[]))?;
    ensure!(ended.reading == Side::New, "the handoff was aborted, so its change was not made");
    Ok(())
}

impl Run<'_> {
    /// Begins the handoff, or takes it up if it is under way. `None` if there is no more to do.
    async fn begin(&self, asked: &Asked) -> anyhow::Result<Option<Handoff>> {
        let (ring, caution, patience) = (self.ring, self.options.begin.caution(), self.options.patience);
        let phase_before = ring.followers().await?.phase.map(|phase| phase.since);
        let preview = caution.preview(ring, async || asked.plan(ring).await).await?;
        if !preview.changed {
            return match ring.handoff().await {
                Err(error) if error.code() == Some(Code::NoHandoff) => {
                    let text = || format!("{}: the ring is as asked already; nothing to hand off", ring.name());
                    self.session.print(&preview, text).map(|()| None)
                }
                under_way => self.take_up(under_way?).await,
            };
        }
        if !preview.gaining.is_empty() && !caution.dry_run {
            self.check_commands(Phase::Copying)?;
            if let Some(line) = &self.options.clean {
                // Until then, a caller may still write to a node that stands in.
                patience.until_mode_settles(ring).await?;
                let mut command = self.start("--clean", line, "before", &preview.gaining)?;
                let status = command.wait().await?;
                command.end().await?;
                ensure!(status.success(), "--clean failed ({status}), so the handoff was not begun");
            }
        }
        let plan = async || {
            let plan = asked.plan(ring).await?;
            match ring.followers().await?.phase.map(|phase| phase.since) == phase_before {
                true => Ok(plan),
                false => Err(refusal(Code::WrongPhase, "the ring has had another handoff meanwhile; run this again")),
            }
        };
        let report = caution.make(ring, plan).await?;
        if caution.dry_run {
            return self.session.print(&report, || report.describe()).map(|()| None);
        }
        writeln!(io::stderr(), "{}", report.describe())?;
        Ok(Some(ring.handoff().await?))
    }

    async fn take_up(&self, handoff: Handoff) -> anyhow::Result<Option<Handoff>> {
        let name = self.ring.name();
        if self.options.begin.caution().dry_run {
            return self.session.print(&handoff, || describe(name, &handoff, &[])).map(|()| None);
        }
        if self.is_data {
            let follower = self.session.client.follower().id(None).start()?;
            let read = follower.ring(name).await?.reaching(handoff.version).await?;
            let other = read.other_side().context("the handoff has just ended")?;
            let (old, new) =
                if read.definition().handoff.iter().any(|now| now.reads_new) { (other, &read) } else { (&read, other) };
            if !new.ring.gaining_over(&old.ring).is_empty() {
                self.check_commands(handoff.phase)?;
            }
        }
        self.tell(&format!("taking up the handoff in {}: {}", handoff.phase, handoff.change))?;
        Ok(Some(handoff))
    }

    /// For a handoff in which some key gains a holder.
    fn check_commands(&self, phase: Phase) -> anyhow::Result<()> {
        let RunOptions { copy, clean, .. } = self.options;
        ensure!(
            !self.is_data || (clean.is_some() && (copy.is_some() || phase != Phase::Copying)),
            BadUsage("the ring holds data, and some keys get a new holder, so this needs --copy and --clean")
        );
        Ok(())
    }

    async fn step_to_the_end(&self, mut last: Handoff) -> anyhow::Result<Handoff> {
        while last.phase != Phase::Ended {
            let now = self.options.patience.until_settled(self.ring).await.context("the handoff was left as it is")?;
            // Going on could undo what another operator is doing, such as aborting it.
            if (now.phase, now.reading, &now.change) != (last.phase, last.reading, &last.change) {
                let is_aborted = (now.phase, now.reading) == (Phase::Cleaning, Side::Old);
                let news =
                    if is_aborted { "aborted the handoff".to_owned() } else { format!("moved it to {}", now.phase) };
                bail!("someone else has {news}; `ringway handoff run {}` takes it up from there", self.ring.name());
            }
            last = match self.do_the_work(&now).await? {
                None => now,
                Some((_, status)) if status.success() => self.step(&now, Step::forward_from(&now)).await?,
                Some((flag, status)) => {
                    let is_verifying = now.phase == Phase::Switched;
                    let left = if is_verifying { self.step(&now, Step::back_from(&now)).await? } else { now };
                    bail!(
                        "{flag} failed ({status}), and the handoff is in {}; mend the cause and run this again, or see \
                         `ringway handoff status {}`",
                        left.phase,
                        self.ring.name()
                    );
                }
            };
        }
        Ok(last)
    }

    /// Runs the command of a phase that has settled, and gives its flag and status. `None` if the phase ends first.
    async fn do_the_work(&self, phase: &Handoff) -> anyhow::Result<Option<(&'static str, ExitStatus)>> {
        let (flag, line) = match phase.phase {
            Phase::Copying => ("--copy", &self.options.copy),
            Phase::Switched => ("--verify", &self.options.verify),
            Phase::Cleaning | Phase::Ended => ("--clean", &self.options.clean),
        };
        let Some(line) = line else { return Ok(Some((flag, ExitStatus::default()))) };
        self.check_may_delete(phase).await?;
        let mut command = self.start(flag, line, &phase.phase.to_string(), &[])?;
        let outcome = tokio::select! {
            status = command.wait() => Ok(Some((flag, status?))),
            left = self.until_left(phase) => left.map(|()| None),
        };
        command.end().await?;
        Ok(outcome?)
    }

    /// Returns once the handoff has left this phase, and fails once it is no longer safe to delete in it.
    async fn until_left(&self, phase: &Handoff) -> Result<(), Error> {
        let mut version = phase.version;
        loop {
            sleep(POLL_EVERY).await;
            let outcome = match self.ring.handoff().await {
                Ok(now) if now.since != phase.since => return Ok(()),
                Ok(now) if now.version != version => self.check_may_delete(phase).await.map(|()| version = now.version),
                outcome => outcome.map(drop),
            };
            outcome.or_else(|error| if error.is_temporary() { Ok(()) } else { Err(error) })?;
        }
    }

    /// The server refuses to list the work of `cleaning` while the side that is kept is not all there.
    async fn check_may_delete(&self, phase: &Handoff) -> Result<(), Error> {
        match self.is_data && phase.phase == Phase::Cleaning {
            true => self.ring.handoff_moves(None).await.map(drop),
            false => Ok(()),
        }
    }

    /// Returns the handoff after the step, or `from` itself if its phase has ended or begun again meanwhile.
    async fn step(&self, from: &Handoff, step: Step) -> anyhow::Result<Handoff> {
        let (began, mut may_be_taken) = (Instant::now(), false);
        loop {
            match self.ring.step_handoff(step).await {
                // The work is done, and a restart of the server is no reason to do it again.
                Err(error) if error.is_temporary() && !self.options.patience.has_run_out(began) => may_be_taken = true,
                Err(error) if error.code() == Some(Code::WrongPhase) => {
                    return Ok(if may_be_taken { self.ring.handoff().await? } else { from.clone() });
                }
                Err(error)
                    if error.code() == Some(Code::NoHandoff) && may_be_taken && from.phase == Phase::Cleaning =>
                {
                    let version = self.ring.read(None).await?.value.version;
                    return Ok(Handoff { phase: Phase::Ended, version, ..from.clone() });
                }
                Err(error) => return Err(error.into()),
                Ok(next) if next.phase == Phase::Ended => return Ok(next),
                Ok(next) => return self.tell(&format!("{} (version {})", next.phase, next.version)).map(|()| next),
            }
            sleep(POLL_EVERY).await;
        }
    }

    fn start(&self, flag: &str, line: &str, phase: &str, gaining: &[Node]) -> anyhow::Result<Tethered> {
        self.tell(&format!("running {flag}"))?;
        // A file, since a command need not read it, and a pipe would then fill up.
        let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
        gaining.iter().try_for_each(|node| writeln!(input, "{}\t{}", node.id, node.address))?;
        input.rewind()?;
        let mut command = shell::command(line);
        command.envs(self.session.variables.clone()).env("RINGWAY_RING", self.ring.name()).env("RINGWAY_PHASE", phase);
        command.stdin(input);
        if self.session.json {
            command.stdout(io::stderr());
        }
        Tethered::start(command).context("cannot run a shell")
    }

    fn tell(&self, news: &str) -> anyhow::Result<()> {
        Ok(writeln!(io::stderr(), "{}: {}", self.ring.name(), printable(news))?)
    }
}
