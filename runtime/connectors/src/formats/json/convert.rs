//! Which JSON values fit which types, by the rules of Spark's `JacksonParser`.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use chrono_tz::Tz;
use rillway_core::text::pattern::Pattern;
use rillway_core::text::{self, MICROS_PER_SECOND};
use rillway_core::types;

use super::JsonValue;
use super::buffers::Strings;
use super::column::{Column, Entries, Values};
use super::parser::{NOT_FINITE, Parsed, Parser, Quoted, Token};
use crate::formats::doubt;
use crate::formats::times::{parse_date, parse_timestamp, spelling_hint};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

impl Column {
    /// Reads any value, and says whether it added a row. If not, the value did not fit and the parser knows why.
    /// A struct fits even if some of its members do not; an array or a map only if all of its values do.
    pub fn read(&mut self, parser: &mut Parser, at: usize) -> Parsed<(bool, usize)> {
        let (at, row) = (parser.skip_space(at), self.rows());
        let (token, mut end) = parser.token(at)?;
        let stored = match (&mut self.values, token) {
            (Values::Struct(object, _), Token::Object) => return Ok((true, object.read(parser, end)?)),
            (Values::Array(ends, elements, _), Token::Array) => {
                let all_fit;
                (all_fit, end) = read_elements(elements, parser, end)?;
                ends.push(elements.rows());
                all_fit
            }
            (Values::Map(entries), Token::Object) => {
                let all_fit;
                (all_fit, end) = read_entries(entries, parser, end)?;
                entries.ends.push(entries.values.rows());
                all_fit
            }
            _ => {
                if matches!(token, Token::Object | Token::Array) {
                    end = parser.skip_value(at)?;
                }
                self.push_token(parser, token, at, end).is_some()
            }
        };
        if !stored {
            self.truncate(row);
            parser.misfit.get_or_insert_with(|| {
                let wanted = types::ddl(&self.data_type);
                let hint =
                    if matches!(token, Token::String(_)) { spelling_hint(&self.data_type) } else { "" };
                (
                    at,
                    format!(
                        "the field {} holds {} that cannot be read as {wanted}{hint}",
                        self.path,
                        kind(token)
                    ),
                )
            });
        } else if let (
            Token::String(value),
            None,
            Values::Decimal(..) | Values::Date(_) | Values::Timestamp(..),
        ) = (token, &parser.advice, &self.values)
        {
            parser.advice = doubt::about(&value.text(), self);
        }
        Ok((stored, end))
    }

    fn push_token(&mut self, parser: &mut Parser, token: Token, at: usize, end: usize) -> Option<()> {
        let (pattern, not_finite) = (self.pattern.as_deref(), parser.leniency.not_finite);
        match (&mut self.values, token) {
            (_, Token::Null) | (Values::Void(_), _) => self.push_null(),
            (Values::Boolean(values), Token::Boolean(value)) => values.push(value),
            (Values::Integer(values, range), Token::Integer(digits)) => match digits.parse().ok()? {
                value if range.contains(&value) => values.push(value),
                value @ 128..=255 => {
                    values.push(value - 256);
                    parser.oddity.get_or_insert_with(|| {
                        (
                            at,
                            format!(
                                "the field {} holds a number above 127, which turns negative as TINYINT",
                                self.path
                            ),
                        )
                    });
                }
                _ => return None,
            },
            (Values::Float(values), _) => values.push(floating(token, not_finite, |special| special as f32)?),
            (Values::Double(values), _) => values.push(floating(token, not_finite, |special| special)?),
            (Values::Decimal(values, precision, scale), Token::Integer(number) | Token::Real(number)) => {
                values.push(text::parse_decimal(number, *precision, *scale)?);
            }
            (Values::Decimal(values, precision, scale), Token::String(number)) => {
                values.push(text::parse_decimal(&number.text().replace(',', ""), *precision, *scale)?);
            }
            (Values::Text(strings), Token::String(value)) => push_unescaped(strings, value),
            (Values::Text(strings), _) if parser.respells => {
                let mut json = String::new();
                JsonValue::within(parser, at, end).write_json(&mut json);
                strings.push(json.as_bytes());
            }
            (Values::Text(strings), _) => strings.push(&parser.bytes()[at..end]),
            (Values::Binary(strings), Token::String(value)) => {
                strings.push(&BASE64.decode(value.text().replace(|c| c <= ' ', "")).ok()?);
            }
            (Values::Date(values), Token::String(value)) => {
                // Spark 1.5 wrote a date as its number of days, and Spark still reads that.
                let value = value.text();
                values.push(
                    parse_date(&value, pattern)
                        .or_else(|| value.parse().ok().filter(|_| pattern.is_none()))?,
                );
            }
            (Values::Timestamp(values, clock), _) => values.push(timestamp(token, pattern, clock.zone)?),
            (Values::Interval(values), Token::String(value)) => {
                values.push(text::parse_day_time_interval(&value.text())?);
            }
            _ => return None,
        }
        Some(())
    }

