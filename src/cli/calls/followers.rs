use clap::Args;
use serde_json::json;

use super::Session;
use super::output::{printable, table};
use crate::wire::{Follower, FollowerList};

#[derive(Args)]
pub struct FollowersOptions {
    ring: String,
    /// Forget this follower, which is known to be dead, without waiting for its lease to run out
    #[arg(long, value_name = "ID")]
    forget: Option<String>,
}

pub async fn run(session: &Session, FollowersOptions { ring, forget }: &FollowersOptions) -> anyhow::Result<()> {
    let client = session.client.ring(ring);
    if let Some(id) = forget {
        client.forget_follower(id).await?;
        return session.print(&json!({"ring": ring, "forgotten": id}), || format!("{ring}: forgot {}", printable(id)));
    }
    let list = client.followers().await?;
    session.print(&list, || describe(ring, &list))
}

fn describe(ring: &str, FollowerList { followers, version }: &FollowerList) -> String {
    if followers.is_empty() {
        return format!("{ring}: version {version}; no follower has reported yet");
    }
    let current = followers.iter().filter(|follower| follower.version == *version).count();
    let row =
        |Follower { id, kind, version, silent_seconds }| [id, kind, version.to_string(), format!("{silent_seconds} s")];
    let rows = table(["ID", "KIND", "VERSION", "SILENT"], followers.iter().cloned().map(row));
    format!("{ring}: version {version}, held by {current} of {}\n{rows}", followers.len())
}
