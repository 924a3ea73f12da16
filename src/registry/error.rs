use crate::workers::Interrupted;
use crate::{catalog, rules, store};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] rules::Error),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("the ring has no version {asked}; it is at version {current}")]
    VersionNotFound { asked: u64, current: u64 },
    #[error("version {0} is no longer kept")]
    VersionGone(u64),
    /// A write's [`super::Condition`] does not hold.
    #[error("the ring exists already")]
    RingExists,
    /// The same. It holds the ring's version, if it exists.
    #[error("the ring is not as expected")]
    NotAsExpected(Option<u64>),
    #[error("{0} writes are queued already; nothing was changed")]
    QueueFull(usize),
    #[error(
        "the service is at its limit of {most} followers, or this token at its share of {share}, or they hold too many \
         rings between them"
    )]
    TooManyFollowers { most: usize, share: usize },
}

impl Error {
    pub(super) fn ring_not_found(name: &str) -> Error {
        catalog::Error::RingNotFound(name.to_owned()).into()
    }
}
