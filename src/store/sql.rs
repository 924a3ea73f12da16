//! One way to run a statement on either database.
//!
//! sqlx has such a layer, `Any`, but it takes only a URL, and no URL suits PgBouncer's defaults.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, PgPool, Postgres, Result, Sqlite, SqliteConnection, SqlitePool};

/// The same thing of one database or the other.
#[derive(Clone)]
pub enum Either<P, S> {
    Postgres(P),
    Sqlite(S),
}

pub type Pool = Either<PgPool, SqlitePool>;
pub type Connection = Either<PoolConnection<Postgres>, PoolConnection<Sqlite>>;
pub type Transaction = Either<sqlx::Transaction<'static, Postgres>, sqlx::Transaction<'static, Sqlite>>;
pub type Row = Either<PgRow, SqliteRow>;
/// A connection, in a transaction or not.
pub type Session<'c> = Either<&'c mut PgConnection, &'c mut SqliteConnection>;

/// Evaluates one expression, whichever database the value is of. With `map`, the result is of that database too.
macro_rules! either {
    ($value:expr, $name:ident => $body:expr) => {
        match $value {
            Either::Postgres($name) => $body,
            Either::Sqlite($name) => $body,
        }
    };
    (map $value:expr, $name:ident => $body:expr) => {
        match $value {
            Either::Postgres($name) => Either::Postgres($body),
            Either::Sqlite($name) => Either::Sqlite($body),
        }
    };
}

/// A parameter. Every number is 64 bits, because PostgreSQL remembers the types of a prepared statement.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// A tuple of columns.
pub trait Columns: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> {}
impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>> Columns for T {}

/// What a statement can run on.
pub enum On<'c> {
    Pool(&'c Pool),
    Session(Session<'c>),
}

pub struct Query<'a> {
    sql: String,
    values: Vec<Value<'a>>,
}

/// `sql` must hold nothing that a user gave. With no parameters it is sent as it is, and may be several statements.
pub fn query<'a>(sql: impl Into<String>) -> Query<'a> {
    Query { sql: sql.into(), values: Vec::new() }
}

impl<'a> Query<'a> {
    pub fn bind(self, value: impl Into<Value<'a>>) -> Self {
        self.bind_all([value.into()])
    }

    pub fn bind_all(mut self, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        self.values.extend(values);
        self
    }

    /// Returns how many rows it changed.
    pub async fn execute<'c>(self, on: impl Into<On<'c>>) -> Result<u64> {
        self.run(on.into()).try_fold(0, async |changed, item| Ok(changed + item.left().unwrap_or(0))).await
    }

    pub fn rows<'c>(self, on: impl Into<On<'c>>) -> BoxStream<'c, Result<Row>> {
        self.run(on.into()).try_filter_map(|item| std::future::ready(Ok(item.right()))).boxed()
    }

    pub async fn all<'c, T: Columns>(self, on: impl Into<On<'c>>) -> Result<Vec<T>> {
        let (mut rows, mut all) = (self.rows(on), Vec::new());
        while let Some(row) = rows.try_next().await? {
            all.push(either!(&row, row => T::from_row(row))?);
        }
        Ok(all)
    }

    pub async fn optional<'c, T: Columns>(self, on: impl Into<On<'c>>) -> Result<Option<T>> {
        Ok(self.all(on).await?.pop())
    }

    pub async fn one<'c, T: Columns>(self, on: impl Into<On<'c>>) -> Result<T> {
        self.optional(on).await?.ok_or(sqlx::Error::RowNotFound)
    }

    /// Whether it gives any row.
    pub async fn exists<'c>(self, on: impl Into<On<'c>>) -> Result<bool> {
        Ok(self.optional::<()>(on).await?.is_some())
    }

    /// Counts of changed rows on the left, and rows on the right.
    fn run(self, on: On<'_>) -> BoxStream<'_, Result<sqlx::Either<u64, Row>>> {
        let (sql, values) = (AssertSqlSafe(self.sql), self.values);
        macro_rules! run_on {
            ($executor:expr, $row:path) => {{
                let items = match values.is_empty() {
                    true => sqlx::Executor::fetch_many($executor, sql),
                    false => {
                        let bound = values.iter().fold(sqlx::query(sql), |query, value| match *value {
                            Value::Integer(integer) => query.bind(integer),
                            Value::Text(text) => query.bind(text),
                            Value::Bytes(bytes) => query.bind(bytes),
                        });
                        sqlx::Executor::fetch_many($executor, bound)
                    }
                };
                items.map_ok(|item| item.map_either(|done| done.rows_affected(), $row)).boxed()
            }};
        }
        match on {
            On::Pool(Either::Postgres(pool)) => run_on!(pool, Row::Postgres),
            On::Pool(Either::Sqlite(pool)) => run_on!(pool, Row::Sqlite),
            On::Session(Either::Postgres(connection)) => run_on!(connection, Row::Postgres),
            On::Session(Either::Sqlite(connection)) => run_on!(connection, Row::Sqlite),
        }
    }
}

impl Pool {
    pub async fn acquire(&self) -> Result<Connection> {
        Ok(either!(map self, pool => pool.acquire().await?))
    }

    pub async fn begin(&self, statement: &'static str) -> Result<Transaction> {
        Ok(either!(map self, pool => pool.begin_with(statement).await?))
    }

    pub async fn close(&self) {
        either!(self, pool => pool.close().await);
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        either!(self, transaction => transaction.commit().await)
    }
}

impl<P, S> Either<P, S>
where
    P: std::ops::DerefMut<Target = PgConnection>,
    S: std::ops::DerefMut<Target = SqliteConnection>,
{
    pub fn session(&mut self) -> Session<'_> {
        either!(map self, connection => &mut **connection)
    }
}

impl Row {
    pub fn get<'r, T>(&'r self, column: usize) -> Result<T>
    where
        T: sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres> + sqlx::Decode<'r, Sqlite> + sqlx::Type<Sqlite>,
    {
        either!(self, row => sqlx::Row::try_get(row, column))
    }
}

impl<'c> From<&'c Pool> for On<'c> {
    fn from(pool: &'c Pool) -> Self {
        On::Pool(pool)
    }
}

impl<'c> From<Session<'c>> for On<'c> {
    fn from(session: Session<'c>) -> Self {
        On::Session(session)
    }
}

impl From<i64> for Value<'_> {
    fn from(integer: i64) -> Self {
        Value::Integer(integer)
    }
}

impl From<std::time::Duration> for Value<'_> {
    fn from(duration: std::time::Duration) -> Self {
        Value::Integer(duration.as_millis() as i64)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Value::Bytes(bytes)
    }
}
