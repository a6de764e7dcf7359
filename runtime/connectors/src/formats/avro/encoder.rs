//! Writes rows in a schema, which is given or made from their columns.

use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Decimal, Schema};
use arrow::array::{Array, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Fields};
use chrono_tz::Tz;
use rillway_core::{Error, Result, types};
use serde_json::json;

use super::AvroSchema;
use super::schema::{Member, Shape};
use crate::formats::cells::{Cells, Values};
use crate::formats::conform::same_name;

/// As Spark names it.
const ROOT_NAME: &str = "topLevelRecord";

/// Every field may be null and is so by default, so that columns can be added and dropped compatibly.
pub fn schema_for(fields: &Fields) -> Result<String, String> {
    record_for(ROOT_NAME, fields).map(|schema| schema.to_string())
}

fn record_for(name: &str, fields: &Fields) -> Result<serde_json::Value, String> {
    let fields = fields.iter().map(|field| {
        let own = field.name();
        if own.is_empty() || types::quoted(own) != *own {
            return Err(format!("`{own}` is no name for Avro, which takes letters, digits and `_`. Give it an alias"));
        }
        Ok(json!({"name": own, "type": type_for(&format!("{name}.{own}"), field.data_type())?, "default": null}))
    });
    Ok(json!({"type": "record", "name": name, "fields": fields.collect::<Result<Vec<_>, _>>()?}))
}