    fn read_nested(&mut self, parser: &mut Parser, at: usize) -> Parsed<(bool, usize)> {
        match self.read_quickly(parser.bytes(), at) {
            Some(end) => Ok((true, end)),
            None => self.read(parser, at),
        }
    }
}

fn read_elements(elements: &mut Column, parser: &mut Parser, start: usize) -> Parsed<(bool, usize)> {
    let mut all_fit = true;
    let (mut more, mut at) = parser.next_member(start, true, b']')?;
    while more {
        let (fits, end) = elements.read_nested(parser, at)?;
        all_fit &= fits;
        (more, at) = parser.next_member(end, false, b']')?;
    }
    Ok((all_fit, at))
}

/// Like Spark, it keeps every entry of a repeated key.
fn read_entries(entries: &mut Entries, parser: &mut Parser, start: usize) -> Parsed<(bool, usize)> {
    let mut all_fit = true;
    let (mut more, mut at) = parser.next_member(start, true, b'}')?;
    while more {
        let (key, value) = parser.key(at)?;
        push_unescaped(&mut entries.keys, key);
        let (fits, end) = entries.values.read_nested(parser, value)?;
        all_fit &= fits;
        (more, at) = parser.next_member(end, false, b'}')?;
    }
    Ok((all_fit, at))
}

fn push_unescaped(strings: &mut Strings, value: Quoted) {
    strings.push_with(|bytes| value.unescape(|piece| bytes.extend_from_slice(piece.as_bytes())));
}

fn floating<T: std::str::FromStr>(token: Token, not_finite: bool, narrow: impl Fn(f64) -> T) -> Option<T> {
    match token {
        // Integers have no negative zero.
        Token::Integer("-0") => Some(narrow(0.0)),
        Token::Integer(number) | Token::Real(number) => number.parse().ok(),
        Token::NotFinite(value) => Some(narrow(value)),
        Token::String(word) if not_finite => {
            let word = word.text();
            NOT_FINITE.iter().find(|(known, _)| *known == word).map(|(_, value)| narrow(*value))
        }
        _ => None,
    }
}

fn timestamp(token: Token, pattern: Option<&Pattern>, zone: Option<Tz>) -> Option<i64> {
    match (token, zone) {
        (Token::String(value), _) => parse_timestamp(&value.text(), pattern, zone),
        (Token::Integer(seconds), Some(_)) => seconds.parse::<i64>().ok()?.checked_mul(MICROS_PER_SECOND),
        _ => None,
    }
}

fn kind(token: Token) -> &'static str {
    match token {
        Token::Null => "a null",
        Token::Boolean(_) => "a boolean",
        Token::Integer(_) => "a whole number",
        Token::Real(_) => "a number with a point or an exponent",
        Token::NotFinite(_) => "a NaN or an infinity",
        Token::String(_) => "a string",
        Token::Object => "an object",
        Token::Array => "an array",
    }
}
