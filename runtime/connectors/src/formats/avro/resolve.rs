//! Turns a value of a writer's schema into one of a reader's, by the specification's rules.
//!
//! The library looks at the value alone, and so mistakes scales, aliases and records of the same form.

use apache_avro::Schema;
use apache_avro::types::Value;
use arrow::datatypes::DataType;
use rillway_core::types;

use super::schema::{Member, Shape};

pub fn resolve(writer: &Shape, reader: &Shape, value: Value) -> Result<Value, String> {
    Ok(match (writer, reader, value) {
        (Shape::Union(variants), _, Value::Union(index, value)) => {
            resolve(variants.get(index as usize).ok_or("its union has no such branch")?, reader, *value)?
        }
        (_, Shape::Union(variants), value) => {
            let index = branch_for(writer, variants).ok_or_else(|| mismatch(writer, reader))?;
            Value::Union(index as u32, resolve(writer, &variants[index], value)?.into())
        }
        (Shape::Array(writer), Shape::Array(reader), Value::Array(items)) => Value::Array(
            items.into_iter().map(|item| resolve(writer, reader, item)).collect::<Result<_, _>>()?,
        ),
        (Shape::Map(writer), Shape::Map(reader), Value::Map(entries)) => {
            let entry = |(key, item)| Ok((key, resolve(writer, reader, item)?));
            Value::Map(entries.into_iter().map(entry).collect::<Result<_, String>>()?)
        }
        (Shape::Record(written, _), Shape::Record(wanted, _), Value::Record(values)) => {
            let member = |member: &Member| {
                let mut names = [&member.name].into_iter().chain(&member.aliases);
                let value = match names.find_map(|name| written.iter().position(|own| own.name == *name)) {
                    Some(place) => resolve(&written[place].shape, &member.shape, values[place].1.clone()),
                    None => member.default_value().ok_or_else(|| "it is missing, and has no default".into()),
                };
                Ok((member.name.clone(), value.map_err(|problem| format!("`{}`: {problem}", member.name))?))
            };
            Value::Record(wanted.iter().map(member).collect::<Result<_, String>>()?)
        }
        (_, Shape::Leaf(leaf, _), value) if converts(writer, reader) => {
            value.resolve(leaf).map_err(|_| "it is none of the values that its type allows")?
        }
        (Shape::Leaf(_, written), Shape::Leaf(_, wanted), value) if is_same(written, wanted) => value,
        _ => return Err(mismatch(writer, reader)),
    })
}

/// A time's value knows its unit. A decimal's does not know its scale.
fn is_same(written: &DataType, wanted: &DataType) -> bool {
    match (written, wanted) {
        (DataType::Decimal128(_, written), DataType::Decimal128(_, wanted)) => written == wanted,
        _ => written == wanted,
    }
}

fn converts(writer: &Shape, reader: &Shape) -> bool {
    use Schema::{Bytes, Date, Double, Enum, Float, Int, Long, String};
    let (Shape::Leaf(written, _), Shape::Leaf(wanted, column)) = (writer, reader) else { return false };
    matches!(
        (written, wanted, column),
        (Int, Long | Float | Double | Date, _)
            | (Long, Float | Double, _)
            | (Long, _, DataType::Timestamp(..))
            | (Float, Double, _)
            | (String, Bytes, _)
            | (Bytes, String, _)
            | (Enum(_), Enum(_), _)
    )
}

/// That of its name, or else the only one of its kind, or else the first that it is promoted to.
fn branch_for(writer: &Shape, variants: &[Shape]) -> Option<usize> {
    let names = writer.names();
    let is_alike = |variant: &Shape| match (writer, variant) {
        (Shape::Leaf(_, written), Shape::Leaf(_, wanted)) => is_same(written, wanted),
        _ => std::mem::discriminant(writer) == std::mem::discriminant(variant),
    };
    let alike: Vec<_> = (0..variants.len()).filter(|index| is_alike(&variants[*index])).collect();
    let named = |name: Option<&String>| {
        alike.iter().copied().find(|index| {
            let own = variants[*index].names();
            name.map_or(own.is_empty(), |name| own.contains(name))
        })
    };
    let by_name =
        if names.is_empty() { named(None) } else { names.iter().find_map(|name| named(Some(name))) };
    let only = || alike.first().copied().filter(|_| alike.len() == 1);
    by_name.or_else(only).or_else(|| variants.iter().position(|variant| converts(writer, variant)))
}

fn mismatch(writer: &Shape, reader: &Shape) -> String {
    let [written, wanted] = [writer, reader].map(|shape| types::ddl(&shape.data_type()));
    format!("{written} was written, which is not {wanted}")
}
