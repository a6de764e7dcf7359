//! How the text of a file is cut into records.

use std::sync::Arc;

use crate::formats::csv::Syntax;

#[derive(Clone)]
pub enum Framing {
    Lines,
    Separated(Arc<str>),
    /// Lines, but for line breaks within quotes.
    QuotedLines(Syntax),
    WholeFile,
}

impl Framing {
    /// The length of the first record and of what ends it, if its end is in sight. `whole` says that no text follows.
    pub fn cut(&self, text: &[u8], whole: bool) -> Option<(usize, usize)> {
        let line_break = |end: usize| match text[end..] {
            [b'\r'] if !whole => None,
            [b'\r', b'\n', ..] => Some((end, 2)),
            _ => Some((end, 1)),
        };
        let found = match self {
            Self::Lines => crate::formats::find_line_end(text).and_then(line_break),
            Self::QuotedLines(syntax) => syntax.record_end(text).and_then(line_break),
            Self::Separated(separator) => {
                memchr::memmem::find(text, separator.as_bytes()).map(|end| (end, separator.len()))
            }
            Self::WholeFile => None,
        };
        found.or(whole.then_some((text.len(), 0)))
    }
}
