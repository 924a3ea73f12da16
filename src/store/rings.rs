//! The current version of each ring, and the conditional commit that replaces it.

use std::time::{Duration, Instant};

use super::{
    Error, Head, LeaseChanges, Query, Record, Result, Retention, Session, Store, Transaction, Unreadable, VersionKind,
    postgres, query,
};

fn head_from_row((ring_id, version, digest): (i64, i64, i64)) -> Head {
    Head { ring_id, version: version as u64, digest }
}

/// What the store holds under a name.
#[derive(Clone, Copy, Debug)]
pub struct StoredHead {
    pub head: Option<Head>,
    pub next_version: u64,
}

pub struct NewVersion {
    pub record: Record,
    pub kind: VersionKind,
    pub author: String,
    pub summary: String,
    /// It continues a ring that was deleted, which takes the place of any that has the name now.
    pub undeletes: bool,
    /// A follower of an earlier version is then behind.
    pub begins_phase: bool,
}

pub struct Commit<'a> {
    pub name: &'a str,
    /// The version that the change was made to; `None` to create the ring.
    pub expected: Option<Head>,
    /// `None` if the definition stays as it is.
    pub version: Option<&'a NewVersion>,
    pub leases: &'a LeaseChanges,
    pub retention: Retention,
}

/// The sole right to write to one ring, for a writer that has lost a race and must not lose again.
pub struct RingLock {
    transaction: Transaction,
    head: Option<Head>,
}

/// A missing version reads as one that does not match its digest.
const CURRENT: &str =
    "FROM rings LEFT JOIN versions ON ring_id = id AND versions.version = rings.version WHERE deleted = 0";
const RECORD: &str = "name, id, rings.version, rings.digest, COALESCE(format, 0), definition, slot_table";
/// The column that follows those. A store is checked before it is migrated, when it may lack that.
const NO_MODE: &str = "COALESCE(has_no_mode, 0)";
const ANY_MODE: &str = "CAST(0 AS BIGINT)";
const SIZE: &str = "CAST(COALESCE(length(definition) + length(slot_table), 0) AS BIGINT)";
/// A page ends at either.
const PAGE_RINGS: i64 = 100;
const PAGE_BYTES: i64 = 1 << 20;
/// Each waits for as long as PostgreSQL's `lock_timeout`.
const LOCK_ATTEMPTS: usize = 5;

type RecordRow = (String, i64, i64, i64, i64, Option<Vec<u8>>, Option<Vec<u8>>, i64);

fn named_record(
    (name, ring_id, version, digest, format, definition, slot_table, no_mode): RecordRow,
) -> (String, Record) {
    let head = head_from_row((ring_id, version, digest));
    let [definition, slot_table] = [definition, slot_table].map(Option::unwrap_or_default);
    (name, Record { head, format, definition, slot_table, has_no_mode: no_mode != 0 })
}

impl Store {
    /// A sum over all rings that differs, all but surely, if any of them does.
    pub async fn fingerprint(&self) -> Result<i64> {
        let sql = "SELECT CAST(COALESCE(SUM(digest % $1), 0) AS BIGINT) FROM rings WHERE deleted = 0";
        self.step(query(sql).bind(Head::FINGERPRINT_MODULUS).one(&self.readers)).await.map(|(sum,)| sum)
    }

    /// Each ring's name and digest.
    pub async fn digests(&self) -> Result<Vec<(String, i64)>> {
        self.step(query("SELECT name, digest FROM rings WHERE deleted = 0").all(&self.readers)).await
    }

