//! A static table. The server writes each row as JSON, which the JSON decoder reads into any schema.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use chrono_tz::Tz;
use futures::TryStreamExt;
use rillway_core::table::Table;
use rillway_core::{CHUNK_BYTES, CHUNK_ROWS, Error, Result, types};
use tokio_postgres::Client;

use super::catalog::{self, Column};
use super::database::{self, Database};
use super::names::quoted;
use crate::SourceConfig;
use crate::formats::json::{JsonDecoder, JsonOptions};
use crate::formats::{Decoder, Mode};
use crate::options::check_names;
use crate::tables::Loaded;

struct PostgresTable {
    database: Database,
    subject: String,
    schema: SchemaRef,
}

fn database_of(config: &SourceConfig) -> Result<Database> {
    check_names(&config.options, &[database::OPTIONS], &[])?;
    Database::new(&config.options, config.places)
}

pub fn table(config: SourceConfig) -> Result<Arc<dyn Table>> {
    let table = PostgresTable {
        database: database_of(&config)?,
        subject: format!("table `{}`", config.name),
        schema: config.require_schema()?,
    };
    table.decoder().map_err(|error| config.refuse_schema(error))?;
    Ok(Arc::new(table))
}

pub async fn find_schema(config: &SourceConfig<'_>) -> Result<SchemaRef> {
    let database = database_of(config)?;
    let columns = columns_of(&database, &database.connect().await?).await?;
    Ok(Arc::new(Schema::new(Vec::from_iter(
        columns.iter().map(|column| types::field(&column.name, column.our_type())),
    ))))
}

async fn columns_of(database: &Database, client: &Client) -> Result<Vec<Column>> {
    let Database { table, name, .. } = database;
    let columns = catalog::columns(client, table)
        .await
        .map_err(|error| database.failed(&format!("look at {table}"), &error))?;
    columns.ok_or_else(|| {
        Error::unavailable(format_args!(
            "there is no {table} at `{name}`. Create it, or correct the option `table`."
        ))
    })
}

impl PostgresTable {
    fn decoder(&self) -> Result<JsonDecoder> {
        JsonDecoder::new(
            &self.schema,
            &Vec::from_iter(0..self.schema.fields().len()),
            &JsonOptions::new(Mode::FailFast, Tz::UTC),
        )
    }

    fn selection(&self, field: &Field, columns: &[Column]) -> Result<String> {
        let missing = || {
            Error::bad_data(format_args!(
                "{} has no column `{}`. Add it, or correct the schema.",
                self.database.table,
                field.name()
            ))
        };
        let column = catalog::find(columns, field.name()).ok_or_else(missing)?;
        let (stored, name) = (quoted(&column.name), quoted(field.name()));
        Ok(match field.data_type() {
            DataType::Utf8 => format!("{stored}::text AS {name}"),
            DataType::Binary => format!("translate(encode({stored}, 'base64'), E'\\n', '') AS {name}"),
            _ => format!("{stored} AS {name}"),
        })
    }
}

#[async_trait]
impl Table for PostgresTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    async fn load(&self) -> Result<Vec<RecordBatch>> {
        let (table, mut client) = (&self.database.table, self.database.connect().await?);
        let failed = |error| self.database.failed(&format!("read {table}"), &error);
        let columns = columns_of(&self.database, &client).await?;
        let selected = self
            .schema
            .fields()
            .iter()
            .map(|field| self.selection(field, &columns))
            .collect::<Result<Vec<_>>>()?;
        let transaction = client.transaction().await.map_err(failed)?;
        transaction.batch_execute("SET LOCAL TimeZone = 'UTC'; SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '60s'").await.map_err(failed)?;
        let query =
            format!("SELECT row_to_json(r.*)::text FROM (SELECT {} FROM {table}) r", selected.join(", "));
        let mut rows = std::pin::pin!(transaction.query_raw(&query, [""; 0]).await.map_err(failed)?);
        let (mut decoder, mut loaded, mut bytes) = (self.decoder()?, Loaded::new(&self.subject), 0);
        while let Some(row) = rows.try_next().await.map_err(failed)? {
            let json: &str = row.try_get(0).map_err(failed)?;
            if let Some(flaw) = decoder.decode_record(json.as_bytes()) {
                return Err(Error::bad_data(format_args!(
                    "a row of {table} does not fit the schema: {}. Give that column another type there.",
                    flaw.cause
                )));
            }
            bytes += json.len();
            if decoder.rows() >= CHUNK_ROWS || bytes >= CHUNK_BYTES {
                bytes = 0;
                loaded.push(decoder.finish()?)?;
            }
        }
        loaded.push(decoder.finish()?).map(|()| loaded.finish())
    }
}
