//! A whole store as one file, the same from either database.
//!
//! The file is JSON lines: a header, one line for each row, and a SHA-256 of all the lines before.

use std::io::{BufRead, Write};

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    Error, Location, MIGRATOR, NewVersion, ROWS_PER_STATEMENT, Store, Transaction, VersionKind, query, sql, sqlite,
};
use crate::ring::{Definition, Record};

/// How much a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BackupCounts {
    pub rings: u64,
    pub versions: u64,
    pub keys: u64,
    /// The deleted rings that the store was keeping when it was restored over.
    pub discarded: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    RingwayBackup {
        schema: i64,
        unix_millis: i64,
        highest_version: i64,
        /// Of the followers that were listed, in milliseconds.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        longest_lease: Option<i64>,
    },
    Row(String, Vec<Value>),
    Sha256(String),
}

#[derive(Clone, Copy)]
enum Type {
    Integer,
    Text,
    /// Base64 in the file.
    Bytes,
}
use Type::{Bytes, Integer, Text};

struct Table {
    name: &'static str,
    /// The first schema that has it.
    since: i64,
    /// The first is a ring's id.
    columns: &'static [(&'static str, Type)],
}

#[rustfmt::skip]
const TABLES: [Table; 6] = [
    Table { name: "rings", since: 1, columns: &[("id", Integer), ("name", Text), ("version", Integer), ("digest", Integer), ("deleted", Integer)] },
    Table { name: "incarnations", since: 1, columns: &[("ring_id", Integer), ("key_count", Integer), ("dropped", Integer)] },
    Table { name: "versions", since: 1, columns: &[
        ("ring_id", Integer), ("version", Integer), ("digest", Integer), ("kind", Integer), ("serial", Integer),
        ("running_bytes", Integer), ("made_at", Integer), ("author", Text), ("summary", Text), ("format", Integer),
        ("definition", Bytes), ("slot_table", Bytes), ("has_no_mode", Integer),
    ] },
    Table { name: "tracked_keys", since: 1, columns: &[("ring_id", Integer), ("key", Bytes)] },
    Table { name: "leases", since: 1, columns: &[("ring_id", Integer), ("node", Text), ("since", Integer), ("span", Integer)] },
    Table { name: "deleted_rings", since: 2, columns: &[("ring_id", Integer), ("name", Text), ("version", Integer), ("deleted_at", Integer)] },
];

/// The columns that came later than their tables, each with the first schema that has it.
const LATER_COLUMNS: [(&str, i64); 1] = [("has_no_mode", 6)];

/// What followers are taken to have if a backup does not say, and the least in which they find the new servers.
const USUAL_LEASE_MILLIS: i64 = 300_000;
const LEAST_LEASE_MILLIS: i64 = 10_000;

const HIGHEST_VERSION: &str =
    "SELECT MAX(version) FROM (SELECT version FROM rings UNION ALL SELECT version FROM version_floor) AS counts";

impl Table {
    /// The tables as a schema has them.
    fn all_of(schema: i64) -> impl Iterator<Item = Table> {
        let is_there = move |(name, _): &(&str, Type)| {
            LATER_COLUMNS.iter().all(|(later, since)| later != name || *since <= schema)
        };
        let tables = TABLES.into_iter().filter(move |table| table.since <= schema);
        tables.map(move |table| Table { columns: &table.columns[..table.columns.partition_point(is_there)], ..table })
    }

    fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }
}

impl BackupCounts {
    /// How every backup starts.
    pub const MAGIC: &[u8] = b"{\"ringway_backup\":";

    fn count(&mut self, table: &Table, row: &[Value]) {
        match table.name {
            "rings" if row.last().is_some_and(|deleted| deleted == 0) => self.rings += 1,
            "versions" => self.versions += 1,
            "tracked_keys" => self.keys += 1,
            _ => {}
        }
    }
}

