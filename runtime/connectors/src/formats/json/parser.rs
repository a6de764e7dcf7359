//! The grammar: JSON, and what a [`Leniency`] allows beyond it.
//!
//! Functions take an offset and return the offset after what they read.

use std::borrow::Cow;

use super::options::Leniency;
use super::quick;

/// How deep arrays and objects may nest below the last level that the schema describes.
pub const MOST_NESTING: usize = 1000;

/// The text is not JSON, so nothing of its record can be trusted.
#[derive(Clone, Copy, Debug)]
pub struct Broken {
    pub at: usize,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Value,
    Key,
    Colon,
    Comma,
    Number,
    Escape,
    Comment,
    ControlCharacter,
    CutShort,
    TooDeep,
    NotAnObject,
    NotUtf8,
    TooLarge,
}

impl Fault {
    pub fn cause(self) -> String {
        match self {
            Self::Value => "it is not JSON: a value was expected",
            Self::Key => "it is not JSON: a name in quotes was expected",
            Self::Colon => "it is not JSON: a `:` was expected",
            Self::Comma => "it is not JSON: a `,` or a closing bracket was expected",
            Self::Number => "it is not JSON: a number is misspelt",
            Self::Escape => "it is not JSON: a string has an unknown escape",
            Self::ControlCharacter => "it is not JSON: a string holds a control character with no escape",
            Self::Comment => "it is not JSON: it has a `/` (for comments, set the option `allowComments`)",
            Self::CutShort => "it ends before its JSON is complete",
            Self::NotAnObject => "it is neither an object nor an array of objects",
            Self::NotUtf8 => crate::formats::NOT_UTF8,
            Self::TooDeep => return format!("it nests deeper than the limit of {MOST_NESTING} levels"),
            Self::TooLarge => {
                return format!(
                    "it is larger than the limit of {} MiB",
                    crate::formats::MOST_RECORD_BYTES >> 20
                );
            }
        }
        .to_owned()
    }
}

pub type Parsed<T = usize> = Result<T, Broken>;

