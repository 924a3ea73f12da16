use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::Method;
use serde_json::{Value, json};

use super::output::{items, plain};
use super::{Client, printable};

const CHANGES_SHOWN: usize = 8;

/// Prints each version until interrupted. It reconnects for as long as the trouble may pass.
pub fn run(client: &Client, name: &str) -> anyhow::Result<()> {
    let (mut last_id, mut previous, mut connected) = (String::new(), Value::Null, None);
    loop {
        match client.send(client.request(Method::GET, &[name, "watch"])?.header("last-event-id", &last_id)) {
            Ok(stream) => {
                connected = Some(true);
                let (mut event, mut id, mut data) = Default::default();
                for line in BufReader::new(stream).lines().map_while(Result::ok) {
                    match line.split_once(": ") {
                        Some(("event", name)) => event = name.to_owned(),
                        Some(("id", text)) => id = text.to_owned(),
                        Some(("data", text)) => data = text.to_owned(),
                        // Only the blank line shows that the event came whole.
                        None if line.is_empty() && !String::is_empty(&data) => {
                            let ring = if event == "deleted" {
                                json!({"name": name, "deleted": true})
                            } else {
                                serde_json::from_str(&data)?
                            };
                            client.print(&ring, || describe(&previous, &ring))?;
                            (previous, last_id, data) = (ring, std::mem::take(&mut id), String::new());
                        }
                        _ => {}
                    }
                }
            }
            Err(refusal) if refusal.is_passing() && connected.is_some() => {
                if connected.replace(false) == Some(true) {
                    writeln!(io::stderr(), "Reconnecting: {}", printable(&refusal.detail))?;
                }
            }
            Err(refusal) => return Err(refusal.into()),
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// Such as `cache version 8: 3 of 4 nodes up; added d; a is down`.
fn describe(previous: &Value, ring: &Value) -> String {
    let name = plain(&ring["name"]);
    if ring["deleted"] == true {
        return format!("{name} deleted");
    }
    let (before, after) = (nodes_by_id(previous), nodes_by_id(ring));
    let up = after.values().filter(|node| node["state"] == "up").count();
    let mut parts = vec![format!("{name} version {}: {up} of {} nodes up", ring["version"], after.len())];
    if previous["nodes"].is_array() {
        let change = |(id, node): (&String, &&Value)| match before.get(id) {
            None => Some(format!("added {id}")),
            Some(old) if old["state"] != node["state"] => Some(format!("{id} is {}", plain(&node["state"]))),
            Some(old) => (old != node).then(|| format!("changed {id}")),
        };
        let removed = before.keys().filter(|id| !after.contains_key(*id)).map(|id| format!("removed {id}"));
        let mut changes = after.iter().filter_map(change).chain(removed);
        parts.extend(changes.by_ref().take(CHANGES_SHOWN));
        parts.extend(Some(changes.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    }
    parts.join("; ")
}

fn nodes_by_id(ring: &Value) -> IndexMap<String, &Value> {
    items(&ring["nodes"]).iter().map(|node| (plain(&node["id"]), node)).collect()
}
