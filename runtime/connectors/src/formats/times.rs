//! How dates and timestamps are spelt in a text format.

use std::sync::Arc;

use chrono_tz::Tz;
use rillway_core::Result;
use rillway_core::options::Options;
use rillway_core::text::pattern::Pattern;
use rillway_core::text::{self, WrittenTime};
use rillway_crds::suggest;

use arrow::datatypes::DataType;

/// Where there is no pattern, the spellings are those of `CAST`.
#[derive(Clone, Debug, Default)]
pub struct TimeFormats {
    pub date: Option<Arc<Pattern>>,
    pub timestamp: Option<Arc<Pattern>>,
    pub timestamp_ntz: Option<Arc<Pattern>>,
}

impl TimeFormats {
    /// With that of the zone, which [`zone_option`] reads.
    pub const NAMES: &[&str] = &["timeZone", "dateFormat", "timestampFormat", "timestampNTZFormat"];

    pub fn for_reading(options: &Options) -> Result<Self> {
        Self::new(options, Pattern::compile_for_reading)
    }

    pub fn for_writing(options: &Options) -> Result<Self> {
        Self::new(options, Pattern::compile)
    }

    fn new(options: &Options, compile: fn(&str) -> Result<Pattern, String>) -> Result<Self> {
        let pattern = |name| options.read(name, |text| compile(text).map(Arc::new));
        Ok(Self {
            date: pattern("dateFormat")?,
            timestamp: pattern("timestampFormat")?,
            timestamp_ntz: pattern("timestampNTZFormat")?,
        })
    }

    pub(crate) fn pattern_of(&self, data_type: &DataType) -> Option<Arc<Pattern>> {
        match data_type {
            DataType::Date32 => self.date.clone(),
            DataType::Timestamp(_, Some(_)) => self.timestamp.clone(),
            DataType::Timestamp(_, None) => self.timestamp_ntz.clone(),
            _ => None,
        }
    }
}

pub(crate) fn parse_date(value: &str, pattern: Option<&Pattern>) -> Option<i32> {
    pattern.map_or_else(|| text::parse_date(value), |pattern| pattern.parse_date(value))
}

/// With no `zone`, it is a `TIMESTAMP_NTZ`, and may name none.
pub(crate) fn parse_timestamp(value: &str, pattern: Option<&Pattern>, zone: Option<Tz>) -> Option<i64> {
    let time = pattern.map_or_else(|| WrittenTime::parse(value), |pattern| pattern.parse(value))?;
    match zone {
        Some(zone) => time.instant(zone),
        None if time.names_zone() => None,
        None => time.wall_clock(),
    }
}

/// What ends the message about a string that is no value of this type.
pub(crate) fn spelling_hint(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Date32 => " (the option `dateFormat` gives its spelling, such as `dd/MM/yyyy`)",
        DataType::Timestamp(_, Some(_)) => {
            " (the option `timestampFormat` gives its spelling, such as `dd/MM/yyyy HH:mm`)"
        }
        DataType::Timestamp(_, None) => {
            " (the option `timestampNTZFormat` gives its spelling, such as `dd/MM/yyyy HH:mm`)"
        }
        _ => "",
    }
}

/// The option `timeZone`.
pub(crate) fn zone_option(options: &Options) -> Result<Option<Tz>> {
    options.read("timeZone", |name| {
        text::parse_zone(name).ok_or_else(|| {
            let zones = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
            let example = suggest::nearest(name, zones).unwrap_or("Europe/Paris");
            format!("`{name}` is not a time zone. Name one like `{example}`.")
        })
    })
}