/// A whole scalar, or the bracket that opens an object or an array.
#[derive(Clone, Copy)]
pub enum Token<'a> {
    Null,
    Boolean(bool),
    Integer(&'a str),
    /// A number with a point or an exponent.
    Real(&'a str),
    NotFinite(f64),
    String(Quoted<'a>),
    Object,
    Array,
}

/// The text between a string's quotes. Its escapes have been checked.
#[derive(Clone, Copy)]
pub struct Quoted<'a> {
    raw: &'a str,
    escaped: bool,
}

pub const NOT_FINITE: [(&str, f64); 6] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("+Infinity", f64::INFINITY),
    ("+INF", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
    ("-INF", f64::NEG_INFINITY),
];

pub struct Parser<'a> {
    pub text: &'a str,
    /// Whether a line's end ends the record. No token can hold one, so lines need not be found beforehand.
    pub lines: bool,
    /// The offset and the cause of the record's first value that does not fit its column.
    pub misfit: Option<(usize, String)>,
    /// Likewise for the first thing that Spark lets pass, at a cost.
    pub oddity: Option<(usize, String)>,
    pub advice: Option<String>,
    pub leniency: Leniency,
    /// Whether a value that is read as a string is written anew, rather than kept as it is spelt.
    pub respells: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, lines: bool, leniency: Leniency) -> Self {
        Self { text, lines, misfit: None, oddity: None, advice: None, respells: false, leniency }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        quick::byte(self.bytes(), at)
    }

    #[inline(always)]
    pub fn ends_at(&self, at: usize) -> bool {
        self.bytes().get(at).is_none_or(|byte| self.lines && matches!(byte, b'\n' | b'\r'))
    }

    #[cold]
    pub fn broken(&self, at: usize, fault: Fault) -> Broken {
        let fault = match fault {
            _ if self.ends_at(at) => Fault::CutShort,
            _ if self.byte(at) == b'/' && !self.leniency.comments => Fault::Comment,
            fault => fault,
        };
        Broken { at, fault }
    }

    #[inline(always)]
    pub fn skip_space(&self, mut at: usize) -> usize {
        loop {
            match self.byte(at) {
                b' ' | b'\t' => at += 1,
                b'\n' | b'\r' if !self.lines => at += 1,
                b'/' if self.leniency.comments => match self.comment_end(at) {
                    Some(end) => at = end,
                    None => return at,
                },
                _ => return at,
            }
        }
    }

    #[cold]
    fn comment_end(&self, at: usize) -> Option<usize> {
        let bytes = self.bytes();
        match self.byte(at + 1) {
            b'/' => {
                Some(crate::formats::find_line_end(&bytes[at..]).map_or(bytes.len(), |length| at + length))
            }
            b'*' => (at + 2..)
                .take_while(|at| !self.ends_at(*at))
                .find(|at| bytes[*at..].starts_with(b"*/"))
                .map(|star| star + 2),
            _ => None,
        }
    }

    /// Moves from an opening bracket's end (`first`) or a value's end to the next member and says true, or past
    /// the closing bracket and says false.
    #[inline(always)]
    pub fn next_member(&self, at: usize, first: bool, close: u8) -> Parsed<(bool, usize)> {
        let at = self.skip_space(at);
        match self.byte(at) {
            byte if byte == close => Ok((false, at + 1)),
            _ if first => Ok((true, at)),
            b',' => Ok((true, self.skip_space(at + 1))),
            _ => Err(self.broken(at, Fault::Comma)),
        }
    }

    /// Reads a key and its colon, up to the value.
    #[inline(always)]
    pub fn key(&self, at: usize) -> Parsed<(Quoted<'a>, usize)> {
        let (key, end) = if self.opens_string(at) { self.string(at)? } else { self.bare_name(at)? };
        let colon = self.skip_space(end);
        if self.byte(colon) != b':' {
            return Err(self.broken(colon, Fault::Colon));
        }
        Ok((key, self.skip_space(colon + 1)))
    }

    #[inline(always)]
    fn opens_string(&self, at: usize) -> bool {
        self.byte(at) == b'"' || (self.byte(at) == b'\'' && self.leniency.single_quotes)
    }

    #[cold]
    fn bare_name(&self, at: usize) -> Parsed<(Quoted<'a>, usize)> {
        let rest = self.text.get(at..).unwrap_or_default();
        let length =
            rest.find(|c: char| !c.is_alphanumeric() && !"_$@#*+-".contains(c)).unwrap_or(rest.len());
        if length == 0 || !self.leniency.bare_names {
            return Err(self.broken(at, Fault::Key));
        }
        Ok((Quoted { raw: &rest[..length], escaped: false }, at + length))
    }

    pub fn token(&self, at: usize) -> Parsed<(Token<'a>, usize)> {
        let rest = self.bytes().get(at..).unwrap_or_default();
        match rest {
            _ if self.opens_string(at) => self.string(at).map(|(text, end)| (Token::String(text), end)),
            [b'{', ..] => Ok((Token::Object, at + 1)),
            [b'[', ..] => Ok((Token::Array, at + 1)),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => self.number(at),
            _ if rest.starts_with(b"null") => Ok((Token::Null, at + 4)),
            _ if rest.starts_with(b"true") => Ok((Token::Boolean(true), at + 4)),
            _ if rest.starts_with(b"false") => Ok((Token::Boolean(false), at + 5)),
            _ => match NOT_FINITE.iter().find(|(word, _)| rest.starts_with(word.as_bytes())) {
                Some((word, value)) if self.leniency.not_finite => {
                    Ok((Token::NotFinite(*value), at + word.len()))
                }
                _ => Err(self.broken(at, Fault::Value)),
            },
        }
    }

    #[inline(always)]
    fn string(&self, at: usize) -> Parsed<(Quoted<'a>, usize)> {
        let quote = self.byte(at);
        let (mut end, mut escaped) = (at + 1, false);
        loop {
            end = quick::plain_run_end(self.bytes(), end, quote);
            match self.byte(end) {
                byte if byte == quote => {
                    return Ok((Quoted { raw: &self.text[at + 1..end], escaped }, end + 1));
                }
                b'\\' => end = self.escape(end)?,
                _ if self.leniency.control_characters && !self.ends_at(end) => end += 1,
                _ => return Err(self.broken(end, Fault::ControlCharacter)),
            }
            escaped = true;
        }
    }

    fn escape(&self, at: usize) -> Parsed {
        match self.byte(at + 1) {
            b'"' | b'\'' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 2),
            b'u' if (at + 2..at + 6).all(|at| self.byte(at).is_ascii_hexdigit()) => Ok(at + 6),
            other if other != b'u' && self.leniency.any_escape && !self.ends_at(at + 1) => Ok(at + 2),
            _ => Err(self.broken(at + 1, Fault::Escape)),
        }
    }

    fn number(&self, at: usize) -> Parsed<(Token<'a>, usize)> {
        let digits = |from: usize| match (from..).find(|at| !self.byte(*at).is_ascii_digit()) {
            Some(end) if end > from => Ok(end),
            _ => Err(self.broken(from, Fault::Number)),
        };
        let first = at + usize::from(self.byte(at) == b'-');
        let whole_end = digits(first)?;
        if self.byte(first) == b'0' && whole_end > first + 1 && !self.leniency.leading_zeros {
            return Err(self.broken(first, Fault::Number));
        }
        let mut end = whole_end;
        if self.byte(end) == b'.' {
            end = digits(end + 1)?;
        }
        if matches!(self.byte(end), b'e' | b'E') {
            end = digits(end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-')))?;
        }
        let text = &self.text[at..end];
        Ok((if end == whole_end { Token::Integer(text) } else { Token::Real(text) }, end))
    }

    /// Passes over a value, checking it all the same.
    #[inline(always)]
    pub fn skip_value(&self, at: usize) -> Parsed {
        self.skip_quickly(at).map_or_else(|| self.skip_any(at), Ok)
    }

    #[inline(always)]
    fn skip_quickly(&self, at: usize) -> Option<usize> {
        quick::string(self.bytes(), at).or_else(|| Some(quick::number(self.bytes(), at)?.1))
    }

    /// A loop, so that no input can exhaust the stack.
    fn skip_any(&self, mut at: usize) -> Parsed {
        let mut is_object = [0u64; MOST_NESTING.div_ceil(64)];
        let mut depth = 0;
        loop {
            at = self.skip_space(at);
            let mut first = matches!(self.byte(at), b'{' | b'[');
            if !first {
                at = self.skip_quickly(at).map_or_else(|| Ok(self.token(at)?.1), Ok)?;
            } else if depth == MOST_NESTING {
                return Err(Broken { at, fault: Fault::TooDeep });
            } else {
                let word = &mut is_object[depth / 64];
                *word = *word & !(1 << (depth % 64)) | u64::from(self.byte(at) == b'{') << (depth % 64);
                depth += 1;
                at += 1;
            }
            loop {
                let Some(level) = depth.checked_sub(1) else { return Ok(at) };
                let in_object = is_object[level / 64] >> (level % 64) & 1 == 1;
                let more;
                (more, at) = self.next_member(at, first, if in_object { b'}' } else { b']' })?;
                if more {
                    at = if in_object { self.key(at)?.1 } else { at };
                    break;
                }
                (depth, first) = (level, false);
            }
        }
    }
}

