//! The options that shape how CSV records are read.

use chrono_tz::Tz;
use rillway_core::Result;
use rillway_core::options::Options;

use super::Syntax;
use crate::formats::times::zone_option;
use crate::formats::{Mode, TimeFormats};

#[derive(Clone, Debug)]
pub struct CsvOptions {
    pub mode: Mode,
    /// The column, if the schema has it, that receives the text of a malformed record.
    pub corrupt_column: String,
    /// The zone of timestamps that name none.
    pub zone: Tz,
    pub times: TimeFormats,
    pub syntax: Syntax,
    pub null_value: String,
    /// What `""` stands for.
    pub empty_value: String,
    pub not_finite: [(String, f64); 3],
    /// This and the rest apply only to files.
    pub header: bool,
    pub enforce_schema: bool,
    pub skip_rows: u64,
    pub multi_line: bool,
}

impl CsvOptions {
    /// Those that apply to a record, wherever it comes from.
    pub fn names() -> Vec<&'static str> {
        [
            TimeFormats::NAMES,
            Syntax::NAMES,
            &[
                "mode",
                "columnNameOfCorruptRecord",
                "nullValue",
                "emptyValue",
                "nanValue",
                "positiveInf",
                "negativeInf",
            ],
        ]
        .concat()
    }

    pub(crate) const FILE_NAMES: &[&str] =
        &["header", "enforceSchema", "skipRows", "comment", "multiLine", "maxCharsPerColumn"];

    pub const UNSUPPORTED: &[&str] = &[
        "charToEscapeQuoteEscaping",
        "columnPruning",
        "enableDateTimeParsingFallback",
        "locale",
        "maxColumns",
        "preferDate",
        "samplingRatio",
        "singleVariantColumn",
        "unescapedQuoteHandling",
    ];

    pub fn new(mode: Mode, zone: Tz) -> Self {
        Self {
            mode,
            corrupt_column: "_corrupt_record".to_owned(),
            zone,
            times: TimeFormats::default(),
            syntax: Syntax::default(),
            null_value: String::new(),
            empty_value: String::new(),
            not_finite: [("NaN", f64::NAN), ("Inf", f64::INFINITY), ("-Inf", f64::NEG_INFINITY)]
                .map(|(word, value)| (word.to_owned(), value)),
            header: false,
            enforce_schema: true,
            skip_rows: 0,
            multi_line: false,
        }
    }

    /// These settings, with what the options change.
    pub fn with(self, options: &Options) -> Result<Self> {
        let text = |name, default: String| options.get(name).map_or(default, str::to_owned);
        options.choice("maxCharsPerColumn", &[("-1", ())])?;
        let [nan, positive, negative] = self.not_finite;
        Ok(Self {
            mode: Mode::from_options(options)?.unwrap_or(self.mode),
            corrupt_column: text("columnNameOfCorruptRecord", self.corrupt_column),
            zone: zone_option(options)?.unwrap_or(self.zone),
            times: TimeFormats::for_reading(options)?,
            syntax: self.syntax.with(options)?,
            null_value: text("nullValue", self.null_value),
            empty_value: text("emptyValue", self.empty_value),
            not_finite: [("nanValue", nan), ("positiveInf", positive), ("negativeInf", negative)]
                .map(|(name, (word, value))| (text(name, word), value)),
            header: options.boolean("header")?.unwrap_or(self.header),
            enforce_schema: options.boolean("enforceSchema")?.unwrap_or(self.enforce_schema),
            skip_rows: options.integer("skipRows", 0..=1000)?.unwrap_or(self.skip_rows),
            multi_line: options.boolean("multiLine")?.unwrap_or(self.multi_line),
        })
    }

    /// Whether a record of a file is blank or a comment.
    pub(super) fn passes_over(&self, record: &[u8]) -> bool {
        let is_blank =
            if self.multi_line { record.is_empty() } else { record.iter().all(|byte| *byte <= b' ') };
        is_blank || record.first() == self.syntax.comment.as_ref()
    }
}

impl Syntax {
    pub(super) const NAMES: &[&str] =
        &["sep", "delimiter", "quote", "escape", "ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"];

    pub(super) fn with(self, options: &Options) -> Result<Self> {
        if options.get("sep").is_some() && options.get("delimiter").is_some() {
            return Err(options.refuse("delimiter", "it is also given as `sep`. Keep one."));
        }
        let separator = options.read("sep", separator)?.or(options.read("delimiter", separator)?);
        let syntax = Self {
            separator: separator.unwrap_or(self.separator),
            quote: options.read("quote", character)?.unwrap_or(self.quote),
            escape: options.read("escape", character)?.unwrap_or(self.escape),
            comment: options.read("comment", character)?.unwrap_or(self.comment),
            trims_start: options.boolean("ignoreLeadingWhiteSpace")?.unwrap_or(self.trims_start),
            trims_end: options.boolean("ignoreTrailingWhiteSpace")?.unwrap_or(self.trims_end),
        };
        if syntax.quote.is_some_and(|quote| syntax.separator.as_bytes().contains(&quote)) {
            return Err(options.refuse("sep", "it holds the `quote` character. Change one of them."));
        }
        Ok(syntax)
    }
}

/// Spark reads `\t` and the like here, even if they are written as two characters.
fn separator(written: &str) -> Result<String, String> {
    let (mut text, mut characters) = (String::new(), written.chars());
    while let Some(character) = characters.next() {
        text.push(match (character == '\\').then(|| characters.next()) {
            None => character,
            Some(Some('t')) => '\t',
            Some(Some('b')) => '\x08',
            Some(Some('f')) => '\x0c',
            Some(Some(plain @ ('\\' | '"' | '\''))) => plain,
            Some(_) => return Err("a `\\` must start `\\t`, `\\b`, `\\f` or `\\\\`.".to_owned()),
        });
    }
    if text.is_empty() || text.contains(['\n', '\r']) {
        return Err("it must have at least one character, and no line break.".to_owned());
    }
    Ok(text)
}

fn character(text: &str) -> Result<Option<u8>, String> {
    match text.as_bytes() {
        [] | [0] => Ok(None),
        [byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(*byte)),
        _ => Err(format!("`{text}` is not one ASCII character. Give one, or an empty string for none.")),
    }
}
