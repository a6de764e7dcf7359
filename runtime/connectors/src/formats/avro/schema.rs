//! A parsed schema, and the columns that it stands for.

use std::collections::BTreeMap;

use apache_avro::Schema;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value;
use arrow::datatypes::{DataType, Fields};
use parking_lot::Mutex;
use rillway_core::types;

/// The column of a schema that is no record.
const ONLY_COLUMN: &str = "value";
const MOST_DEPTH: usize = 32;
/// Named types that each use the last twice would otherwise take for ever to spell out.
const MOST_PARTS: usize = 100_000;

/// The library's readers and writers borrow their schemas, so each distinct one is parsed once and kept.
static PARSED: Mutex<BTreeMap<Vec<String>, &'static AvroSchema>> = Mutex::new(BTreeMap::new());

pub struct AvroSchema {
    pub(super) root: Schema,
    referenced: Vec<Schema>,
    pub(super) shape: Shape,
}

/// A schema with its named types spelt out.
pub(super) enum Shape {
    Leaf(Schema, DataType),
    Array(Box<Shape>),
    Map(Box<Shape>),
    /// With its [names](Self::names).
    Record(Vec<Member>, Vec<String>),
    Union(Vec<Shape>),
}

pub(super) struct Member {
    pub name: String,
    pub shape: Shape,
    pub aliases: Vec<String>,
    default: Option<serde_json::Value>,
}

impl Member {
    /// With no default it is null, if it can be.
    pub fn default_value(&self) -> Option<Value> {
        self.shape.value_of(self.default.as_ref().unwrap_or(&serde_json::Value::Null))
    }
}

impl AvroSchema {
    /// `referenced` define the names that `text` uses, each before those that use it.
    pub fn parse(text: &str, referenced: &[String]) -> Result<&'static Self, String> {
        let (key, mut parsed) = ([referenced, &[text.to_owned()]].concat(), PARSED.lock());
        if let Some(schema) = parsed.get(&key) {
            return Ok(schema);
        }
        let invalid = |error| format!("it is no Avro schema: {error}");
        let (root, referenced) = Schema::parse_str_with_list(text, referenced).map_err(invalid)?;
        let resolved =
            ResolvedSchema::new_with_schemata(referenced.iter().chain([&root]).collect()).map_err(invalid)?;
        let shape = Shape::of(&root, resolved.get_names(), 0, &mut 0)?;
        Ok(parsed.entry(key).or_insert(Box::leak(Box::new(Self { root, referenced, shape }))))
    }

    pub(super) fn schemata(&self) -> Vec<&Schema> {
        self.referenced.iter().chain([&self.root]).collect()
    }

    /// None unless it is a record, or a record or null.
    pub(super) fn members(&self) -> Option<&[Member]> {
        match self.shape.without_null() {
            Shape::Record(members, _) => Some(members),
            _ => None,
        }
    }

    pub fn fields(&self) -> Fields {
        self.members().map_or_else(|| [types::field(ONLY_COLUMN, self.shape.data_type())].into(), fields_of)
    }
}

fn fields_of(members: &[Member]) -> Fields {
    members.iter().map(|member| types::field(&member.name, member.shape.data_type())).collect()
}

fn names_of(schema: &Schema) -> Vec<String> {
    let Some(name) = schema.name() else { return Vec::new() };
    let aliases = schema.aliases().into_iter().flatten().map(|alias| alias.name().to_owned());
    [name.to_string(), name.name().to_owned()].into_iter().chain(aliases).collect()
}

impl Shape {
    fn of(schema: &Schema, names: &NamesRef, depth: usize, parts: &mut usize) -> Result<Self, String> {
        *parts += 1;
        if depth > MOST_DEPTH || *parts > MOST_PARTS {
            return Err(
                "it holds itself or is nested too deeply, and no column can have such a type".to_owned()
            );
        }
        let mut inner = |schema| Self::of(schema, names, depth + 1, parts);
        Ok(match schema {
            Schema::Ref { name } => {
                return Self::of(
                    names.get(name).ok_or_else(|| format!("it does not define `{name}`"))?,
                    names,
                    depth,
                    parts,
                );
            }
            Schema::Array(array) => Self::Array(inner(&array.items)?.into()),
            Schema::Map(map) => Self::Map(inner(&map.types)?.into()),
            Schema::Union(union) => {
                Self::Union(union.variants().iter().map(inner).collect::<Result<_, _>>()?)
            }
            Schema::Record(record) => {
                let members = record.fields.iter().map(|field| {
                    Ok(Member {
                        name: field.name.clone(),
                        shape: inner(&field.schema)?,
                        aliases: field.aliases.clone(),
                        default: field.default.clone(),
                    })
                });
                Self::Record(members.collect::<Result<_, String>>()?, names_of(schema))
            }
            leaf => Self::Leaf(leaf.clone(), leaf_type(leaf)?),
        })
    }