impl<'a> Quoted<'a> {
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        if !self.escaped {
            return Cow::Borrowed(self.raw);
        }
        let mut text = String::with_capacity(self.raw.len());
        self.unescape(|piece| text.push_str(piece));
        Cow::Owned(text)
    }

    /// Hands the text over in pieces. Half a surrogate pair becomes `?`, as it does in Java.
    pub fn unescape(self, mut push: impl FnMut(&str)) {
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
        let mut rest = self.raw;
        while let Some(backslash) = memchr::memchr(b'\\', rest.as_bytes()) {
            push(&rest[..backslash]);
            rest = &rest[backslash..];
            let (character, length) = match quick::byte(rest.as_bytes(), 1) {
                b'b' => ('\x08', 2),
                b'f' => ('\x0c', 2),
                b'n' => ('\n', 2),
                b'r' => ('\r', 2),
                b't' => ('\t', 2),
                b'u' => match char::decode_utf16([rest, &rest[6..]].into_iter().map_while(unit)).next() {
                    Some(Ok(character)) => (character, 6 * character.len_utf16()),
                    _ => ('?', 6),
                },
                _ => rest[1..].chars().next().map_or(('\\', 1), |other| (other, 1 + other.len_utf8())),
            };
            push(character.encode_utf8(&mut [0; 4]));
            rest = &rest[length..];
        }
        push(rest);
    }
}
