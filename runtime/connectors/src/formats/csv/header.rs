//! Looks at the first records of a file: passes over its header, and notices what Spark would misread silently.

use rillway_core::{Error, Result, types};

use super::CsvOptions;
use super::fields::Fields;
use crate::formats::conform::same_name;

/// How far down a file the names of the columns are looked for.
const RECORDS_WATCHED: u64 = 20;

pub struct Head {
    /// The columns that the file should have.
    names: Vec<String>,
    file: String,
    /// How many records have gone by, blank ones too.
    records: u64,
    /// Whether the first record that holds fields is yet to come.
    before_first: bool,
    pub advice: Option<String>,
}

impl Head {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, file: String::new(), records: u64::MAX, before_first: false, advice: None }
    }

    pub fn begin(&mut self, file: &str, at_start: bool) {
        file.clone_into(&mut self.file);
        (self.records, self.before_first) = (if at_start { 0 } else { u64::MAX }, at_start);
    }

    /// Whether the file's next record is a row.
    #[inline]
    pub fn admits(&mut self, record: &[u8], options: &CsvOptions) -> Result<bool> {
        self.records = self.records.saturating_add(1);
        if self.records <= options.skip_rows || options.passes_over(record) {
            return Ok(false);
        }
        if !self.before_first && self.records > options.skip_rows + RECORDS_WATCHED {
            return Ok(true);
        }
        self.watch(&String::from_utf8_lossy(record), options)
    }

    #[cold]
    fn watch(&mut self, record: &str, options: &CsvOptions) -> Result<bool> {
        let mut fields = Fields::default();
        options.syntax.split(record.as_bytes(), false, self.names.len(), &mut fields);
        let field = |index| fields.get(record, index).unwrap_or_default().trim();
        // Inference names a column with no name `_c2`, and one with a repeated name `total2`.
        let is_named = |index: usize| {
            let (written, name) = (field(index), self.names[index].trim());
            let stem = name.strip_suffix(&index.to_string());
            same_name(written, name)
                || stem.is_some_and(|stem| stem == written || (stem == "_c" && written.is_empty()))
        };
        let differing = (0..self.names.len()).find(|index| !is_named(*index));
        let has_names =
            self.names.iter().all(|name| (0..self.names.len()).any(|at| same_name(field(at), name)));
        let file = &self.file;
        if !std::mem::take(&mut self.before_first) {
            if has_names {
                self.advice = Some(format!(
                    "record {} of `{file}` has the names of the columns, and is read as a row. If it is the header, \
                     set the options `header: true` and `skipRows: {}`.",
                    self.records,
                    self.records - 1
                ));
            }
            return Ok(true);
        }
        let other_separator = (self.names.len() > 1 && fields.count() < self.names.len())
            .then(|| separator_advice(record, options))
            .flatten()
            .map(|advice| format!("`{file}` {advice}"));
        if !options.header {
            let header = has_names.then(|| {
                format!("`{file}` starts with the names of the columns. Set the option `header` to true.")
            });
            self.advice = other_separator.or(header).or(self.advice.take());
            return Ok(true);
        }
        let problem = match differing {
            _ if other_separator.is_some() => other_separator,
            _ if fields.count() != self.names.len() => Some(format!(
                "the header of `{file}` has {} fields, but the schema has {} columns. List every column of the file \
                 in the schema, or pass over a title with the option `skipRows`.",
                fields.count(),
                self.names.len()
            )),
            Some(index) => Some(format!(
                "the header of `{file}` does not have {} as its field {}. Columns are read by position, not by \
                 name, so list them in the schema in the file's order.",
                types::quoted(&self.names[index]),
                index + 1
            )),
            None => None,
        };
        match problem {
            Some(problem) if !options.enforce_schema => return Err(Error::bad_data(problem)),
            Some(problem) => self.advice = Some(problem),
            None => {}
        }
        Ok(false)
    }
}

/// For a record with too few fields: the rest of a sentence about its file, if another separator is likely.
pub fn separator_advice(record: &str, options: &CsvOptions) -> Option<String> {
    let (count, shown) = [(";", ";"), ("\t", "\\t"), ("|", "|"), (",", ",")]
        .into_iter()
        .filter(|(separator, _)| *separator != options.syntax.separator)
        .map(|(separator, shown)| (record.matches(separator).count(), shown))
        .max()?;
    (count > record.matches(&options.syntax.separator).count())
        .then(|| format!("seems to have `{shown}` between its fields. Set the option `sep: \"{shown}\"`."))
}
