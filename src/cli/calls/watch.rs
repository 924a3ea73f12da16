use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{Session, printable};
use crate::catalog::{self, Selection, Snapshot};
use crate::ring::{Delta, NodeDelta};
use crate::wire;

const CHANGES_SHOWN: usize = 8;

/// Prints each version until interrupted. It outlasts outages, and waits for a deleted ring to return.
pub async fn run(session: &Session, name: &str) -> anyhow::Result<()> {
    let follower = session.client.follower().id(None).start()?;
    let changes = follower.catalog().subscribe(Selection::new([name]));
    follower.ring(name).await?;
    let (mut shown, mut is_connected): (Option<Arc<Snapshot>>, _) = (None, true);
    loop {
        let current = match follower.catalog().get(name) {
            Err(catalog::Error::RingNotFound(_)) => None,
            found => Some(found?),
        };
        // It may have been created again already.
        if shown.take_if(|shown| current.as_ref().is_none_or(|now| now.head.ring_id != shown.head.ring_id)).is_some() {
            session.print(&json!({"name": name, "deleted": true}), || format!("{name} deleted"))?;
        }
        if let Some(now) = current.filter(|now| shown.as_ref().is_none_or(|shown| shown.head != now.head)) {
            session.print(&wire::Ring::from(&*now), || describe(shown.as_deref(), &now))?;
            shown = Some(now);
        }
        match follower.failure() {
            Some(refusal) if !refusal.is_temporary() => return Err(refusal.into()),
            Some(trouble) if std::mem::take(&mut is_connected) => {
                writeln!(io::stderr(), "Reconnecting: {}", printable(&trouble.to_string()))?
            }
            failure => is_connected = failure.is_none(),
        }
        _ = tokio::time::timeout(Duration::from_millis(500), changes.changed()).await;
    }
}

/// Such as `cache version 8: 3 of 4 nodes up; added d; a is down`.
fn describe(previous: Option<&Snapshot>, now: &Snapshot) -> String {
    let nodes = &now.definition().nodes;
    let up = nodes.values().filter(|node| node.is_up()).count();
    let mut parts = vec![format!("{} version {}: {up} of {} nodes up", now.name, now.head.version, nodes.len())];
    if let Some(previous) = previous {
        let mut changes =
            Delta::between(Some(previous.definition()), now.definition()).nodes.into_iter().map(|delta| match delta {
                NodeDelta::Added(node) => format!("added {}", node.id),
                NodeDelta::Removed(node) => format!("removed {}", node.id),
                NodeDelta::Changed { after, .. } => match &delta.fields()[..] {
                    [only] if only.field == "state" => format!("{} is {}", after.id, after.state().name()),
                    fields => {
                        let fields: Vec<_> = fields.iter().map(ToString::to_string).collect();
                        format!("changed {}: {}", after.id, fields.join(", "))
                    }
                },
            });
        parts.extend(changes.by_ref().take(CHANGES_SHOWN));
        parts.extend(Some(changes.len()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    }
    printable(&parts.join("; ")).into_owned()
}
