//! Values to and from JSON and CSV, by the readers and writers that sources and sinks use.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Fields, Schema};
use rillway_connectors::formats::cells::Cells;
use rillway_connectors::formats::csv::{CsvDecoder, CsvInference, CsvOptions, CsvWriteOptions, CsvWriter};
use rillway_connectors::formats::json::{JsonDecoder, JsonInference, JsonOptions, JsonStyle, JsonValue};
use rillway_connectors::formats::{Decoder, Fate, Flaw, Mode};
use rillway_core::options::Options;
use rillway_core::{Error, Result, types};
use rillway_crds::spec::OptionMap;
use rillway_operators::expression::{batch_of, from_datafusion};

use super::{maps, schema, structs};
use crate::expr::rowwise::build_text;
use crate::expr::{Expr, call_name};
use crate::functions::{Builtin, Call, builtin};
use crate::nested::Elements;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("from_json", 2..=3, from_json),
    builtin("to_json", 1..=2, to_json),
    builtin("schema_of_json", 1..=2, schema_of_json),
    builtin("from_csv", 2..=3, from_csv),
    builtin("to_csv", 1..=2, to_csv),
    builtin("schema_of_csv", 1..=2, schema_of_csv),
];

/// The only member of the object that is put around a value, since readers take nothing but objects.
const WRAPPER: &str = "value";

/// The map at `index`, if the call has one.
fn options(call: &Call, index: usize, known: &[&str]) -> Result<Options> {
    let mut map = OptionMap::default();
    if let Some(arg) = call.args.get(index) {
        let is_text = |part: DataType| matches!(part, DataType::Utf8 | DataType::Null);
        let holds_text = call.entry_types(index).is_ok_and(|(key, value)| is_text(key) && is_text(value));
        let wrong = || call.wants(index, "a constant map of strings, like map('mode', 'FAILFAST')");
        let constant = arg.constant().filter(|_| holds_text).ok_or_else(wrong)?;
        let (names, values) = maps::split(&Elements::of(&constant.to_array().map_err(from_datafusion)?)?)?;
        for entry in 0..values.len() {
            let text = |texts: &ArrayRef| {
                let texts = texts.as_string_opt::<i32>().filter(|texts| texts.is_valid(entry));
                texts.map(|texts| texts.value(entry).to_owned()).ok_or_else(wrong)
            };
            // Only a manifest's own options read the environment.
            map.0.insert(text(&names.values)?, text(&values)?.replace("$(", "$$(").into());
        }
    }
    let options = Options::new(call.name, &map, &|_| None)?;
    options.allow_only(known)?;
    Ok(options)
}

/// Leaves out the constants after the first argument, as Spark's name for the column does.
fn with_first_only(mut call: Call) -> Call {
    call.args.truncate(1);
    let name = call_name(call.name, &call.args);
    call.named(name)
}

fn require_row_keeping(call: &Call, mode: Mode) -> Result<()> {
    if mode == Mode::DropMalformed {
        return Err(Error::invalid(format!(
            "`{}` cannot drop rows, so its mode is PERMISSIVE or FAILFAST. Drop them with WHERE.",
            call.name
        )));
    }
    Ok(())
}

/// A struct for each text. It is null if the text is, or if `decode` adds no row.
fn decode_each<D: Decoder>(
    texts: &ArrayRef,
    mut decoder: D,
    mut decode: impl FnMut(&mut D, &str) -> Option<Flaw>,
) -> Result<StructArray> {
    let mut present = Vec::with_capacity(texts.len());
    for (row, text) in texts.as_string::<i32>().iter().enumerate() {
        if let Some(Flaw { fate: Fate::Refused, cause, .. }) =
            text.and_then(|text| decode(&mut decoder, text))
        {
            return Err(Error::bad_data(format!(
                "[MALFORMED_RECORD_IN_PARSING] a record is malformed: {cause}. Set the option `mode` to PERMISSIVE to get NULL instead."
            )));
        }
        present.push(decoder.rows() > row);
        if decoder.rows() == row {
            decoder.push_null_row();
        }
    }
    let batch = decoder.finish()?;
    let (fields, nulls) = (batch.schema().fields().clone(), NullBuffer::from(present));
    Ok(StructArray::try_new_with_length(fields, batch.columns().to_vec(), Some(nulls), texts.len())?)
}

fn every_column(fields: &Fields) -> (Schema, Vec<usize>) {
    (Schema::new(fields.clone()), (0..fields.len()).collect())
}

