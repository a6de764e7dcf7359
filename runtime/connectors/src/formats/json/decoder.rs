//! Reads records into rows, and applies `mode` to those that are malformed.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use rillway_core::Result;

use super::JsonOptions;
use super::object::Object;
use super::options::Leniency;
use super::parser::{Broken, Fault, Parsed, Parser};
use super::press::Press;
use crate::formats::corrupt::CorruptColumn;
use crate::formats::{
    BYTE_ORDER_MARK, Decoder, Fate, Flaw, MOST_RECORD_BYTES, Mode, batch_of, find_line_end,
};

pub struct JsonDecoder {
    schema: SchemaRef,
    root: Object,
    press: Press,
    mode: Mode,
    corrupt: Option<CorruptColumn>,
    leniency: Leniency,
    advice: Option<String>,
}

impl JsonDecoder {
    /// Batches hold only `columns`, which index `schema`. As in Spark, the other fields may hold any JSON.
    pub fn new(schema: &Schema, columns: &[usize], options: &JsonOptions) -> Result<Self> {
        let output = Arc::new(schema.project(columns)?);
        let corrupt = CorruptColumn::find(&output, &options.corrupt_column)?;
        // Alone, that column would miss every value of a wrong type.
        let checked = if corrupt.is_some() && columns.len() == 1 { schema } else { &output };
        let fields: Fields = checked
            .fields()
            .iter()
            .filter(|field| *field.name() != options.corrupt_column)
            .cloned()
            .collect();
        Ok(Self {
            root: Object::new(&fields, "", options.zone, &options.times)?,
            press: Press::new(true),
            mode: options.mode,
            corrupt,
            leniency: options.leniency,
            advice: None,
            schema: output,
        })
    }

    /// Reads as it does on a processor without vector instructions.
    #[must_use]
    pub fn portable(self) -> Self {
        Self { press: Press::new(false), ..self }
    }

    /// Reads as `from_json` does: blank text gives no row, and an array is malformed.
    pub fn decode_object(&mut self, text: &str) -> Option<Flaw> {
        let mut parser = Parser { respells: true, ..Parser::new(text, false, self.leniency) };
        let at = parser.skip_space(0);
        if parser.ends_at(at) {
            return None;
        }
        if parser.byte(at) != b'[' {
            return self.read_record(&mut parser, 0).1;
        }
        let flaw =
            self.reject_whole(text.as_bytes(), self.rows(), Broken { at, fault: Fault::NotAnObject }, false);
        Some(Flaw { cause: "it is no JSON object".to_owned(), ..flaw })
    }

    /// Reads the record at `start`, and returns its end.
    #[inline(always)]
    fn read_record(&mut self, parser: &mut Parser, start: usize) -> (usize, Option<Flaw>) {
        let first_row = self.root.rows();
        let outcome = match parser.byte(start) {
            b'{' => self.root.read(parser, start + 1),
            _ => self.read_unusual_start(parser, start),
        };
        match outcome {
            Ok(end) if parser.ends_at(end) && parser.misfit.is_none() && parser.oddity.is_none() => {
                (end, None)
            }
            _ => self.judge(parser, start, first_row, outcome),
        }
    }

