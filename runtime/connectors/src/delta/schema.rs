//! Holds a table's columns against a query's. An error is a sentence for the user.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use delta_kernel::engine::arrow_conversion::{TryIntoArrow, TryIntoKernel};
use delta_kernel::schema::{StructField, StructType};
use rillway_core::types;

use crate::formats::conform::{self, same_name};

/// A column, after the path of the struct that gains it.
pub type Addition = (Vec<String>, StructField);

pub fn to_arrow(table: &StructType) -> Result<Schema, String> {
    table.try_into_arrow().map_err(|error| format!("{error}."))
}

pub fn to_kernel(schema: &Schema) -> Result<StructType, String> {
    schema.try_into_kernel().map_err(|error| format!("{error}."))
}

/// The table's columns that a reader wants, once it is known that they can be read as it wants them.
pub fn read_columns(table: &StructType, wanted: &SchemaRef) -> Result<Vec<StructField>, String> {
    let stored = wanted.fields().iter().map(|field| {
        let missing = || {
            format!(
                "it has no column {}. Take that out of the query's `schema`.",
                types::quoted(field.name())
            )
        };
        table.fields().find(|stored| same_name(stored.name(), field.name())).cloned().ok_or_else(missing)
    });
    let stored: Vec<StructField> = stored.collect::<Result<_, _>>()?;
    let schema = to_arrow(&StructType::try_new(stored.clone()).map_err(|error| error.to_string())?)?;
    conformed(&RecordBatch::new_empty(schema.into()), wanted).map(|_| stored)
}

pub fn conformed(rows: &RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch, String> {
    let columns =
        conform::members(rows.schema_ref().fields(), rows.columns(), wanted.fields(), rows.num_rows())
            .map_err(|problem| problem + ".")?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    RecordBatch::try_new_with_options(wanted.clone(), columns, &options).map_err(|error| error.to_string())
}

/// What the rows have and the table lacks: each field, with the path of the struct that holds it.
pub fn additions(rows: &Fields, table: &Fields, path: &[String]) -> Result<Vec<Addition>, String> {
    let named = |name: &str| Vec::from_iter(path.iter().map(String::as_str).chain([name])).join(".");
    if let Some(needed) = table.iter().find(|stored| {
        !stored.is_nullable() && !rows.iter().any(|field| same_name(field.name(), stored.name()))
    }) {
        return Err(format!(
            "the rows lack `{}`, which is NOT NULL in the table. Add it.",
            named(needed.name())
        ));
    }
    let mut added = Vec::new();
    for field in rows {
        match table.iter().find(|stored| same_name(stored.name(), field.name())) {
            None => added.push((
                path.to_vec(),
                field.as_ref().try_into_kernel().map_err(|error| format!("{error}."))?,
            )),
            // Some readers match a file's names exactly, and would find nulls.
            Some(stored) if stored.name() != field.name() => {
                return Err(format!(
                    "the table spells `{}` as `{}`. Give it that alias.",
                    named(field.name()),
                    stored.name()
                ));
            }
            Some(stored) => added.extend(within(
                field.data_type(),
                stored.data_type(),
                &[path, std::slice::from_ref(field.name())].concat(),
            )?),
        }
    }
    Ok(added)
}

fn within(ours: &DataType, stored: &DataType, path: &[String]) -> Result<Vec<Addition>, String> {
    use DataType::{List, Map, Struct};
    let below = |name: &str| [path, &[name.to_owned()]].concat();
    match (ours, stored) {
        (Struct(ours), Struct(stored)) => additions(ours, stored, path),
        (List(ours), List(stored)) => within(ours.data_type(), stored.data_type(), &below("element")),
        (Map(ours, _), Map(stored, _))
            if let (Struct(ours), Struct(stored)) = (ours.data_type(), stored.data_type()) =>
        {
            let [keys, values] = [(0, "key"), (1, "value")]
                .map(|(part, name)| within(ours[part].data_type(), stored[part].data_type(), &below(name)));
            Ok([keys?, values?].concat())
        }
        _ if ours == stored => Ok(Vec::new()),
        _ => Err(format!(
            "`{}` is {} in the table, and {} in the rows. Cast it.",
            path.join("."),
            types::ddl(stored),
            types::ddl(ours)
        )),
    }
}