fn type_for(name: &str, data_type: &DataType) -> Result<serde_json::Value, String> {
    use DataType::*;
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    let own = match data_type {
        Null => return Ok(json!("null")),
        Boolean => json!("boolean"),
        Int8 | Int16 | Int32 => json!("int"),
        Int64 => json!("long"),
        Float32 => json!("float"),
        Float64 => json!("double"),
        Utf8 => json!("string"),
        Binary => json!("bytes"),
        Decimal128(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Date32 => logical("int", "date"),
        Timestamp(_, Some(_)) => logical("long", "timestamp-micros"),
        Timestamp(_, None) => logical("long", "local-timestamp-micros"),
        List(element) => json!({"type": "array", "items": type_for(name, element.data_type())?}),
        // A record may not be named as a primitive type is.
        Struct(members) => record_for(&format!("{name}_record"), members)?,
        Map(entries, _)
            if let Struct(pair) = entries.data_type()
                && pair[0].data_type() == &Utf8 =>
        {
            json!({"type": "map", "values": type_for(name, pair[1].data_type())?})
        }
        other => return Err(format!("Avro has no type for {}. Cast it to another", types::ddl(other))),
    };
    Ok(json!(["null", own]))
}

pub struct AvroEncoder {
    schema: &'static AvroSchema,
    writer: GenericDatumWriter<'static>,
}

impl AvroEncoder {
    /// Refuses columns that the schema could not hold.
    pub fn new(schema: &'static AvroSchema, fields: &Fields) -> Result<Self, String> {
        match (schema.members(), &fields[..]) {
            (Some(_), _) => check(&schema.shape, &DataType::Struct(fields.clone()), "the row")?,
            (None, [only]) => check(&schema.shape, only.data_type(), only.name())?,
            (None, _) => return Err("it is no record, so it holds just one column".to_owned()),
        }
        let writer = GenericDatumWriter::builder(&schema.root).validate(false).schemata(schema.schemata());
        Ok(Self {
            schema,
            writer: writer.and_then(|builder| builder.build()).map_err(|error| error.to_string())?,
        })
    }

    /// Calls `take` with each row's bytes, which start with `prefix`.
    pub fn encode(&self, rows: &RecordBatch, prefix: &[u8], mut take: impl FnMut(&[u8])) -> Result<()> {
        let whole = StructArray::from(rows.clone());
        let column: &dyn Array = if self.schema.members().is_some() { &whole } else { rows.column(0) };
        let (cells, mut bytes) = (Cells::new(column, Tz::UTC)?, prefix.to_vec());
        for row in 0..rows.num_rows() {
            let value = value_of(&self.schema.shape, &cells, row).map_err(|problem| {
                Error::bad_data(format_args!(
                    "a row does not fit its Avro schema: {problem}. Filter it out, or change the schema."
                ))
            })?;
            bytes.truncate(prefix.len());
            self.writer.write_value_ref(&mut bytes, &value).map_err(Error::internal)?;
            take(&bytes);
        }
        Ok(())
    }
}

fn check(shape: &Shape, data_type: &DataType, name: &str) -> Result<(), String> {
    use DataType::*;
    match (shape.without_null(), data_type) {
        (_, Null) => Ok(()),
        (Shape::Array(element), List(field)) => check(element, field.data_type(), name),
        (Shape::Map(element), Map(entries, _))
            if let Struct(pair) = entries.data_type()
                && pair[0].data_type() == &Utf8 =>
        {
            check(element, pair[1].data_type(), name)
        }
        (Shape::Record(members, _), Struct(fields)) => {
            let is_filled =
                |member: &&Member| fields.iter().any(|field| same_name(field.name(), &member.name));
            if let Some(member) =
                members.iter().find(|member| !is_filled(member) && member.default_value().is_none())
            {
                return Err(format!("no column fills its field `{}`. Add one", member.name));
            }
            fields.iter().try_for_each(|field| {
                match members.iter().find(|member| same_name(field.name(), &member.name)) {
                    Some(member) => check(&member.shape, field.data_type(), field.name()),
                    None => Err(format!("it has no field for the column `{}`. Leave that out", field.name())),
                }
            })
        }
        (Shape::Leaf(Schema::BigDecimal | Schema::Duration(_), _) | Shape::Union(_), _) => Err(format!(
            "`{name}` is a union of several types, a duration or a big-decimal there, which cannot be written"
        )),
        (Shape::Leaf(_, Int32 | Int64), Int8 | Int16 | Int32) | (Shape::Leaf(_, Float64), Float32) => Ok(()),
        (Shape::Leaf(_, Decimal128(most, wanted)), Decimal128(precision, scale))
            if precision <= most && scale == wanted =>
        {
            Ok(())
        }
        (Shape::Leaf(_, wanted), _) if wanted == data_type => Ok(()),
        _ => Err(format!(
            "`{name}` is {} there, and not {}. Cast it",
            types::ddl(&shape.data_type()),
            types::ddl(data_type)
        )),
    }
}

fn null_of(shape: &Shape) -> Option<Value> {
    match shape {
        Shape::Union(variants) => {
            Some(Value::Union(variants.iter().position(Shape::is_null)? as u32, Value::Null.into()))
        }
        _ => shape.is_null().then_some(Value::Null),
    }
}

fn value_of(shape: &Shape, cells: &Cells, row: usize) -> Result<Value, String> {
    if cells.is_null(row) {
        return null_of(shape).ok_or_else(|| "it is null".to_owned());
    }
    Ok(match (shape, &cells.values) {
        (Shape::Union(variants), _) => {
            let chosen = shape.without_null();
            let index = variants
                .iter()
                .position(|variant| std::ptr::eq(variant, chosen))
                .ok_or("it has no type there")?;
            Value::Union(index as u32, value_of(chosen, cells, row)?.into())
        }
        (Shape::Array(element), Values::Array(offsets, items)) => Value::Array(
            offsets.of(row).map(|item| value_of(element, items, item)).collect::<Result<_, _>>()?,
        ),
        (Shape::Map(element), Values::Map(offsets, keys, items)) if let Values::Text(keys) = keys.values => {
            let entries = offsets
                .of(row)
                .map(|item| Ok((keys.value(item).to_owned(), value_of(element, items, item)?)));
            Value::Map(entries.collect::<Result<_, String>>()?)
        }
        (Shape::Record(members, _), Values::Struct(fields, columns)) => {
            let values = members.iter().map(|member| {
                let exact = fields.iter().position(|field| *field.name() == member.name);
                let value = match exact
                    .or_else(|| fields.iter().position(|field| same_name(field.name(), &member.name)))
                {
                    Some(column) => value_of(&member.shape, &columns[column], row),
                    None => member.default_value().ok_or_else(|| "it has no default".to_owned()),
                };
                Ok((member.name.clone(), value.map_err(|problem| format!("`{}`: {problem}", member.name))?))
            });
            Value::Record(values.collect::<Result<_, String>>()?)
        }
        (Shape::Leaf(leaf, _), values) => {
            leaf_of(leaf, values, row).ok_or("it is none of the values that its type allows")?
        }
        _ => return Err("it has another type".to_owned()),
    })
}

fn leaf_of(leaf: &Schema, values: &Values, row: usize) -> Option<Value> {
    let whole = |number: i64| match leaf {
        Schema::Int | Schema::TimeMillis | Schema::Date => Value::Int(number as i32),
        _ => Value::Long(number),
    };
    Some(match (leaf, values) {
        (_, Values::Boolean(flags)) => Value::Boolean(flags.value(row)),
        (_, Values::TinyInt(numbers)) => whole(numbers[row].into()),
        (_, Values::SmallInt(numbers)) => whole(numbers[row].into()),
        (_, Values::Int(numbers) | Values::Date(numbers)) => whole(numbers[row].into()),
        (_, Values::BigInt(numbers)) => whole(numbers[row]),
        (Schema::Float, Values::Float(numbers)) => Value::Float(numbers[row]),
        (_, Values::Float(numbers)) => Value::Double(numbers[row].into()),
        (_, Values::Double(numbers)) => Value::Double(numbers[row]),
        (_, Values::Decimal(numbers, _)) => {
            let spare = (numbers[row] ^ (numbers[row] >> 127)).leading_zeros().saturating_sub(1) / 8;
            Value::Decimal(Decimal::new(&numbers[row].to_be_bytes()[spare as usize..]).ok()?)
        }
        (_, Values::Timestamp(micros, _) | Values::TimestampNtz(micros)) => Value::Long(match leaf {
            Schema::TimestampMillis | Schema::LocalTimestampMillis => micros[row].div_euclid(1000),
            Schema::TimestampNanos | Schema::LocalTimestampNanos => micros[row].checked_mul(1000)?,
            _ => micros[row],
        }),
        (Schema::String, Values::Text(texts)) => Value::String(texts.value(row).to_owned()),
        (_, Values::Text(texts)) => Value::String(texts.value(row).to_owned()).resolve(leaf).ok()?,
        (_, Values::Binary(bytes)) => Value::Bytes(bytes.value(row).to_vec()).resolve(leaf).ok()?,
        _ => return None,
    })
}