fn from_json(call: Call) -> Result<Expr> {
    let root = schema::parse(call.constant_text(1)?)?;
    let options =
        JsonOptions::new(Mode::Permissive, call.zone).with(&options(&call, 2, &JsonOptions::names())?)?;
    require_row_keeping(&call, options.mode)?;
    let (schema, columns) = every_column(&match &root {
        DataType::Struct(fields) => fields.clone(),
        DataType::List(_) | DataType::Map(..) => vec![types::field(WRAPPER, root.clone())].into(),
        _ => return Err(call.wants(1, "the schema of a struct, an array or a map")),
    });
    JsonDecoder::new(&schema, &columns, &options)?;
    let call = with_first_only(call).coerce(0, &DataType::Utf8)?;
    let call = if matches!(root, DataType::Map(..)) { call.named("entries") } else { call };
    call.kernel(root.clone(), move |args| {
        let decoder = JsonDecoder::new(&schema, &columns, &options)?;
        if matches!(root, DataType::Struct(_)) {
            return Ok(Arc::new(decode_each(&args[0], decoder, JsonDecoder::decode_object)?));
        }
        let wrapped = decode_each(&args[0], decoder, |decoder, text| {
            let Some(value) = JsonValue::parse(text, Some(&options)) else {
                return decoder.decode_object(text);
            };
            // Where an array of structs is wanted, Spark takes a lone object for its only element.
            let is_lone = value.members().is_some() && structs::fields_of(&root).is_some();
            let (open, close) = if is_lone { ("[", "]") } else { ("", "") };
            decoder.decode_object(&format!("{{\"{WRAPPER}\":{open}{}{close}}}", value.source()))
        });
        Ok(wrapped?.column(0).clone())
    })
}

fn to_json(call: Call) -> Result<Expr> {
    if !call.type_of(0).is_nested() {
        return Err(call.wants(0, "a struct, an array or a map"));
    }
    let style = JsonStyle::new(&options(&call, 1, &JsonStyle::names())?)?;
    let zone = style.zone.unwrap_or(call.zone);
    with_first_only(call).kernel(DataType::Utf8, move |args| {
        let cells = Cells::new(&args[0], zone)?;
        build_text(0..args[0].len(), |row, out| {
            style.write_value(&cells, row, out);
            Ok(!cells.is_null(row))
        })
    })
}

fn schema_of_json(call: Call) -> Result<Expr> {
    let given =
        options(&call, 1, &[&JsonOptions::names()[..], &["primitivesAsString", "inferTimestamp"]].concat())?;
    let options = JsonOptions::new(Mode::Permissive, call.zone).with(&given)?;
    let value = JsonValue::parse(call.constant_text(0)?, Some(&options));
    let value = value.ok_or_else(|| Error::invalid("the argument of `schema_of_json` is not JSON."))?;
    let mut inference = JsonInference::new(&options);
    inference.primitives_as_string = given.boolean("primitivesAsString")?.unwrap_or(false);
    inference.finds_timestamps = given.boolean("inferTimestamp")?.unwrap_or(false);
    inference.add(&format!("{{\"{WRAPPER}\":{}}}", value.source()))?;
    let ddl = match inference.finish().fields().first() {
        Some(field) => types::ddl(field.data_type()),
        None if value.elements().is_some() => "ARRAY<STRUCT<>>".to_owned(),
        None => "STRUCT<>".to_owned(),
    };
    constant(call, ddl)
}

fn constant(call: Call, text: String) -> Result<Expr> {
    with_first_only(call)
        .kernel(DataType::Utf8, move |args| Ok(Arc::new(StringArray::new_repeated(&text, args[0].len()))))
}

fn from_csv(call: Call) -> Result<Expr> {
    let DataType::Struct(fields) = schema::parse(call.constant_text(1)?)? else {
        return Err(call.wants(1, "a list of columns"));
    };
    let options =
        CsvOptions::new(Mode::Permissive, call.zone).with(&options(&call, 2, &CsvOptions::names())?)?;
    require_row_keeping(&call, options.mode)?;
    let (schema, columns) = every_column(&fields);
    CsvDecoder::new(&schema, &columns, &options)?;
    with_first_only(call).coerce(0, &DataType::Utf8)?.kernel(DataType::Struct(fields), move |args| {
        let rows = decode_each(&args[0], CsvDecoder::new(&schema, &columns, &options)?, |decoder, text| {
            // Spark finds an empty record malformed, but has no text of it to keep.
            if text.is_empty() && options.mode == Mode::Permissive {
                decoder.push_null_row();
                return None;
            }
            decoder.decode_record(text.as_bytes())
        });
        Ok(Arc::new(rows?))
    })
}

fn to_csv(call: Call) -> Result<Expr> {
    let DataType::Struct(fields) = call.type_of(0) else { return Err(call.wants(0, "a struct")) };
    let schema = Arc::new(Schema::new(fields.clone()));
    let options = CsvWriteOptions::new(&options(&call, 1, &CsvWriteOptions::names())?, call.zone)?;
    with_first_only(call).kernel(DataType::Utf8, move |args| {
        let rows = batch_of(&schema, args[0].as_struct().columns().to_vec(), args[0].len())?;
        let writer = CsvWriter::new(&rows, &options)?;
        build_text(0..rows.num_rows(), |row, out| {
            if args[0].is_valid(row) {
                writer.write_row(row, out);
            }
            Ok(args[0].is_valid(row))
        })
    })
}

fn schema_of_csv(call: Call) -> Result<Expr> {
    let options =
        CsvOptions::new(Mode::Permissive, call.zone).with(&options(&call, 1, &CsvOptions::names())?)?;
    let mut inference = CsvInference::new(&options, true);
    inference.add([call.constant_text(0)?].into_iter())?;
    constant(call, types::ddl(&DataType::Struct(inference.finish().fields().clone())))
}