impl Store {
    /// Writes the store as it is at one instant. Servers may go on using it.
    pub async fn backup(location: Location, mut file: impl Write) -> anyhow::Result<BackupCounts> {
        if let Location::DataDir(folder) = &location {
            ensure!(folder.join(sqlite::FILE_NAME).exists(), "there is no store at {location}; check --data-dir");
        }
        let store = Store::open(location).await?.patient();
        let schema = store.check_schema().await.with_context(|| format!("cannot read {}", store.location))?;
        let begin = store.dialect("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        let mut transaction = store.step(store.readers.begin(begin)).await?;
        store.allow_pauses(&mut transaction).await?;

        if let Some(name) = store.find_damaged(transaction.session()).await? {
            bail!("ring {name:?} does not match its digest, so this backup could not be restored");
        }

        let mut hash = Sha256::new();
        let mut write = |line: Line, hash: &mut Sha256| -> anyhow::Result<()> {
            let text = serde_json::to_string(&line)? + "\n";
            hash.update(&text);
            Ok(file.write_all(text.as_bytes())?)
        };
        let (highest_version,) = store.step(query(HIGHEST_VERSION).one(transaction.session())).await?;
        let unix_millis = store.now(transaction.session()).await?;
        let longest_lease = if schema >= 3 { store.longest_lease(&mut transaction).await? } else { None };
        write(Line::RingwayBackup { schema, unix_millis, highest_version, longest_lease }, &mut hash)?;

        let mut counts = BackupCounts::default();
        let deleted = if schema >= 2 { "UNION ALL SELECT ring_id FROM deleted_rings" } else { "" };
        for table in Table::all_of(schema) {
            let (name, columns, ring_id) = (table.name, table.column_list(), table.columns[0].0);
            let sql = format!(
                "SELECT {columns} FROM {name} WHERE {ring_id} IN (SELECT id FROM rings WHERE deleted = 0 {deleted})"
            );
            let mut rows = query(sql).rows(transaction.session());
            while let Some(row) = store.step(rows.try_next()).await? {
                let value = |(index, &(_, kind)): (usize, &(&str, Type))| match kind {
                    Integer => row.get::<i64>(index).map(Value::from),
                    Text => row.get::<String>(index).map(Value::from),
                    Bytes => row.get::<Vec<u8>>(index).map(|bytes| BASE64_STANDARD.encode(bytes).into()),
                };
                let values: Vec<_> = table.columns.iter().enumerate().map(value).collect::<sqlx::Result<_>>()?;
                counts.count(&table, &values);
                write(Line::Row(name.to_owned(), values), &mut hash)?;
            }
        }
        write(Line::Sha256(hex::encode(hash.clone().finalize())), &mut hash)?;
        file.flush()?;
        drop(transaction);
        store.close().await;
        Ok(counts)
    }

    /// Fills a store that holds no ring from a backup, wholly or not at all.
    pub async fn restore(location: Location, file: impl BufRead) -> anyhow::Result<BackupCounts> {
        let mut hash = Sha256::new();
        let filled = file.lines().zip(1..).filter(|(text, _)| !text.as_ref().is_ok_and(|text| text.trim().is_empty()));
        let mut lines = filled.map(|(text, number): (_, u64)| {
            let damaged =
                || format!("line {number} of the file is damaged or cut short, or the file is not a ringway backup");
            let text = text.with_context(damaged)?;
            let line: Line = serde_json::from_str(&text).map_err(|_| anyhow!(damaged()))?;
            if let Line::Sha256(recorded) = &line {
                ensure!(*recorded == hex::encode(hash.clone().finalize()), "the backup does not match its checksum");
            }
            hash.update(text + "\n");
            Ok(line)
        });
        let Some(Line::RingwayBackup { schema, unix_millis, highest_version, longest_lease }) =
            lines.next().transpose()?
        else {
            bail!("the file is not a ringway backup");
        };
        ensure!(
            MIGRATOR.version_exists(schema),
            "the backup is from a newer release of ringway; restore it with that release"
        );

        let store = Store::open(location).await?.patient();
        store.migrate().await?;
        let mut transaction = store.begin().await?;
        store.allow_pauses(&mut transaction).await?;
        let (highest_here,): (i64,) = store.step(query(HIGHEST_VERSION).one(transaction.session())).await?;
        let discarded = store.clear_if_empty(&mut transaction).await?;
        let counts = BackupCounts { discarded, ..store.load_rows(&mut transaction, schema, &mut lines).await? };

        // The store that was backed up went on counting, by less than a thousand versions a second.
        let now = store.now(transaction.session()).await?;
        let jump = now.saturating_sub(unix_millis).clamp(0, 1 << 42) + 1_000_000;
        store.jump_to(&mut transaction, highest_version.max(highest_here).saturating_add(jump), now).await?;
        let lease = longest_lease.unwrap_or(USUAL_LEASE_MILLIS).max(LEAST_LEASE_MILLIS);
        store.list_earlier_followers(&mut transaction, lease, now).await?;
        // A large commit takes longer than a step may.
        transaction.commit().await.map_err(|error| Error::Unconfirmed(error.to_string()))?;
        store.close().await;
        Ok(counts)
    }

    /// The file may be slower than PostgreSQL's patience with an open transaction.
    async fn allow_pauses(&self, transaction: &mut Transaction) -> anyhow::Result<()> {
        let sql = self.dialect("SELECT 1", "SET LOCAL idle_in_transaction_session_timeout = 0");
        self.step(query(sql).execute(transaction.session())).await?;
        Ok(())
    }

    /// Removes what deleted rings left, since the backup may hold their ids. Returns how many could still have come back.
    async fn clear_if_empty(&self, transaction: &mut Transaction) -> anyhow::Result<u64> {
        // No server may create a ring between the count and the commit.
        self.step(query(self.dialect("SELECT 1", "LOCK TABLE rings IN EXCLUSIVE MODE")).execute(transaction.session()))
            .await?;
        let count = query("SELECT COUNT(*) FROM rings WHERE deleted = 0");
        let (rings,): (i64,) = self.step(count.one(transaction.session())).await?;
        ensure!(rings == 0, "{} is not empty (rings: {rings}); restore into a new folder or database", self.location);
        let kept = self.step(query("DELETE FROM deleted_rings").execute(transaction.session())).await?;
        for table in TABLES.iter().map(|table| table.name).chain(["phases"]) {
            query(format!("DELETE FROM {table}")).execute(transaction.session()).await?;
        }
        Ok(kept)
    }

    async fn load_rows(
        &self,
        transaction: &mut Transaction,
        schema: i64,
        mut lines: impl Iterator<Item = anyhow::Result<Line>>,
    ) -> anyhow::Result<BackupCounts> {
        let tables = Vec::from_iter(Table::all_of(schema));
        let (mut counts, mut table, mut rows) = (BackupCounts::default(), &TABLES[0], Vec::new());
        while let Some(line) = lines.next() {
            let (name, values) = match line? {
                Line::Row(name, values) => (name, values),
                Line::Sha256(_) if lines.next().is_none() => {
                    self.insert(transaction, table, rows).await?;
                    return Ok(counts);
                }
                _ => bail!(
                    "the file holds more than one backup, or a cut one and then another, as `>>` makes; \
                     keep only the last, from where {{\"ringway_backup\" last appears"
                ),
            };
            // One version can be megabytes.
            if name != table.name || name == "versions" || rows.len() == ROWS_PER_STATEMENT {
                self.insert(transaction, table, std::mem::take(&mut rows)).await?;
                table = tables.iter().find(|table| table.name == name).context("the backup is damaged")?;
            }
            counts.count(table, &values);
            rows.push(values);
        }
        bail!("the backup is cut short")
    }

    async fn insert(&self, transaction: &mut Transaction, table: &Table, rows: Vec<Vec<Value>>) -> anyhow::Result<()> {
        let decode = |(&(_, kind), value): (&(&str, Type), &Value)| match kind {
            Bytes => BASE64_STANDARD.decode(value.as_str()?).ok(),
            Integer | Text => Some(Vec::new()),
        };
        let decoded: Option<Vec<Vec<_>>> =
            rows.iter().map(|row| table.columns.iter().zip(row).map(decode).collect()).collect();
        let decoded = decoded.context("the backup is damaged")?;
        let parameters = rows.iter().zip(&decoded).map(|(row, bytes)| {
            let parameters = table.columns.iter().enumerate().map(|(column, &(_, kind))| match kind {
                Integer => row.get(column)?.as_i64().map(sql::Value::Integer),
                Text => row.get(column)?.as_str().map(sql::Value::Text),
                Bytes => Some(sql::Value::Bytes(bytes.get(column)?)),
            });
            parameters.collect::<Option<Vec<_>>>()
        });
        let parameters = parameters.collect::<Option<Vec<_>>>().context("the backup is damaged")?;
        let sql = format!("INSERT INTO {} ({}) VALUES {{rows}}", table.name, table.column_list());
        self.change_rows(transaction, &sql, &parameters).await?;
        Ok(())
    }

    /// Gives every ring a new version numbered `floor`, and every node a full TTL. A data ring is then unconfirmed.
    async fn jump_to(&self, transaction: &mut Transaction, floor: i64, now: i64) -> anyhow::Result<()> {
        query("UPDATE version_floor SET version = $1").bind(floor).execute(transaction.session()).await?;
        query("UPDATE leases SET since = $1").bind(now).execute(transaction.session()).await?;
        let mut after = 0;
        loop {
            let page = self.current_page_through(transaction.session(), after).await?;
            if page.is_empty() {
                return Ok(());
            }
            for (name, record) in page {
                record.verify().with_context(|| format!("ring {name:?} cannot be restored"))?;
                after = record.head.ring_id;
                let summary = format!("restored version {} from a backup", record.head.version);
                let ring = (record.format > 1).then(|| record.decode().ok()).flatten();
                let begins_phase = ring.as_ref().is_some_and(|ring| ring.handoff.is_some() || ring.is_data());
                let record = match ring.filter(Definition::is_data) {
                    Some(ring) => Record::encode(after, floor as u64, &Definition { is_unconfirmed: true, ..ring })?,
                    None => record.numbered(floor as u64),
                };
                if begins_phase {
                    self.begin_phase(transaction, record.head, now).await?;
                }
                let version = NewVersion {
                    record,
                    kind: VersionKind::Operator,
                    author: "ringway".to_owned(),
                    summary,
                    undeletes: false,
                    begins_phase,
                };
                self.set_head(transaction, version.record.head).await?;
                self.append_version(transaction, &version, now, None).await?;
            }
        }
    }
}