    /// What is stored under a name, with the ring itself unless that is gone or is the `known` version.
    /// A writer that has the lock reads through it, or PostgreSQL would take it for stalled.
    pub async fn read(
        &self,
        name: &str,
        known: Option<Head>,
        lock: Option<&mut RingLock>,
    ) -> Result<(StoredHead, Option<Record>)> {
        let mut pooled;
        let mut session = match lock {
            Some(lock) => lock.transaction.session(),
            None => {
                pooled = self.step(self.readers.acquire()).await?;
                pooled.session()
            }
        };
        let sql = format!(
            "SELECT version_floor.version, COALESCE(deleted, 1), COALESCE(id, 0), COALESCE(rings.version, 0), COALESCE(rings.digest, 0), {SIZE}
             FROM version_floor LEFT JOIN rings ON name = $1 LEFT JOIN versions ON ring_id = id AND versions.version = rings.version"
        );
        let (floor, deleted, ring_id, version, digest, bytes): (i64, i64, i64, i64, i64, i64) =
            self.step(query(sql).bind(name).one(session.session())).await?;
        let mut head = (deleted == 0).then(|| head_from_row((ring_id, version, digest)));
        let mut record = None;
        if head.is_some() && head != known {
            let statement = query(format!("SELECT {RECORD}, {NO_MODE} {CURRENT} AND name = $1")).bind(name);
            record = self.step_moving(bytes as u64, statement.optional(session)).await?.map(|row| named_record(row).1);
            // It may have changed again in between.
            head = record.as_ref().map(|record| record.head);
        }
        let next_version = head.map_or(0, |head| head.version).max(version.max(floor) as u64) + 1;
        Ok((StoredHead { head, next_version }, record))
    }

    pub async fn has_had(&self, name: &str) -> Result<bool> {
        let statement = query("SELECT 1 FROM rings WHERE name = $1").bind(name);
        self.step(statement.exists(&self.readers)).await
    }

    /// The next rings by id, with their names. Start from 0; the last page is empty.
    pub async fn current_page(&self, after_ring_id: i64) -> Result<Vec<(String, Record)>> {
        self.current_page_through(self.step(self.readers.acquire()).await?.session(), after_ring_id).await
    }

    pub(super) async fn current_page_through(
        &self,
        session: Session<'_>,
        after_ring_id: i64,
    ) -> Result<Vec<(String, Record)>> {
        self.page_with(NO_MODE, session, after_ring_id).await
    }

    async fn page_with(
        &self,
        no_mode: &str,
        mut session: Session<'_>,
        after_ring_id: i64,
    ) -> Result<Vec<(String, Record)>> {
        let page = |columns: &str| format!("SELECT {columns} {CURRENT} AND id > $1 ORDER BY id LIMIT $2");
        let sizes = query(page(SIZE)).bind(after_ring_id).bind(PAGE_RINGS);
        let (mut count, mut bytes) = (0i64, 0i64);
        for (size,) in self.step::<Vec<(i64,)>>(sizes.all(session.session())).await? {
            if bytes < PAGE_BYTES {
                (count, bytes) = (count + 1, bytes + size);
            }
        }
        let rows = query(page(&format!("{RECORD}, {no_mode}"))).bind(after_ring_id).bind(count).all(session);
        Ok(self.step_moving(bytes as u64, rows).await?.into_iter().map(named_record).collect())
    }

    /// The name of a ring whose current version does not match its digest, if there is one.
    pub(super) async fn find_damaged(&self, mut session: Session<'_>) -> Result<Option<String>> {
        let mut after = 0;
        loop {
            let page = self.page_with(ANY_MODE, session.session(), after).await?;
            let Some((_, last)) = page.last() else { return Ok(None) };
            after = last.head.ring_id;
            if let Some((name, _)) = page.into_iter().find(|(_, record)| record.verify() == Err(Unreadable::Damaged)) {
                return Ok(Some(name));
            }
        }
    }

    /// A replica that is far from the database holds a ring for seconds, so this waits that out.
    pub async fn lock(&self, name: &str) -> Result<RingLock> {
        for _ in 0..LOCK_ATTEMPTS {
            let mut transaction = self.begin().await?;
            let unless_busy = async {
                match self.locking(name).optional(transaction.session()).await {
                    Err(error) if postgres::is_lock_timeout(&error) => Ok(None),
                    outcome => outcome.map(Some),
                }
            };
            if let Some(row) = self.step(unless_busy).await? {
                return Ok(RingLock { transaction, head: row.map(head_from_row) });
            }
        }
        Err(Error::Unavailable("another writer has kept the ring locked".to_owned()))
    }

    /// Holds off other writers of a ring until the transaction ends.
    pub(super) async fn lock_ring(&self, transaction: &mut Transaction, name: &str) -> Result<Option<Head>> {
        Ok(self.step(self.locking(name).optional(transaction.session())).await?.map(head_from_row))
    }

