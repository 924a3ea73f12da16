use clap::Args;
use serde_json::json;

use super::Session;
use super::output::{printable, some_of, table};
use crate::wire::{AllFollowers, Follower, FollowerList, FollowerPlace};

#[derive(Args)]
pub struct FollowersOptions {
    /// If left out, every follower is listed with its token, which needs an admin's token
    ring: Option<String>,
    /// Forget this follower, which is known to be dead, without waiting for its lease to run out
    #[arg(long, value_name = "ID")]
    forget: Option<String>,
    /// Forget all the followers of the token with this name, and free their places
    #[arg(long, value_name = "TOKEN", conflicts_with_all = ["ring", "forget"])]
    purge: Option<String>,
}

pub async fn run(session: &Session, FollowersOptions { ring, forget, purge }: &FollowersOptions) -> anyhow::Result<()> {
    let client = &session.client;
    match (ring, forget) {
        (Some(ring), Some(id)) => {
            client.ring(ring).forget_follower(id).await?;
            session.print(&json!({"ring": ring, "forgotten": id}), || format!("{ring}: forgot {}", printable(id)))
        }
        (Some(ring), None) => {
            let list = client.ring(ring).followers().await?;
            session.print(&list, || describe(ring, &list))
        }
        (None, None) if purge.is_none() => {
            let all = client.followers().await?;
            session.print(&all, || describe_all(&all))
        }
        (None, id) => {
            let outcome = client.forget_followers(id.as_deref(), purge.as_deref()).await?;
            session.print(&outcome, || format!("Followers forgotten: {}", outcome.forgotten))
        }
    }
}

fn describe(ring: &str, FollowerList { followers, version, phase }: &FollowerList) -> String {
    if followers.is_empty() {
        return format!("{ring}: version {version}; no follower has reported yet");
    }
    let current = followers.iter().filter(|follower| follower.version == *version).count();
    let row =
        |Follower { id, kind, version, silent_seconds }| [id, kind, version.to_string(), format!("{silent_seconds} s")];
    let rows = table(["ID", "KIND", "VERSION", "SILENT"], followers.iter().cloned().map(row));
    let phase = phase.iter().map(|phase| match (phase.settled, &phase.waiting_for[..]) {
        (true, _) => format!("\nThe phase that began with version {} has settled.", phase.since),
        (false, []) => "\nNot settled: waiting for operations under way.".to_owned(),
        (false, followers) => format!("\nNot settled: waiting for {}.", printable(&some_of(followers))),
    });
    format!("{ring}: version {version}, held by {current} of {}\n{rows}{}", followers.len(), String::from_iter(phase))
}

fn describe_all(AllFollowers { followers }: &AllFollowers) -> String {
    let row = |FollowerPlace { id, kind, token, rings, lease_seconds, silent_seconds }| {
        [token, id, kind, rings.to_string(), format!("{lease_seconds} s"), format!("{silent_seconds} s")]
    };
    match followers.is_empty() {
        true => "No follower has reported yet.".to_owned(),
        false => table(["TOKEN", "ID", "KIND", "RINGS", "LEASE", "SILENT"], followers.iter().cloned().map(row)),
    }
}