    /// A named type's full name, its short one and its aliases.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Record(_, names) => names.clone(),
            Self::Leaf(leaf, _) => names_of(leaf),
            _ => Vec::new(),
        }
    }

    /// Reads a default.
    fn value_of(&self, json: &serde_json::Value) -> Option<Value> {
        Some(match self {
            Self::Union(variants) => (0..)
                .zip(variants)
                .find_map(|(index, variant)| Some(Value::Union(index, variant.value_of(json)?.into())))?,
            Self::Array(element) => Value::Array(
                json.as_array()?.iter().map(|item| element.value_of(item)).collect::<Option<_>>()?,
            ),
            Self::Map(element) => {
                let entry = |(key, item): (&String, _)| Some((key.clone(), element.value_of(item)?));
                Value::Map(json.as_object()?.iter().map(entry).collect::<Option<_>>()?)
            }
            Self::Record(members, _) => {
                let given = json.as_object()?;
                let member = |member: &Member| {
                    let own = given.get(&member.name);
                    let value = own.map_or_else(|| member.default_value(), |own| member.shape.value_of(own));
                    Some((member.name.clone(), value?))
                };
                Value::Record(members.iter().map(member).collect::<Option<_>>()?)
            }
            Self::Leaf(..) if json.is_null() => self.is_null().then_some(Value::Null)?,
            Self::Leaf(leaf, _) => Value::try_from(json.clone()).ok()?.resolve(leaf).ok()?,
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Leaf(Schema::Null, _))
    }

    /// A union's variants that are not null, each with its index.
    pub fn choices(&self) -> Vec<(u32, &Self)> {
        let Self::Union(variants) = self else { return Vec::new() };
        (0..).zip(variants).filter(|(_, variant)| !variant.is_null()).collect()
    }

    /// The one type that a union's values have, if there is one. Else itself.
    pub fn without_null(&self) -> &Self {
        use Schema::{Double, Float, Int, Long};
        match self.choices()[..] {
            [(_, only)] => only,
            [(_, Self::Leaf(Int, _)), (_, wide @ Self::Leaf(Long, _))]
            | [(_, wide @ Self::Leaf(Long, _)), (_, Self::Leaf(Int, _))]
            | [(_, Self::Leaf(Float, _)), (_, wide @ Self::Leaf(Double, _))]
            | [(_, wide @ Self::Leaf(Double, _)), (_, Self::Leaf(Float, _))] => wide,
            _ => self,
        }
    }

    pub fn data_type(&self) -> DataType {
        match self.without_null() {
            Self::Leaf(_, data_type) => data_type.clone(),
            Self::Array(element) => types::array(element.data_type()),
            Self::Map(value) => types::map(DataType::Utf8, value.data_type()),
            Self::Record(members, _) => DataType::Struct(fields_of(members)),
            union => {
                let choices = union.choices().into_iter().enumerate();
                DataType::Struct(
                    choices
                        .map(|(place, (_, choice))| {
                            types::field(format!("member{place}"), choice.data_type())
                        })
                        .collect(),
                )
            }
        }
    }
}

fn leaf_type(leaf: &Schema) -> Result<DataType, String> {
    use Schema::*;
    Ok(match leaf {
        Null => DataType::Null,
        Boolean => DataType::Boolean,
        Int | TimeMillis => DataType::Int32,
        Long | TimeMicros => DataType::Int64,
        Float => DataType::Float32,
        Double => DataType::Float64,
        String | Enum(_) | Uuid(_) | BigDecimal => DataType::Utf8,
        Date => DataType::Date32,
        TimestampMillis | TimestampMicros | TimestampNanos => types::timestamp(),
        LocalTimestampMillis | LocalTimestampMicros | LocalTimestampNanos => types::timestamp_ntz(),
        Decimal(decimal) => match usize::from(decimal.precision) {
            precision @ ..=38 => DataType::Decimal128(precision as u8, decimal.scale as i8),
            // Kafka Connect writes 64 where it knows none. Each value is checked.
            _ if decimal.scale <= 38 => DataType::Decimal128(38, decimal.scale as i8),
            _ => return Err("it has a decimal with more than 38 digits after the point".to_owned()),
        },
        _ => DataType::Binary,
    })
}
