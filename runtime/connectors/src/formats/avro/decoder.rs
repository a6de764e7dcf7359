//! Reads records of any number of writers' schemas into one set of columns, by name.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Fields, SchemaRef};
use hashbrown::HashMap;
use rillway_core::{Error, Result};

use super::AvroSchema;
use super::columns::{column, fits, members_at};
use super::resolve::resolve;
use crate::formats::conform::{self, same_name};
use crate::formats::{Decoder, Fate, Flaw, Mode, batch_of};

pub struct AvroDecoder {
    output: SchemaRef,
    mode: Mode,
    /// Without a registry it has written every record. With one, every record is resolved into it.
    given: Option<&'static AvroSchema>,
    /// By the registry's id, or under `None` for records that carry none.
    readings: HashMap<Option<u32>, Result<Reading, String>>,
    /// Records in their order, in stretches of one schema. Rows of nulls have none.
    stretches: Vec<(Option<&'static AvroSchema>, Vec<Value>)>,
    rows: usize,
    advice: Option<String>,
}

struct Reading {
    reader: GenericDatumReader<'static>,
    writer: &'static AvroSchema,
    /// What its values are resolved into.
    schema: &'static AvroSchema,
    /// Whether a value may not fit its column.
    narrows: bool,
}

impl AvroDecoder {
    pub fn new(
        output: SchemaRef,
        given: Option<&'static AvroSchema>,
        has_registry: bool,
        mode: Mode,
    ) -> Self {
        let mut decoder = Self {
            output,
            mode,
            given,
            readings: HashMap::new(),
            stretches: Vec::new(),
            rows: 0,
            advice: None,
        };
        if let Some(writer) = given.filter(|_| !has_registry) {
            let reading = decoder.reading(writer, None);
            decoder.readings.insert(None, reading);
        }
        decoder
    }

    /// The id of the record's schema, if that must be [learnt](Self::learn) first.
    pub fn lacks(&self, record: &[u8]) -> Option<u32> {
        self.frame(record)?.0.filter(|id| !self.readings.contains_key(&Some(*id)))
    }

    pub fn learn(&mut self, id: u32, writer: Result<&'static AvroSchema, String>) {
        let reading = writer.and_then(|writer| self.reading(writer, self.given));
        self.readings.insert(Some(id), reading);
    }

    /// A registry's records start with a zero and their schema's id.
    fn frame<'a>(&self, record: &'a [u8]) -> Option<(Option<u32>, &'a [u8])> {
        if self.readings.contains_key(&None) {
            return Some((None, record));
        }
        let (id, datum) = record.strip_prefix(&[0])?.split_first_chunk()?;
        Some((Some(u32::from_be_bytes(*id)), datum))
    }

    fn reading(
        &mut self,
        writer: &'static AvroSchema,
        resolved: Option<&'static AvroSchema>,
    ) -> Result<Reading, String> {
        let schema = resolved.unwrap_or(writer);
        // With no rows, this only checks the types.
        self.columns(schema, &[]).map_err(|error| error.to_string())?;
        let gaps = conform::gaps(&schema.fields(), self.output.fields());
        if let Some(absent) = gaps.absent {
            self.advice = Some(format!("some records have no field {absent}, so it is null in their rows."));
        }
        let builder = GenericDatumReader::builder(&writer.root).writer_schemata(writer.schemata());
        let reader = builder.and_then(|builder| builder.build()).map_err(|error| error.to_string())?;
        Ok(Reading { reader, writer, schema, narrows: gaps.narrows })
    }

    fn read(&self, record: &[u8]) -> Result<(&'static AvroSchema, Value), String> {
        let (id, mut datum) =
            self.frame(record).ok_or("it does not start with a registry's zero byte and schema id")?;
        let its_schema = || id.map_or("its schema".to_owned(), |id| format!("its schema (id {id})"));
        let reading = match self.readings.get(&id) {
            Some(reading) => {
                reading.as_ref().map_err(|problem| format!("{} cannot be used: {problem}", its_schema()))?
            }
            None => return Err(format!("the registry does not have {}", its_schema())),
        };
        // The library's errors quote values.
        let mut value = reading
            .reader
            .read_value(&mut datum)
            .map_err(|_| format!("it does not match {}", its_schema()))?;
        if !datum.is_empty() {
            return Err(format!("it goes on past the end of {}", its_schema()));
        }
        if !std::ptr::eq(reading.writer, reading.schema) {
            value = resolve(&reading.writer.shape, &reading.schema.shape, value).map_err(|problem| {
                format!("{} does not resolve into the option's: {problem}", its_schema())
            })?;
        }
        if !fits(&reading.schema.shape, &value) {
            return Err("it has a decimal or a time that is out of range".to_owned());
        }
        if reading.narrows {
            self.columns(reading.schema, &[&value]).map_err(|error| error.to_string())?;
        }
        Ok((reading.schema, value))
    }

    fn push(&mut self, schema: Option<&'static AvroSchema>, value: Value) {
        match self.stretches.last_mut() {
            Some((last, values))
                if schema.is_none() || last.map(std::ptr::from_ref) == schema.map(std::ptr::from_ref) =>
            {
                values.push(value)
            }
            _ => self.stretches.push((schema, vec![value])),
        }
        self.rows += 1;
    }

    fn columns(&self, schema: &AvroSchema, records: &[&Value]) -> Result<Vec<ArrayRef>> {
        let (wanted, mut fields, mut columns) = (self.output.fields(), Vec::new(), Vec::new());
        for (place, field) in schema.fields().iter().enumerate() {
            if wanted.iter().any(|own| same_name(own.name(), field.name())) {
                fields.push(field.clone());
                columns.push(match schema.members() {
                    Some(members) => column(&members[place].shape, &members_at(records, place))?,
                    None => column(&schema.shape, records)?,
                });
            }
        }
        conform::members(&fields.into(), &columns, wanted, records.len()).map_err(Error::bad_data)
    }
}

impl Decoder for AvroDecoder {
    fn decode_record(&mut self, record: &[u8]) -> Option<Flaw> {
        let cause = self.read(record).map(|(schema, value)| self.push(Some(schema), value)).err()?;
        let fate = match self.mode {
            Mode::Permissive => Fate::Nulled,
            Mode::DropMalformed => Fate::Dropped,
            Mode::FailFast => Fate::Refused,
        };
        if fate == Fate::Nulled {
            self.push_null_row();
        }
        Some(Flaw { offset: 0, cause, fate })
    }

    fn take_advice(&mut self) -> Option<String> {
        self.advice.take()
    }

    fn push_null_row(&mut self) {
        self.push(None, Value::Null);
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let mut batches = Vec::new();
        for (schema, records) in std::mem::take(&mut self.stretches) {
            let columns = match schema {
                Some(schema) => self.columns(schema, &records.iter().collect::<Vec<_>>())?,
                None => conform::members(&Fields::empty(), &[], self.output.fields(), records.len())
                    .map_err(Error::internal)?,
            };
            batches.push(batch_of(&self.output, columns, records.len())?);
        }
        self.rows = 0;
        Ok(concat_batches(&self.output, &batches)?)
    }
}
