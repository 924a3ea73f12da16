//! Every change from the command line is previewed, and then made only if the preview still holds.

use std::time::Duration;

use clap::Args;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::header::{ETAG, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use serde_json::{Value, json};

use super::connection::json_of;
use super::output::{items, percent, plain, table};
use super::{Client, Refusal};

const ATTEMPTS: u64 = 25;
const TRANSFERS_SHOWN: usize = 10;

#[derive(Args, Clone, Copy)]
pub struct DryRun {
    /// Show what would move, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub struct Preview {
    ring: String,
    pub diff: Value,
    /// `None` if the ring does not exist yet.
    etag: Option<HeaderValue>,
}

impl Client {
    pub fn preview(&self, ring: &str, change: &Value) -> anyhow::Result<Preview> {
        let response = self.read(self.request(Method::POST, &[ring, "preview"])?.json(change))?;
        Ok(Preview { ring: ring.to_owned(), etag: response.headers().get(ETAG).cloned(), diff: json_of(response)? })
    }

    /// Makes a change and returns its report. `plan` gives the preview and the write that carries
    /// it out, and is asked again if someone else changes the ring between the two.
    pub fn change(
        &self,
        when: DryRun,
        plan: impl Fn() -> anyhow::Result<(Preview, RequestBuilder)>,
    ) -> anyhow::Result<Value> {
        for attempt in 1..=ATTEMPTS {
            let (preview, write) = plan()?;
            if when.dry_run {
                return Ok(preview.report(None));
            }
            let write = match &preview.etag {
                Some(etag) => write.header(IF_MATCH, etag),
                None => write.header(IF_NONE_MATCH, "*"),
            };
            match self.send(write) {
                Err(refusal) if refusal.status == 412 => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(..20 * attempt)))
                }
                written => return Ok(preview.report(Some(json_of(written?)?["version"].take()))),
            }
        }
        let detail =
            "the ring kept changing between the preview and the write; nothing was changed, so try again".into();
        Err(Refusal { status: 412, code: "precondition_failed".into(), detail }.into())
    }

    pub fn print_change(&self, report: &Value) -> anyhow::Result<()> {
        self.print(report, || describe(report))
    }
}

impl Preview {
    pub fn creates(&self) -> bool {
        self.etag.is_none()
    }

    /// `version` is the ring's after the write, if there was one.
    fn report(self, version: Option<Value>) -> Value {
        let mut report =
            json!({"ring": self.ring, "dry_run": version.is_none(), "created": self.creates(), "version": version});
        if let (Some(report), Value::Object(diff)) = (report.as_object_mut(), self.diff) {
            report.extend(diff);
        }
        report
    }
}

pub fn describe(report: &Value) -> String {
    let is_dry = report["dry_run"] == true;
    let state = if is_dry { "dry run".to_owned() } else { format!("version {}", report["version"]) };
    let headline = format!("{}: {} ({state})", plain(&report["ring"]), plain(&report["summary"]));
    if report["changed"] == false || report["created"] == true {
        return headline;
    }
    let (transfers, verb) = (items(&report["transfers"]), if is_dry { "would change owner" } else { "changed owner" });
    let about = if report["sampled"] == true { "About " } else { "" };
    let mut lines = vec![headline, format!("{about}{} of the keys {verb}.", percent(&report["moved"]))];
    if !transfers.is_empty() {
        let node = |id: &Value| if id.is_null() { "(none)".to_owned() } else { plain(id) };
        let rows = transfers
            .iter()
            .take(TRANSFERS_SHOWN)
            .map(|transfer| [node(&transfer["from"]), node(&transfer["to"]), percent(&transfer["share"])]);
        lines.push(table(["FROM", "TO", "SHARE"], rows));
    }
    if let Some(more @ 1..) = transfers.len().checked_sub(TRANSFERS_SHOWN) {
        lines.push(format!("and {more} smaller transfers, which --json lists"));
    }
    if is_dry && report["remap"] == true {
        lines.push("This changes a placement setting, which `apply` does only with --remap.".to_owned());
    }
    lines.join("\n")
}
