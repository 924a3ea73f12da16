//! One version's answers as indexes of its nodes, with the checks that the server would make.

use std::sync::Arc;

use crate::catalog::{self, HoldersRefused, KeyHolders, Snapshot, Uptime};
use crate::ring::{NodeIndex, Quoted};
use crate::wire::MAX_KEY_BYTES;

/// Why a ring gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// The ring was deleted.
    #[error(transparent)]
    Gone(#[from] catalog::Error),
    /// The ring, which it names, has no node that can answer for the key.
    #[error("ring {} has no node for this key that is up and weighs enough for a point", Quoted(.0))]
    NoNodes(Arc<str>),
    /// A key is longer than the server would take. It holds the length.
    #[error("the key is {0} bytes; the limit is {MAX_KEY_BYTES}")]
    KeyTooLong(usize),
    /// The follower is out of touch, so it gives no holders of the ring, which this names. Lookups still answer.
    #[error("this process has not been able to report which version of ring {} it holds, so a handoff may have gone on without it", Quoted(.0))]
    LeaseLapsed(Arc<str>),
    /// The ring, which it names, gives no holders until it has a mode.
    #[error("ring {}: {}", Quoted(.0), HoldersRefused::ModeRequired)]
    ModeRequired(Arc<str>),
    /// The data ring, which it names, gives no holders until an operator confirms it.
    #[error("ring {}: {}", Quoted(.0), HoldersRefused::Unconfirmed)]
    Unconfirmed(Arc<str>),
}

/// The nodes that hold a key. Outside a handoff or an outage, both lists are its `copies` holders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holders<T> {
    /// Any of these has the key.
    pub read: Vec<T>,
    /// A write or a delete must reach all of these.
    pub write: Vec<T>,
}

impl Snapshot {
    /// The owner of a key.
    #[inline]
    pub fn owner(&self, key: &[u8]) -> Result<NodeIndex, LookupError> {
        self.ring.owner(checked(key)?).ok_or_else(|| self.no_nodes())
    }

    /// The owner of each key.
    pub fn owners(&self, keys: &[impl AsRef<[u8]>]) -> Result<Vec<NodeIndex>, LookupError> {
        keys.iter().try_for_each(|key| checked(key.as_ref()).map(drop))?;
        self.ring.owners(keys).ok_or_else(|| self.no_nodes())
    }

    /// `n` distinct nodes for a key, its owner first; or all that can answer, if they are fewer.
    pub fn list(&self, key: &[u8], n: usize) -> Result<Vec<NodeIndex>, LookupError> {
        match self.ring.lister(n).into_list(self.ring.place(checked(key)?)) {
            nodes if nodes.is_empty() && (n > 0 || self.ring.answering_count() == 0) => Err(self.no_nodes()),
            nodes => Ok(nodes),
        }
    }

    /// The nodes to read a key from, and those to write it to. A version gives them only until it is replaced.
    pub fn holders(&self, key: &[u8]) -> Result<Holders<NodeIndex>, LookupError> {
        self.leased_holders(key)
            .map(|holders| Holders { read: holders.read().to_vec(), write: holders.write().to_vec() })
    }

    /// The same, with no allocation.
    #[inline]
    pub fn leased_holders(&self, key: &[u8]) -> Result<KeyHolders, LookupError> {
        self.check_holders(Uptime::now()).map_err(|refusal| self.refused(refusal))?;
        self.holders_of(checked(key)?).ok_or_else(|| self.no_nodes())
    }

    #[cold]
    fn refused(&self, refusal: HoldersRefused) -> LookupError {
        match refusal {
            HoldersRefused::ModeRequired => LookupError::ModeRequired(self.name.clone()),
            HoldersRefused::Unconfirmed => LookupError::Unconfirmed(self.name.clone()),
            HoldersRefused::LeaseLapsed => LookupError::LeaseLapsed(self.name.clone()),
        }
    }

    #[cold]
    fn no_nodes(&self) -> LookupError {
        LookupError::NoNodes(self.name.clone())
    }
}

#[inline]
fn checked(key: &[u8]) -> Result<&[u8], LookupError> {
    if key.len() > MAX_KEY_BYTES { Err(LookupError::KeyTooLong(key.len())) } else { Ok(key) }
}
