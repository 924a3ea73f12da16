//! A list of servers in a file.

use std::convert::Infallible;
use std::path::PathBuf;

use super::{Candidate, Report};
use crate::files::FileWatch;
use crate::files::servers::{self, Server};

pub async fn watch(path: &PathBuf, report: Report<'_>) -> anyhow::Result<Infallible> {
    let mut file = FileWatch::of([path].into_iter());
    loop {
        report(Ok(servers::read_file(path)?.into_iter().map(candidate).collect()));
        file.changed().await;
    }
}

fn candidate(server: Server) -> Candidate {
    Candidate {
        id: server.id().to_owned(),
        weight: server.weight(),
        is_ready: !server.is_down(),
        address: server.address,
        zone: server.fields.zone.filter(|zone| !zone.is_empty()),
        meta: server.fields.meta.unwrap_or_default(),
    }
}
