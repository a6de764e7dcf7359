//! SQL over the tables of the query's memory sinks, and nothing else.

use arrow::array::RecordBatch;
use rillway_connectors::formats::json::JsonWriter;
use rillway_core::table::NamedTable;
use rillway_core::{Error, Result, types};
use serde_json::Value;

use crate::query::Query;

pub fn run(query: &Query, sql: &str) -> Result<RecordBatch> {
    let tables: Vec<NamedTable> = query.sinks.iter().filter_map(|sink| sink.connector.table()).collect();
    if tables.is_empty() {
        return Err(Error::invalid("SQL reads the table of a `memory` sink, and the query has none."));
    }
    rillway_sql::batch::query(sql, &tables, query.zone)
}

/// `{"schema": "...", "columns": [...], "rows": [...]}`, with rows as the console sink renders them.
pub fn as_json(query: &Query, rows: &RecordBatch) -> Result<String> {
    let writer = JsonWriter::new(rows, query.zone)?;
    let fields = rows.schema_ref().fields();
    let columns: Value = fields.iter().map(|field| field.name().as_str()).collect();
    let schema = Value::from(types::columns_ddl(fields));
    let mut text = format!(r#"{{"schema":{schema},"columns":{columns},"rows":["#);
    for row in 0..rows.num_rows() {
        text.push_str(if row == 0 { "" } else { "," });
        writer.write_row(row, &mut text);
    }
    Ok(text + "]}")
}
