//! The options that say how a text file is encoded and framed, and the scanners that follow them.

use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::{DataType, Schema};
use encoding_rs::Encoding;
use rillway_core::options::Options;
use rillway_core::{Result, types};

use super::framing::Framing;
use super::input::{Files, is_compressed};
use super::records::RecordScanner;
use super::{File, Piece, Scanner};
use crate::bad_input::{BadInput, MalformedLog};
use crate::formats::Decoder;
use crate::formats::text::TextDecoder;
use crate::options::line_separator;

pub const OPTIONS: &[&str] = &["lineSep", "encoding", "charset"];

/// Inference reads about this much text.
const SAMPLE_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct TextLayout {
    framing: Framing,
    /// `None` is UTF-8, unless a file's first bytes show UTF-16.
    encoding: Option<&'static Encoding>,
}

impl TextLayout {
    /// `framing` applies if the option `flag` is true.
    pub fn new(options: &Options, flag: &str, framing: Framing) -> Result<Self> {
        let separator = line_separator(options)?;
        let framing = match (options.boolean(flag)?.unwrap_or(false), separator) {
            (true, Some(separator)) if !matches!(&*separator, "\n" | "\r\n" | "\r") => {
                return Err(options
                    .refuse("lineSep", format_args!("it cannot be combined with `{flag}`. Remove one.")));
            }
            (true, _) => framing,
            (false, Some(separator)) => Framing::Separated(separator),
            (false, None) => Framing::Lines,
        };
        if options.get("encoding").is_some() && options.get("charset").is_some() {
            return Err(options.refuse("charset", "it is also given as `encoding`. Keep one."));
        }
        let encoding = options.read("encoding", encoding)?.or(options.read("charset", encoding)?);
        Ok(Self { framing, encoding: encoding.filter(|encoding| *encoding != encoding_rs::UTF_8) })
    }

    pub fn can_split(&self, name: &str) -> bool {
        matches!(self.framing, Framing::Lines) && self.encoding.is_none() && !is_compressed(name)
    }

    pub(super) fn scanner(
        &self,
        decoder: impl Decoder + 'static,
        files: Files,
        log: MalformedLog,
    ) -> Box<dyn Scanner> {
        Box::new(RecordScanner::new(
            Box::new(decoder),
            self.framing.clone(),
            files.encoded(self.encoding),
            log,
        ))
    }

    /// Hands over the records of one file after another, until enough have been seen.
    pub(super) fn sample(
        &self,
        sample: &[File],
        files: Files,
        mut take: impl FnMut(&File, &mut dyn Iterator<Item = &str>) -> Result<()>,
    ) -> Result<()> {
        let decoder = TextDecoder::new(&Schema::new([types::field("record", DataType::Utf8)]), &[0])?;
        let log = MalformedLog::new(Arc::new(BadInput::quiet()), files.waiter.clone());
        let (mut scanner, mut bytes) = (self.scanner(decoder, files, log), 0);
        for file in sample {
            scanner.begin(vec![Piece::whole(file.clone())]);
            let mut chunks: Vec<StringArray> = Vec::new();
            while bytes < SAMPLE_BYTES
                && let Some(chunk) = scanner.next()?
            {
                let records = chunk.batch.column(0).as_string::<i32>();
                bytes += records.values().len() + 4 * chunk.batch.num_rows();
                chunks.push(records.clone());
            }
            take(file, &mut chunks.iter().flatten().flatten())?;
        }
        Ok(())
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, String> {
    // With no byte order mark, Java takes plain UTF-16 for big-endian.
    let label = if name.trim().eq_ignore_ascii_case("utf-16") { "utf-16be" } else { name };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        format!(
            "`{name}` is not a supported encoding. Name one like `UTF-16LE`, `windows-1252` or `Shift_JIS`."
        )
    })
}
