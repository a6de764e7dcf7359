//! Literals, with Spark's types: `1` is an INT, `1.5` a DECIMAL(2,1), `1e0` a DOUBLE.

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result, text, types};
use sqlparser::ast::Value;

use crate::cast::{OnError, cast, to_text};
use crate::coercion::MOST_DIGITS;
use crate::expr::Expr;
use crate::syntax::unsupported;

pub fn value(value: &Value) -> Result<Expr> {
    match value {
        Value::Number(digits, _) => number(digits),
        Value::SingleQuotedString(text) => Ok(Expr::literal(text.as_str())),
        Value::Boolean(value) => Ok(Expr::literal(*value)),
        Value::Null => Expr::null(&DataType::Null),
        Value::HexStringLiteral(digits) => {
            let padded = format!("{}{digits}", "0".repeat(digits.len() % 2));
            let byte = |pair: &[u8]| {
                Some((char::from(pair[0]).to_digit(16)? << 4 | char::from(pair[1]).to_digit(16)?) as u8)
            };
            let bytes = padded.as_bytes().chunks(2).map(byte).collect::<Option<Vec<u8>>>();
            let bytes = bytes.ok_or_else(|| Error::invalid(format!("X'{digits}' is not hexadecimal.")))?;
            Ok(Expr::literal(ScalarValue::Binary(Some(bytes))).named(format!("X'{}'", padded.to_uppercase())))
        }
        other => Err(unsupported(format_args!("the literal `{other}`"))),
    }
}

/// The text may have a sign and a suffix.
fn number(written: &str) -> Result<Expr> {
    let digits = written.trim_end_matches(|c: char| c.is_ascii_uppercase());
    let double = || digits.parse().ok().filter(|value: &f64| value.is_finite()).map(ScalarValue::from);
    let value = match &written[digits.len()..] {
        "Y" => digits.parse::<i8>().ok().map(ScalarValue::from),
        "S" => digits.parse::<i16>().ok().map(ScalarValue::from),
        "L" => digits.parse::<i64>().ok().map(ScalarValue::from),
        "F" => digits.parse().ok().filter(|value: &f32| value.is_finite()).map(ScalarValue::from),
        "D" => double(),
        "BD" => decimal(digits),
        _ if digits.contains(['e', 'E']) => double(),
        _ => digits
            .parse::<i32>()
            .map(ScalarValue::from)
            .or_else(|_| digits.parse::<i64>().map(ScalarValue::from))
            .ok()
            .or_else(|| decimal(digits)),
    };
    let value =
        value.ok_or_else(|| Error::invalid(format!("the number {written} does not fit its type.")))?;
    let name = match value {
        ScalarValue::Decimal128(Some(unscaled), _, scale) => tiny_decimal_name(unscaled, scale),
        _ => None,
    };
    let array = value.to_array().map_err(Error::internal)?;
    let name = name.unwrap_or_else(|| to_text::value(&array, 0, Tz::UTC));
    Ok(Expr::literal(value).named(name))
}

/// Below a millionth, a column's name has an exponent.
fn tiny_decimal_name(unscaled: i128, scale: i8) -> Option<String> {
    let scientific =
        format!("{:.*E}", unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as usize, unscaled);
    let (mantissa, exponent) = scientific.split_once('E')?;
    let exponent = exponent.parse::<i32>().ok()? - i32::from(scale);
    (exponent < -6).then(|| format!("{mantissa}E{exponent}"))
}

fn decimal(digits: &str) -> Option<ScalarValue> {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = i32::try_from(places).ok()?.checked_sub(exponent.parse().ok()?)?.max(0);
    let scale = Some(scale).filter(|scale| *scale <= MOST_DIGITS)? as i8;
    let unscaled = text::parse_decimal(digits, MOST_DIGITS as u8, scale)?;
    Some(ScalarValue::Decimal128(
        Some(unscaled),
        (unscaled.unsigned_abs().to_string().len() as u8).max(scale as u8),
        scale,
    ))
}

/// `DATE '2025-03-10'` and the like.
pub fn typed(data_type: &DataType, written: &str, zone: Tz) -> Result<Expr> {
    let type_name = types::ddl(data_type);
    if !data_type.is_temporal() {
        return Err(unsupported(format_args!("a literal of the form {type_name} '...'")));
    }
    let value = cast(Expr::literal(written), data_type, OnError::Fail, zone)?;
    let constant =
        value.constant().ok_or_else(|| Error::invalid(format!("'{written}' is not a {type_name}.")))?;
    let name =
        format!("{type_name} '{}'", to_text::value(&constant.to_array().map_err(Error::internal)?, 0, zone));
    Ok(value.named(name))
}
