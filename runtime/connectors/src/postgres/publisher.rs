//! Loads staged rows into the table. A cursor moves in their transaction, which is what drops a repeat.

use std::sync::Arc;

use arrow::datatypes::Fields;
use async_trait::async_trait;
use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use rillway_core::options::Options;
use rillway_core::sink::{Author, Publisher};
use rillway_core::{Error, Result, types};
use rillway_storage::location::{Location, Places};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_postgres::{Client, GenericClient, Transaction};

use super::catalog::{self, Column};
use super::database::Database;
use super::names::{TableName, quoted};
use super::shape::{Part, Shape, listed};

const CURSORS: &str = "rillway_sinks";
const OF_AUTHOR: &str = "table_name = $1 AND query_id = $2 AND sink = $3";
const PARALLEL_READS: usize = 3;
/// A frozen driver must not keep its locks, nor a live one wait for ever. A commit that a crash undid would be lost.
const BEGINNING: &str = "SET LOCAL lock_timeout = '60s'; SET LOCAL idle_in_transaction_session_timeout = '60s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

pub struct TablePublisher {
    database: Database,
    cursors: TableName,
    options: Options,
    adopts: bool,
    checkpoint: Option<Location>,
    /// None for a sink that the manifest no longer has.
    wanted: Option<Wanted>,
    /// Between publications.
    client: Mutex<Option<Client>>,
}

/// The rows that the query gives now.
pub struct Wanted {
    pub shape: Shape,
    pub fields: Fields,
}

pub fn publisher(options: &Options, places: &Places, checkpoint: &Location) -> Result<Arc<dyn Publisher>> {
    Ok(Arc::new(TablePublisher::new(
        Database::new(options, places)?,
        options,
        Some(checkpoint.clone()),
        None,
    )?))
}

impl TablePublisher {
    pub fn new(
        database: Database,
        options: &Options,
        checkpoint: Option<Location>,
        wanted: Option<Wanted>,
    ) -> Result<Self> {
        let (cursors, adopts) = (database.table.beside(CURSORS), options.boolean("adopt")? == Some(true));
        Ok(Self {
            database,
            cursors,
            options: options.clone(),
            adopts,
            checkpoint,
            wanted,
            client: Mutex::default(),
        })
    }

    pub fn checkpoint(&self) -> Result<&Location> {
        self.checkpoint.as_ref().ok_or_else(|| Error::internal("a query was run without a checkpoint"))
    }

    fn failed(&self, doing: &'static str) -> impl Fn(tokio_postgres::Error) -> Error {
        move |error| self.database.failed(&format!("{doing} {}", self.database.table), &error)
    }

    /// The number of the author's next publication. It only reads, unless it `locks`.
    async fn cursor(&self, client: &impl GenericClient, author: &Author, locks: bool) -> Result<Option<u64>> {
        let failed = self.failed("read the cursor of");
        if catalog::columns(client, &self.cursors).await.map_err(&failed)?.is_none() {
            return Ok(None);
        }
        let query = format!(
            "SELECT next_publication FROM {} WHERE {OF_AUTHOR}{}",
            self.cursors,
            if locks { " FOR UPDATE" } else { "" }
        );
        let row = client
            .query_opt(&query, &[&self.database.table.name, &author.query_id, &author.sink])
            .await
            .map_err(&failed)?;
        row.map(|row| row.try_get(0).map(i64::unsigned_abs)).transpose().map_err(failed)
    }

    async fn move_cursor(&self, transaction: Transaction<'_>, author: &Author, next: u64) -> Result<()> {
        let statement = format!(
            "INSERT INTO {} VALUES ($1, $2, $3, $4) ON CONFLICT (table_name, query_id, sink) DO UPDATE SET next_publication = $4",
            self.cursors
        );
        let moved = transaction
            .execute(
                &statement,
                &[&self.database.table.name, &author.query_id, &author.sink, &next.cast_signed()],
            )
            .await;
        moved.map_err(self.failed("move the cursor of"))?;
        transaction.commit().await.map_err(|error| self.refused_rows(error))
    }

    fn require_all_made(&self, next: u64, made: u64) -> Result<()> {
        if next >= made || self.adopts {
            return Ok(());
        }
        let problem = format_args!(
            "{} does not show all that this query wrote: it is another database, or has gone back to a backup. Correct that, or \
             set `adopt: true` to go on without those rows.",
            self.cursors
        );
        Err(self.options.refuse("url", problem))
    }

    fn respelt(&self, shape: &Shape, columns: &[Column]) -> Result<Shape> {
        shape.respelt(|name| {
            let missing = || {
                self.options.refuse(
                    "table",
                    format_args!(
                        "{} has no column `{name}`. Add it, or name it in `exceptColumns`.",
                        self.database.table
                    ),
                )
            };
            catalog::find(columns, name).map(|column| column.name.clone()).ok_or_else(missing)
        })
    }