    fn read_unusual_start(&mut self, parser: &mut Parser, start: usize) -> Parsed {
        let mark = if parser.text[start..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let at = parser.skip_space(start + mark);
        if parser.lines && parser.ends_at(at) {
            return Ok(at);
        }
        if parser.byte(at) != b'[' {
            return self.read_row(parser, at);
        }
        let (mut more, mut at) = parser.next_member(at + 1, true, b']')?;
        while more {
            let end = self.read_row(parser, at)?;
            (more, at) = parser.next_member(end, false, b']')?;
        }
        Ok(at)
    }

    fn read_row(&mut self, parser: &mut Parser, at: usize) -> Parsed {
        if parser.byte(at) == b'{' {
            return self.root.read(parser, at + 1);
        }
        parser.token(at)?;
        Err(Broken { at, fault: Fault::NotAnObject })
    }

    #[cold]
    fn judge(
        &mut self,
        parser: &mut Parser,
        start: usize,
        first_row: usize,
        outcome: Parsed,
    ) -> (usize, Option<Flaw>) {
        let rest = &parser.bytes()[start..];
        let record = if parser.lines { &rest[..find_line_end(rest).unwrap_or(rest.len())] } else { rest };
        let (misfit, oddity) = (parser.misfit.take(), parser.oddity.take());
        let flaw = match (outcome, misfit) {
            (Err(broken), _) => Some(self.reject_whole(record, first_row, broken, parser.lines)),
            (Ok(_), Some((offset, cause))) => {
                Some(Flaw { offset, cause, fate: self.apply_mode(record, first_row) })
            }
            (Ok(end), None) => {
                let end = parser.skip_space(end);
                let surplus = "more text follows its first JSON value, and is not read";
                let oddity = oddity.or_else(|| (!parser.ends_at(end)).then(|| (end, surplus.to_owned())));
                oddity.map(|(offset, cause)| Flaw { offset, cause, fate: Fate::Tolerated })
            }
        };
        (start + record.len(), flaw)
    }

    /// Replaces whatever the record has added with one row of nulls.
    fn reject_whole(&mut self, record: &[u8], first_row: usize, broken: Broken, lines: bool) -> Flaw {
        self.root.truncate(first_row);
        self.root.push_nulls();
        let mut cause = broken.fault.cause();
        if lines && matches!(broken.fault, Fault::CutShort) {
            cause.push_str(" (for JSON that spans lines, set the option `multiLine`)");
        }
        Flaw { offset: broken.at, cause, fate: self.apply_mode(record, first_row) }
    }

    fn apply_mode(&mut self, record: &[u8], first_row: usize) -> Fate {
        if self.mode != Mode::Permissive {
            self.root.truncate(first_row);
            return if self.mode == Mode::FailFast { Fate::Refused } else { Fate::Dropped };
        }
        if let Some(corrupt) = &mut self.corrupt {
            corrupt.push(record, first_row..self.root.rows());
        }
        Fate::Nulled
    }

    fn decode_valid_lines(&mut self, text: &str, report: &mut dyn FnMut(Flaw) -> Result<()>) -> Result<()> {
        let mut parser = Parser::new(text, true, self.leniency);
        let mut start = 0;
        self.press.begin();
        while start < text.len() {
            let misfits = self.press.until_misfits(&mut parser, &mut self.root);
            start = misfits.start;
            while start < misfits.end {
                let (end, flaw) = self.read_record(&mut parser, start);
                if let Some(flaw) = flaw {
                    report(flaw)?;
                }
                start = end + 1;
            }
        }
        self.advice = parser.advice.or(self.advice.take());
        Ok(())
    }
}

impl Decoder for JsonDecoder {
    fn decode_record(&mut self, record: &[u8]) -> Option<Flaw> {
        match checked(record) {
            Ok(text) => {
                let mut parser = Parser::new(text, false, self.leniency);
                let (_, flaw) = self.read_record(&mut parser, 0);
                if parser.advice.is_some() {
                    self.advice = parser.advice;
                }
                flaw
            }
            Err(broken) => Some(self.reject_whole(record, self.rows(), broken, false)),
        }
    }

    fn decode_from_file(&mut self, record: &[u8]) -> Result<Option<Flaw>> {
        Ok(if record.trim_ascii().is_empty() { None } else { self.decode_record(record) })
    }

    fn take_advice(&mut self) -> Option<String> {
        self.advice.take()
    }

    fn decode_lines(&mut self, lines: &[u8], report: &mut dyn FnMut(Flaw) -> Result<()>) -> Result<()> {
        if let Ok(text) = checked(lines) {
            return self.decode_valid_lines(text, report);
        }
        let mut start = 0;
        for line in lines.split(|byte| matches!(byte, b'\n' | b'\r')) {
            let mut report = |flaw: Flaw| report(Flaw { offset: start + flaw.offset, ..flaw });
            match checked(line) {
                Ok(text) => self.decode_valid_lines(text, &mut report)?,
                Err(broken) => report(self.reject_whole(line, self.rows(), broken, true))?,
            }
            start += line.len() + 1;
        }
        Ok(())
    }

    fn push_null_row(&mut self) {
        self.root.push_nulls();
    }

    fn rows(&self) -> usize {
        self.root.rows()
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let rows = self.rows();
        let mut columns = self.root.finish()?;
        if let Some(corrupt) = &mut self.corrupt {
            corrupt.finish(rows, &mut columns);
            columns.truncate(self.schema.fields().len());
        }
        batch_of(&self.schema, columns, rows)
    }
}

fn checked(bytes: &[u8]) -> Parsed<&str> {
    if bytes.len() > MOST_RECORD_BYTES {
        return Err(Broken { at: 0, fault: Fault::TooLarge });
    }
    simdutf8::compat::from_utf8(bytes)
        .map_err(|error| Broken { at: error.valid_up_to(), fault: Fault::NotUtf8 })
}
