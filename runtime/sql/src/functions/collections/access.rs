//! `value[index]` and `value.name`. Either may stand for the other.

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result, types};
use rillway_crds::suggest;

use super::lookup::{by_index, by_key};
use super::structs::{MEMBER, MEMBERS, fields_of};
use crate::expr::Expr;
use crate::functions::Call;
use crate::nested;

/// `value[index]`.
pub fn subscript(value: Expr, index: Expr, zone: Tz) -> Result<Expr> {
    let name = format!("{}[{}]", value.name, index.name);
    let binder = match (&value.data_type, index.constant()) {
        (data_type, Some(ScalarValue::Utf8(Some(member)))) if fields_of(data_type).is_some() => {
            return member_of(value, member);
        }
        (DataType::List(_), _) if !(index.data_type.is_integer() || index.data_type.is_null()) => {
            return Err(Error::invalid(format!("the index in `{name}` must be an integer. Cast it to INT.")));
        }
        (DataType::List(_), _) => |call| by_index(call, 0, Some("get")),
        (DataType::Map(..), _) => by_key,
        (DataType::Struct(_), _) => {
            return Err(Error::invalid(format!("`{name}` must name a member by a constant string.")));
        }
        (other, _) => {
            return Err(Error::invalid(format!(
                "`{}` is {}, and only an array, a map or a struct takes a subscript.",
                value.name,
                types::ddl(other)
            )));
        }
    };
    Ok(Call::bind("[]", vec![value, index], zone, binder)?.0.named(name))
}

/// `value.name`: a struct's member in any letter case, that member of each struct in an array, or a map's value.
pub fn member_of(value: Expr, name: &str) -> Result<Expr> {
    if matches!(value.data_type, DataType::Map(..)) {
        return subscript(value, Expr::literal(name), Tz::UTC);
    }
    let Some(fields) = fields_of(&value.data_type) else {
        return Err(Error::invalid(format!(
            "`{}` is {}, which has no member `{name}`.",
            value.name,
            types::ddl(&value.data_type)
        )));
    };
    let mut matches = fields.iter().enumerate().filter(|(_, field)| crate::same_name(field.name(), name));
    let (index, data_type) = match (matches.next(), matches.next()) {
        (Some((index, field)), None) => (index, field.data_type().clone()),
        (Some(_), Some(_)) => {
            return Err(Error::invalid(format!("`{}` has several members named `{name}`.", value.name)));
        }
        (None, _) => {
            let hint = suggest::hint(name, fields.iter().map(|field| field.name().as_str()));
            return Err(Error::invalid(format!("`{}` has no member `{name}`. {hint}", value.name)));
        }
    };
    let full_name = format!("{}.{name}", value.name);
    let member = match value.data_type {
        DataType::List(_) => Expr::kernel(MEMBERS, types::array(data_type), vec![value], move |args| {
            let structs = nested::Elements::of(&args[0])?;
            structs.with_values(nested::member(&structs.values, index)?).into_arrays()
        }),
        _ => Expr::kernel(MEMBER, data_type, vec![value], move |args| nested::member(&args[0], index)),
    };
    Ok(member?.with_detail(index).named(full_name))
}