    /// Refuses a table that would refuse every row, and returns the rows' shape in it. None if it does not exist.
    async fn admit(
        &self,
        client: &impl GenericClient,
        Wanted { shape, fields }: &Wanted,
    ) -> Result<Option<Shape>> {
        let (table, failed) = (&self.database.table, self.failed("look at"));
        let Some(columns) = catalog::columns(client, table).await.map_err(&failed)? else { return Ok(None) };
        let (shape, refuse) =
            (self.respelt(shape, &columns)?, |problem| Err(self.options.refuse("table", problem)));
        for column in &columns {
            let Column { name, declared, refuses_null, has_default, .. } = column;
            match shape.columns.iter().position(|own| own == name).map(|place| fields[place].data_type()) {
                None if *refuses_null && !has_default => {
                    return refuse(format!("the rows lack `{name}`, which {table} needs. Add it."));
                }
                Some(ours) if !column.takes(ours) => {
                    return refuse(format!(
                        "`{name}` is {declared} in {table}, and {} in the rows. Cast it, or use `to_json`.",
                        types::ddl(ours)
                    ));
                }
                _ => {}
            }
        }
        if !shape.keys.is_empty() && !catalog::is_unique(client, table, &shape.keys).await.map_err(&failed)? {
            return refuse(format!(
                "`keys` needs a primary key or a unique index on just ({}) of {table}. Create one.",
                listed("", &shape.keys)
            ));
        }
        if let Some(tombstones) = shape.tombstones(table)
            && let Some(kept) = catalog::columns(client, &tombstones).await.map_err(&failed)?
        {
            let has_columns =
                shape.sequence_by.iter().all(|name| kept.iter().any(|column| column.name == *name));
            if !has_columns || !catalog::is_unique(client, &tombstones, &shape.keys).await.map_err(failed)? {
                return refuse(format!(
                    "{tombstones} was made for other `keys` or `sequenceBy`. Change it to fit, or drop it to forget the deleted keys."
                ));
            }
        }
        Ok(Some(shape))
    }

    async fn create_tables(&self, transaction: &Transaction<'_>, wanted: &Wanted) -> Result<()> {
        let (table, failed) = (&self.database.table, self.failed("create the tables of"));
        // `IF NOT EXISTS` would need the right to create, and two queries at once could still both try.
        let create = async |name: &TableName, statement: String| {
            if catalog::columns(transaction, name).await?.is_none() {
                transaction
                    .batch_execute(&format!("SELECT pg_advisory_xact_lock(hashtext('{CURSORS}'))"))
                    .await?;
                if catalog::columns(transaction, name).await?.is_none() {
                    transaction.batch_execute(&statement).await?;
                }
            }
            Ok(())
        };
        let columns = wanted
            .fields
            .iter()
            .map(|field| format!("{} {}", quoted(field.name()), catalog::type_for(field.data_type())));
        let key = (!wanted.shape.keys.is_empty())
            .then(|| format!("PRIMARY KEY ({})", listed("", &wanted.shape.keys)));
        create(table, format!("CREATE TABLE {table} ({})", Vec::from_iter(columns.chain(key)).join(", ")))
            .await
            .map_err(&failed)?;
        let of_cursors = "table_name text, query_id text, sink text, next_publication bigint NOT NULL, PRIMARY KEY (table_name, query_id, sink)";
        create(&self.cursors, format!("CREATE TABLE {} ({of_cursors})", self.cursors))
            .await
            .map_err(&failed)?;
        let shape = self
            .admit(transaction, wanted)
            .await?
            .ok_or_else(|| Error::internal("a new table is missing"))?;
        match shape.tombstones(table) {
            Some(tombstones) => {
                create(&tombstones, shape.create_tombstones(table, &tombstones)).await.map_err(failed)
            }
            None => Ok(()),
        }
    }

