//! Parquet files, with the types that Spark reads back as they were.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rillway_core::{Error, Result, types};

use super::{Encoding, OPTIONS, OpenFile};
use crate::SinkConfig;
use crate::options::check_names;

#[derive(Clone)]
pub struct Parquet {
    pub schema: SchemaRef,
    /// With its part of a file's name.
    pub compression: (Compression, &'static str),
}

pub(super) fn encoding(config: &SinkConfig, schema: SchemaRef) -> Result<Arc<dyn Encoding>> {
    check_names(&config.options, &[OPTIONS], &[])?;
    Ok(Arc::new(configured(config, schema)?))
}

pub fn configured(config: &SinkConfig, schema: SchemaRef) -> Result<Parquet> {
    if let Some(field) = schema.fields().iter().find(|field| !is_storable(field.data_type())) {
        let (name, data_type) = (types::quoted(field.name()), types::ddl(field.data_type()));
        let problem =
            format_args!("{name} is a {data_type}, which Parquet has no type for. Cast it to another.");
        return Err(config.refuse_columns(problem));
    }
    let choices = [
        ("snappy", (Compression::SNAPPY, ".snappy")),
        ("zstd", (Compression::ZSTD(Default::default()), ".zstd")),
        ("gzip", (Compression::GZIP(Default::default()), ".gz")),
        ("lz4", (Compression::LZ4, ".lz4hadoop")),
        ("lz4_raw", (Compression::LZ4_RAW, ".lz4raw")),
        ("none", (Compression::UNCOMPRESSED, "")),
        ("uncompressed", (Compression::UNCOMPRESSED, "")),
    ];
    let compression = config.options.choice("compression", &choices)?.unwrap_or(choices[0].1);
    Ok(Parquet { schema, compression })
}

fn is_storable(data_type: &DataType) -> bool {
    match data_type {
        DataType::Null | DataType::Duration(_) | DataType::Interval(_) => false,
        DataType::List(member) | DataType::Map(member, _) => is_storable(member.data_type()),
        DataType::Struct(members) => {
            !members.is_empty() && members.iter().all(|member| is_storable(member.data_type()))
        }
        _ => true,
    }
}

impl Encoding for Parquet {
    fn extension(&self) -> String {
        format!("{}.parquet", self.compression.1)
    }

    fn open(self: Arc<Self>) -> Result<Box<dyn OpenFile>> {
        let properties =
            WriterProperties::builder().set_compression(self.compression.0).set_coerce_types(true);
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), self.schema.clone(), options);
        Ok(Box::new(writer.map_err(Error::internal)?))
    }
}

impl OpenFile for ArrowWriter<Vec<u8>> {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        Self::write(self, rows).map_err(Error::internal)
    }

    fn memory_bytes(&self) -> usize {
        self.bytes_written() + self.memory_size()
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        self.into_inner().map_err(Error::internal)
    }
}