    fn locking<'a>(&self, name: &'a str) -> Query<'a> {
        let sql = self.dialect(
            "SELECT id, version, digest FROM rings WHERE name = $1 AND deleted = 0",
            "SELECT id, version, digest FROM rings WHERE name = $1 AND deleted = 0 FOR UPDATE",
        );
        query(sql).bind(name)
    }

    /// Returns false, having written nothing, if the ring or its leases are no longer as expected.
    pub async fn commit(&self, commit: Commit<'_>, lock: Option<RingLock>) -> Result<bool> {
        let asked = Instant::now();
        let Some(mut transaction) = self.begin_if(commit.name, commit.expected, lock).await? else { return Ok(false) };
        let waited = asked.elapsed();
        let head = match (commit.version, commit.expected) {
            (Some(new), _) => new.record.head,
            (None, Some(head)) if !commit.leases.start.is_empty() => head,
            // Nothing to write. The lock has shown that no unconfirmed commit is still on its way.
            (None, _) => return Ok(true),
        };
        let now = self.now(transaction.session()).await?;
        // Whatever kept this waiting may have kept heartbeats waiting too, as under SQLite it does.
        // Distance is no such wait: taking the lock is three round trips, and reading the clock was one.
        let round_trip = asked.elapsed() - waited;
        if !commit.leases.require_lapsed.is_empty() && waited > 5 * round_trip + Duration::from_millis(250) {
            return Ok(false);
        }
        if !self.change_leases(&mut transaction, head.ring_id, commit.leases, now).await? {
            return Ok(false);
        }
        if let Some(version) = commit.version {
            match commit.expected {
                Some(_) if !version.undeletes => self.set_head(&mut transaction, head).await?,
                replaced if self.create(&mut transaction, commit.name, version, replaced).await? => {}
                _ => return Ok(false),
            }
            self.append_version(&mut transaction, version, now, Some(commit.retention)).await?;
            if version.begins_phase {
                self.begin_phase(&mut transaction, head, now).await?;
            }
            self.announce(&mut transaction, commit.name, head.digest).await?;
        }
        self.commit_transaction(transaction).await.map(|()| true)
    }

    pub(super) async fn begin_if(
        &self,
        name: &str,
        expected: Option<Head>,
        lock: Option<RingLock>,
    ) -> Result<Option<Transaction>> {
        let RingLock { transaction, head } = match lock {
            // A ring that did not exist has no row to lock, and may have been created since.
            Some(RingLock { mut transaction, head: None }) => {
                RingLock { head: self.lock_ring(&mut transaction, name).await?, transaction }
            }
            Some(lock) => lock,
            None => self.lock(name).await?,
        };
        Ok((head == expected).then_some(transaction))
    }

    /// Gives a name to a new ring or a deleted one. Returns false if another writer got there first.
    async fn create(
        &self,
        transaction: &mut Transaction,
        name: &str,
        version: &NewVersion,
        replaced: Option<Head>,
    ) -> Result<bool> {
        let head = version.record.head;
        if let Some(replaced) = replaced {
            self.set_aside(transaction, replaced).await?;
        }
        // There may be no row to lock yet, so this statement decides a race itself.
        let sql = "INSERT INTO rings (name, id, version, digest, deleted) VALUES ($1, $2, $3, $4, 0)
                   ON CONFLICT (name) DO UPDATE SET id = $2, version = $3, digest = $4, deleted = 0
                   WHERE rings.deleted = 1 AND rings.version < $3";
        let statement = query(sql).bind(name).bind(head.ring_id).bind(head.version as i64).bind(head.digest);
        if self.step(statement.execute(transaction.session())).await? == 0 {
            return Ok(false);
        }
        if version.undeletes {
            return self.take_deleted(transaction, head.ring_id).await;
        }
        let sql = "INSERT INTO incarnations (ring_id, key_count, dropped) VALUES ($1, 0, 0)";
        self.step(query(sql).bind(head.ring_id).execute(transaction.session())).await.map(|_| true)
    }

    pub(super) async fn set_head(&self, transaction: &mut Transaction, head: Head) -> Result<()> {
        let sql = "UPDATE rings SET version = $2, digest = $3 WHERE id = $1";
        let statement = query(sql).bind(head.ring_id).bind(head.version as i64).bind(head.digest);
        self.step(statement.execute(transaction.session())).await.map(drop)
    }
}