    async fn begin<'a>(&self, client: &'a mut Client) -> Result<Transaction<'a>> {
        let transaction = client.transaction().await.map_err(self.failed("write to"))?;
        transaction.batch_execute(BEGINNING).await.map_err(self.failed("write to")).map(|()| transaction)
    }

    /// Returns false if a file is gone, as all are once they have been published.
    async fn load(&self, transaction: &Transaction<'_>, parts: &[Part]) -> Result<bool> {
        let (table, checkpoint) = (&self.database.table, self.checkpoint()?.patient());
        let columns = catalog::columns(transaction, table).await.map_err(self.failed("look at"))?;
        let columns = columns.ok_or_else(|| {
            self.options.refuse(
                "table",
                format_args!("{table} has been dropped, and a commit's rows wait for it. Create it again."),
            )
        })?;
        // One run stages all parts of a publication.
        let Some(first) = parts.first() else { return Ok(true) };
        let (statements, refused) =
            (self.respelt(&first.shape, &columns)?.statements(table), |error| self.refused_rows(error));
        transaction.batch_execute(&statements.before).await.map_err(refused)?;
        let mut copy = std::pin::pin!(transaction.copy_in(&statements.copy).await.map_err(refused)?);
        let fetches: Vec<_> = parts.iter().map(|part| checkpoint.fetch(&part.path)).collect();
        let mut files = stream::iter(fetches).buffered(PARALLEL_READS);
        while let Some(file) = files.try_next().await? {
            let Some(bytes) = file else { return Ok(false) };
            copy.send(bytes).await.map_err(refused)?;
        }
        copy.finish().await.map_err(refused)?;
        transaction.batch_execute(&statements.after).await.map_err(refused).map(|()| true)
    }

    fn refused_rows(&self, error: tokio_postgres::Error) -> Error {
        let is_for_data =
            error.code().is_some_and(|code| code.code().starts_with("22") || code.code().starts_with("23"));
        let error = self.failed("write to")(error);
        match is_for_data {
            true => Error::bad_data(format_args!(
                "{error}. The commit's rows wait in the checkpoint. Change the table so that it takes them, or drop all of them by \
                 adding 1 to this sink's `next_publication` in {}.",
                self.cursors
            )),
            false => error,
        }
    }
}

#[async_trait]
impl Publisher for TablePublisher {
    /// The cursor moves with the table, so the server's address may change.
    fn target(&self) -> String {
        self.options.identity_of_path("table")
    }

    fn layout(&self) -> String {
        "a table".to_owned()
    }

    async fn check(&self, author: &Author, made: u64) -> Result<()> {
        let client = self.database.connect().await?;
        let next = self.cursor(&client, author, false).await?.unwrap_or(0);
        if let Some(wanted) = &self.wanted
            && self.admit(&client, wanted).await?.is_none()
            && next > 0
            && !self.adopts
        {
            let problem = "the table that this query has written to is gone. Put it back, or set `adopt: true` to go on in a new one.";
            return Err(self.options.refuse("table", problem));
        }
        self.require_all_made(next, made)
    }

    async fn claim(&self, author: &Author, expected: Option<u64>) -> Result<u64> {
        let mut client = self.database.connect().await?;
        let transaction = self.begin(&mut client).await?;
        if let Some(wanted) = &self.wanted {
            self.create_tables(&transaction, wanted).await?;
        }
        let stored = self.cursor(&transaction, author, true).await?.unwrap_or(0);
        self.require_all_made(stored, expected.unwrap_or(0))?;
        if expected.is_some_and(|expected| expected < stored) && !self.adopts {
            let problem = "it has rows of commits that the checkpoint has lost, which would be written again. Put the checkpoint's \
                           last records back, or set `adopt: true` to go on.";
            return Err(self.options.refuse("table", problem));
        }
        let next = stored.max(expected.unwrap_or(0));
        self.move_cursor(transaction, author, next).await?;
        *self.client.lock().await = Some(client);
        Ok(next)
    }

    async fn publish(&self, author: &Author, number: u64, parts: &[Value]) -> Result<()> {
        let parts = parts.iter().map(Part::deserialize).collect::<Result<Vec<_>, _>>();
        let parts = parts
            .map_err(|error| Error::damaged(format_args!("a commit does not list its rows: {error}")))?;
        let kept = self.client.lock().await.take().filter(|client| !client.is_closed());
        let mut client = match kept {
            Some(client) => client,
            None => self.database.connect().await?,
        };
        let transaction = self.begin(&mut client).await?;
        match self.cursor(&transaction, author, true).await? {
            Some(next) if next > number => drop(transaction),
            Some(next) if next == number && self.load(&transaction, &parts).await? => {
                self.move_cursor(transaction, author, number + 1).await?
            }
            // The database has gone back, or is another.
            _ => {
                self.require_all_made(number, number + 1)?;
                tracing::warn!(
                    "{} has lost commits, so one more is dropped. Going on, since `adopt` is set.",
                    self.cursors
                );
                return Ok(());
            }
        }
        *self.client.lock().await = Some(client);
        let files: Vec<String> = parts.into_iter().map(|part| part.path).collect();
        self.checkpoint()?
            .delete(&files)
            .await
            .unwrap_or_else(|error| tracing::warn!("staged rows stay until the next start: {error}"));
        Ok(())
    }
}
