//! The options that shape how JSON records are read, wherever they come from.

use chrono_tz::Tz;
use rillway_core::Result;
use rillway_core::options::Options;

use crate::formats::times::zone_option;
use crate::formats::{Mode, TimeFormats};

#[derive(Clone, Debug)]
pub struct JsonOptions {
    pub mode: Mode,
    /// The column, if the schema has it, that receives the text of a malformed record.
    pub corrupt_column: String,
    /// The zone of timestamps that name none.
    pub zone: Tz,
    pub times: TimeFormats,
    pub leniency: Leniency,
}

/// What is allowed beyond the standard's grammar.
#[derive(Clone, Copy, Debug)]
pub struct Leniency {
    pub comments: bool,
    pub bare_names: bool,
    pub single_quotes: bool,
    pub leading_zeros: bool,
    pub not_finite: bool,
    pub any_escape: bool,
    pub control_characters: bool,
}

impl JsonOptions {
    pub fn names() -> Vec<&'static str> {
        [
            TimeFormats::NAMES,
            &[
                "mode",
                "columnNameOfCorruptRecord",
                "allowBackslashEscapingAnyCharacter",
                "allowComments",
                "allowNonNumericNumbers",
                "allowNumericLeadingZeros",
                "allowSingleQuotes",
                "allowUnquotedControlChars",
                "allowUnquotedFieldNames",
            ],
        ]
        .concat()
    }

    pub const UNSUPPORTED: &[&str] = &[
        "dropFieldIfAllNull",
        "enableDateTimeParsingFallback",
        "locale",
        "prefersDecimal",
        "samplingRatio",
        "singleVariantColumn",
    ];

    pub fn new(mode: Mode, zone: Tz) -> Self {
        let leniency = Leniency {
            comments: false,
            bare_names: false,
            single_quotes: true,
            leading_zeros: false,
            not_finite: true,
            any_escape: false,
            control_characters: false,
        };
        Self {
            mode,
            corrupt_column: "_corrupt_record".to_owned(),
            zone,
            times: TimeFormats::default(),
            leniency,
        }
    }

    /// These settings, with what the options change.
    pub fn with(self, options: &Options) -> Result<Self> {
        let flag = |name, default| options.boolean(name).map(|set| set.unwrap_or(default));
        let was = self.leniency;
        Ok(Self {
            mode: Mode::from_options(options)?.unwrap_or(self.mode),
            corrupt_column: options
                .get("columnNameOfCorruptRecord")
                .map_or(self.corrupt_column, str::to_owned),
            zone: zone_option(options)?.unwrap_or(self.zone),
            times: TimeFormats::for_reading(options)?,
            leniency: Leniency {
                comments: flag("allowComments", was.comments)?,
                bare_names: flag("allowUnquotedFieldNames", was.bare_names)?,
                single_quotes: flag("allowSingleQuotes", was.single_quotes)?,
                leading_zeros: flag("allowNumericLeadingZeros", was.leading_zeros)?,
                not_finite: flag("allowNonNumericNumbers", was.not_finite)?,
                any_escape: flag("allowBackslashEscapingAnyCharacter", was.any_escape)?,
                control_characters: flag("allowUnquotedControlChars", was.control_characters)?,
            },
        })
    }
}
