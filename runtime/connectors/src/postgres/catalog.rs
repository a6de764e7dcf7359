//! A table's columns as the server has them, and how its types and ours correspond.

use arrow::datatypes::DataType;
use rillway_core::types;
use tokio_postgres::{Error, GenericClient};

use super::names::TableName;
use crate::formats::conform::same_name;

pub struct Column {
    pub name: String,
    /// Such as `int8`: a domain's base type, or an array's elements'.
    pub kind: String,
    /// As SQL spells it.
    pub declared: String,
    pub is_array: bool,
    modifier: i32,
    pub refuses_null: bool,
    pub has_default: bool,
}

/// None for a table that does not exist.
pub async fn columns(client: &impl GenericClient, table: &TableName) -> Result<Option<Vec<Column>>, Error> {
    const QUERY: &str = "\
        SELECT a.attname::text, coalesce(e.typname, t.typname)::text, format_type(a.atttypid, a.atttypmod), e.oid IS NOT NULL,
               greatest(a.atttypmod, d.typtypmod), a.attnotnull OR d.typnotnull, a.atthasdef OR a.attidentity <> ''
        FROM pg_attribute a
        JOIN pg_type d ON d.oid = a.atttypid
        JOIN pg_type t ON t.oid = coalesce(nullif(d.typbasetype, 0), d.oid)
        LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'
        WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
    let rows = client.query(QUERY, &[&table.to_string()]).await?;
    let column = |row: &tokio_postgres::Row| {
        Ok(Column {
            name: row.try_get(0)?,
            kind: row.try_get(1)?,
            declared: row.try_get(2)?,
            is_array: row.try_get(3)?,
            modifier: row.try_get(4)?,
            refuses_null: row.try_get(5)?,
            has_default: row.try_get(6)?,
        })
    };
    Ok(Some(rows.iter().map(column).collect::<Result<Vec<_>, Error>>()?)
        .filter(|columns| !columns.is_empty()))
}

/// The column of exactly this name, or else of this name in any letter case.
pub fn find<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    columns
        .iter()
        .find(|column| column.name == name)
        .or_else(|| columns.iter().find(|column| same_name(&column.name, name)))
}

/// Whether a unique index has just these columns.
pub async fn is_unique(
    client: &impl GenericClient,
    table: &TableName,
    keys: &[String],
) -> Result<bool, Error> {
    const QUERY: &str = "\
        SELECT EXISTS (SELECT FROM pg_index i, LATERAL (
            SELECT array_agg(attname::text) AS names FROM pg_attribute
            WHERE attrelid = i.indrelid AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])) k
        WHERE i.indrelid = to_regclass($1) AND i.indisunique AND i.indimmediate AND i.indisvalid
          AND i.indpred IS NULL AND i.indexprs IS NULL AND k.names @> $2 AND k.names <@ $2)";
    client.query_one(QUERY, &[&table.to_string(), &keys]).await?.try_get(0)
}

impl Column {
    /// A type that we lack is read as its text.
    pub fn our_type(&self) -> DataType {
        let element = match self.kind.as_str() {
            "bool" => DataType::Boolean,
            "int2" => DataType::Int16,
            "int4" => DataType::Int32,
            "int8" => DataType::Int64,
            "float4" => DataType::Float32,
            "float8" => DataType::Float64,
            "numeric" => match ((self.modifier - 4) >> 16, (self.modifier - 4) & 0xFFFF) {
                (precision @ 1..=38, scale) if scale <= precision => {
                    DataType::Decimal128(precision as u8, scale as i8)
                }
                // As Spark does.
                _ => DataType::Decimal128(38, 18),
            },
            "bytea" if !self.is_array => DataType::Binary,
            "date" => DataType::Date32,
            "timestamptz" => types::timestamp(),
            "timestamp" => types::timestamp_ntz(),
            _ => DataType::Utf8,
        };
        if self.is_array { types::array(element) } else { element }
    }

    /// Of a `numeric` that has one.
    fn scale(&self) -> Option<i32> {
        // It is the lowest 11 bits, with a sign.
        (self.kind == "numeric" && self.modifier >= 4).then(|| (self.modifier - 4) << 21 >> 21)
    }

    /// Whether values of our type, as they are staged, can be meant for it. A `STRING` may spell anything.
    pub fn takes(&self, ours: &DataType) -> bool {
        let (ours, is_array) = match ours {
            DataType::Utf8 | DataType::Null => return true,
            DataType::List(element) if !element.data_type().is_nested() => (element.data_type(), true),
            other => (other, false),
        };
        let kinds: &[&str] = match ours {
            DataType::Utf8 | DataType::Null => return self.is_array,
            DataType::Boolean => &["bool"],
            // The server refuses a number that is too great, but rounds without a word.
            DataType::Int8 | DataType::Int16 => &["int2", "int4", "int8", "numeric", "float4", "float8"],
            DataType::Int32 => &["int2", "int4", "int8", "numeric", "float8"],
            DataType::Int64 => &["int2", "int4", "int8", "numeric"],
            DataType::Float32 => &["numeric", "float4", "float8"],
            DataType::Float64 => &["numeric", "float8"],
            DataType::Decimal128(_, scale) if self.scale().is_some_and(|kept| kept < (*scale).into()) => &[],
            DataType::Decimal128(..) => &["numeric"],
            DataType::Binary => &["bytea"],
            DataType::Date32 => &["date", "timestamp"],
            DataType::Timestamp(_, Some(_)) => &["timestamptz", "timestamp"],
            DataType::Timestamp(_, None) => &["timestamp"],
            DataType::Duration(_) | DataType::Interval(_) => &["interval"],
            _ => &["json", "jsonb"],
        };
        is_array == self.is_array && kinds.iter().chain(&["text", "varchar"]).any(|kind| *kind == self.kind)
    }
}

/// For a table that the sink creates.
pub fn type_for(ours: &DataType) -> String {
    let name = match ours {
        DataType::Boolean => "boolean",
        DataType::Int8 | DataType::Int16 => "smallint",
        DataType::Int32 => "integer",
        DataType::Int64 => "bigint",
        DataType::Float32 => "real",
        DataType::Float64 => "double precision",
        DataType::Decimal128(precision, scale) => return format!("numeric({precision},{scale})"),
        DataType::Utf8 | DataType::Null => "text",
        DataType::Binary => "bytea",
        DataType::Date32 => "date",
        DataType::Timestamp(_, Some(_)) => "timestamptz",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Duration(_) | DataType::Interval(_) => "interval",
        DataType::List(element) if !element.data_type().is_nested() => {
            return type_for(element.data_type()) + "[]";
        }
        _ => "jsonb",
    };
    name.to_owned()
}
