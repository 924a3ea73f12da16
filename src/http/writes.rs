//! From a request to a write in the registry.

use serde::Deserialize;
use utoipa::IntoParams;

use super::call::Call;
use super::problem::Result;
use crate::registry::{Condition, Operation, Write, Written};
use crate::rules::{Change, NodeSpec, RingSpec};
use crate::workers::Interrupted;

/// The query of a write that may raise doubts.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ForceQuery {
    /// Go ahead with a write that looks like a mistake. A preview lists the `doubts`.
    pub force: Option<bool>,
}

impl<R, Q> Call<R, Q> {
    pub fn prepare(&self, operation: Operation, condition: Condition, force: Option<bool>) -> Result<Write> {
        self.account.keep(self.account.charge(parsed_overhead(&operation))?);
        Ok(Write { operation, condition, author: self.token.author(), force: force == Some(true), handoff: None })
    }

    pub async fn write(&self, operation: Operation, condition: Condition, force: Option<bool>) -> Result<Written> {
        self.commit(self.prepare(operation, condition, force)?).await
    }

    pub async fn commit(&self, write: Write) -> Result<Written> {
        let (writer, ring) = (self.app.registry()?.writer.clone(), self.ring.clone());
        Ok(self.run_to_the_end(async move { writer.write(&ring, write).await }).await??)
    }

    /// Runs a write that a disconnect must not cut short, and keeps the request's charges until it ends.
    pub async fn run_to_the_end<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
        let account = self.account.clone();
        let task = tokio::spawn(async move {
            let _account = account;
            work.await
        });
        Ok(task.await.map_err(|_| Interrupted)?)
    }
}

/// Short ids and `meta` entries take many times their text once parsed.
fn parsed_overhead(operation: &Operation) -> usize {
    let (nodes, ids): (&[NodeSpec], usize) = match operation {
        Operation::Change(Change::Define { spec: RingSpec { nodes: Some(nodes), .. }, .. }) => (nodes, 0),
        Operation::Change(Change::Nodes { add, remove }) => (add, remove.len()),
        _ => (&[], 0),
    };
    let meta = nodes.iter().filter_map(|node| node.fields.as_ref()?.meta.as_ref());
    size_of_val(nodes) + ids * size_of::<String>() + meta.map(|meta| 500 + 100 * meta.len()).sum::<usize>()
}
