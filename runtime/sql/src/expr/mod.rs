//! Resolved, typed expressions. Spark's coercions are applied as they are built, so lowering one to a
//! DataFusion expression makes no decisions.

mod compute;
pub mod guard;
mod kernel;
pub mod rowwise;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion_common::ScalarValue;
use datafusion_physical_expr::expressions;
use rillway_core::{Error, Result, row, types};
use rillway_operators::aggregate::FoldKind;
use rillway_operators::expression::{Expression, from_datafusion};

use crate::interval::Span;

/// With the tasks' stacks, these keep evaluation from overflowing or running for ever.
pub const MOST_DEPTH: u32 = 1_000;
const MOST_NODES: u32 = 200_000;

/// The mark on each argument of a fold that takes only distinct values.
pub const DISTINCT: &str = "DISTINCT aggregate";
/// An argument that is never read. It keeps the planner from folding, moving or repeating a random lambda's call.
pub const VARYING: &str = "varying";

/// Tells a column from all others in the query, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(pub u32);

pub type ColumnIds = BTreeSet<ColumnId>;

#[derive(Clone, Debug)]
pub struct Column {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub data_type: DataType,
    /// The watermark's delay, if the column is an event time or a window of one.
    pub event_time: Option<Duration>,
    pub interval_span: Option<Span>,
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(
        columns
            .iter()
            .map(|column| types::field(&*column.name, column.data_type.clone()))
            .collect::<Vec<_>>(),
    ))
}

/// Cheap to clone. Two are equal if they compute the same thing, whatever their names.
#[derive(Clone)]
pub struct Expr {
    pub kind: Kind,
    pub data_type: DataType,
    /// What Spark calls a column that holds this.
    pub name: Arc<str>,
    /// Its name before any alias. State is stored under this.
    pub definition: Arc<str>,
    pub event_time: Option<Duration>,
    /// An interval's units, where they are known.
    pub interval_span: Option<Span>,
    depth: u32,
    nodes: u32,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Column(ColumnId),
    /// `written` tells a literal in the SQL from a folded constant, which Spark types differently beside a decimal.
    Literal {
        value: ScalarValue,
        written: bool,
    },
    Call(Function, Arc<[Expr]>),
    /// An aggregate's state. Grouping replaces it with a column.
    Fold(FoldKind, Arc<[Expr]>),
}

type Build = dyn Fn(Vec<Expression>, &Schema) -> Result<Expression> + Send + Sync;

#[derive(Clone)]
pub struct Function {
    name: &'static str,
    /// Whatever else decides the result, such as a constant that the kernel has captured.
    detail: Arc<str>,
    volatility: Volatility,
    build: Arc<Build>,
}

/// Whether the same arguments always give the same result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Volatility {
    Fixed,
    /// Like `current_timestamp()`: never computed while planning.
    ByBatch,
    /// Like `rand()`: also never repeated or moved by the planner.
    ByRow,
    /// No call of its own, but treated as one that differs by row.
    Marked,
}

impl Function {
    fn without_code(name: &'static str, volatility: Volatility) -> Self {
        let build = Arc::new(move |_: Vec<Expression>, _: &Schema| {
            Err(Error::invalid(format!("a {name} cannot stand where it does.")))
        });
        Self { name, detail: "".into(), volatility, build }
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.detail == other.detail
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        let is_commuted = || match (&self.kind, &other.kind, self.args(), other.args()) {
            (Kind::Call(ours, _), Kind::Call(theirs, _), [a, b], [c, d]) => {
                ours == theirs && ["+", "*"].contains(&ours.name) && a == d && b == c
            }
            _ => false,
        };
        self.nodes == other.nodes
            && self.data_type == other.data_type
            && (self.kind == other.kind || is_commuted())
    }
}

impl Column {
    pub fn new(id: ColumnId, name: impl Into<Arc<str>>, data_type: DataType) -> Self {
        Self { id, name: name.into(), data_type, event_time: None, interval_span: None }
    }

    pub fn expr(&self) -> Expr {
        Expr {
            event_time: self.event_time,
            interval_span: self.interval_span,
            ..Expr::leaf(Kind::Column(self.id), self.data_type.clone(), self.name.clone())
        }
    }
}

impl Expr {
    fn leaf(kind: Kind, data_type: DataType, name: Arc<str>) -> Self {
        Self {
            kind,
            data_type,
            definition: name.clone(),
            name,
            event_time: None,
            interval_span: None,
            depth: 1,
            nodes: 1,
        }
    }

    fn branch(
        name: &str,
        data_type: DataType,
        args: Vec<Self>,
        kind: impl FnOnce(Arc<[Self]>) -> Kind,
    ) -> Result<Self> {
        let depth = 1 + args.iter().map(|arg| arg.depth).max().unwrap_or(0);
        let nodes = args.iter().fold(1, |nodes, arg| arg.nodes.saturating_add(nodes));
        if depth > MOST_DEPTH || nodes > MOST_NODES {
            return Err(too_large());
        }
        let name: Arc<str> = call_name(name, &args).into();
        Ok(Self {
            interval_span: shared_span(&data_type, &args),
            kind: kind(args.into()),
            data_type,
            definition: name.clone(),
            name,
            event_time: None,
            depth,
            nodes,
        })
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        let (data_type, name) = (value.data_type(), value.to_string().into());
        Self::leaf(Kind::Literal { value, written: true }, data_type, name)
    }

    pub fn null(data_type: &DataType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(data_type).map_err(from_datafusion)?))
    }

    /// `value`, marked for the analyser to find and take away. A mark that is left over is refused.
    pub fn mark(mark: &'static str, value: Self) -> Result<Self> {
        let function = Function::without_code(mark, Volatility::Marked);
        let name = value.name.clone();
        Ok(Self::branch(mark, value.data_type.clone(), vec![value], |args| Kind::Call(function, args))?
            .named(name))
    }

    /// Stands for a value that the analyser supplies later. Filters move as if it were known.
    pub fn placeholder(name: &'static str, data_type: DataType, args: Vec<Self>) -> Result<Self> {
        let function = Function::without_code(name, Volatility::ByBatch);
        Self::branch(name, data_type, args, |args| Kind::Call(function, args))
    }

    pub fn varies_by_row(&self) -> bool {
        self.find(&|part| matches!(part.volatility(), Volatility::ByRow | Volatility::Marked)).is_some()
    }

    /// Whether it is itself a random call, or applies a lambda that has one.
    pub fn is_draw(&self) -> bool {
        self.volatility() == Volatility::ByRow || self.args().iter().any(|arg| arg.as_call(VARYING).is_some())
    }

    fn volatility(&self) -> Volatility {
        match &self.kind {
            Kind::Call(function, _) => function.volatility,
            _ => Volatility::Fixed,
        }
    }

    pub fn fold(name: &str, kind: FoldKind, state_type: DataType, args: Vec<Self>) -> Result<Self> {
        if args.iter().any(Self::has_fold) {
            return Err(Error::invalid(
                "an aggregate function cannot take another. Compute the inner one in a view.",
            ));
        }
        let fold = Self::branch(name, state_type, args, |args| Kind::Fold(kind, args))?;
        // Some aggregates keep an interval's units, and others widen them.
        let span = fold.interval_span.filter(|span| Some(*span) == Span::widest(&fold.data_type));
        Ok(fold.with_interval_span(span))
    }

    #[must_use]
    pub fn named(self, name: impl Into<Arc<str>>) -> Self {
        let name = name.into();
        Self { definition: name.clone(), name, ..self }
    }

    #[must_use]
    pub fn aliased(self, name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), ..self }
    }

    #[must_use]
    pub fn with_event_time(self, event_time: Option<Duration>) -> Self {
        Self { event_time, ..self }
    }

    #[must_use]
    pub fn with_interval_span(self, interval_span: Option<Span>) -> Self {
        Self { interval_span, ..self }
    }

    /// Keeps a call from equalling one of the same name and arguments that computes something else.
    #[must_use]
    pub fn with_detail(mut self, detail: impl std::fmt::Display) -> Self {
        if let Kind::Call(function, _) = &mut self.kind {
            function.detail = format!("{}{detail}", function.detail).into();
        }
        self
    }

    /// For a random call with no seed, which equals its own copies and no other call.
    #[must_use]
    pub fn one_of_a_kind(self) -> Self {
        self.with_detail(rand::random::<u64>())
    }

    /// Text that is the same for two expressions only if they are equal.
    pub fn signature(&self) -> String {
        let head = match &self.kind {
            Kind::Column(id) => format!("{id:?}"),
            Kind::Literal { value, .. } => {
                let encoded = value.to_array().ok().and_then(|array| row::encode_values(&[array], 1).ok());
                format!("{:?}", encoded.as_ref().map(|rows| rows.value(0)))
            }
            Kind::Call(function, _) => format!("{}[{}]", function.name, function.detail),
            Kind::Fold(..) => self.definition.to_string(),
        };
        format!("{head}:{}({})", self.data_type, self.args().iter().map(Self::signature).collect::<String>())
    }

    pub fn constant(&self) -> Option<&ScalarValue> {
        match &self.kind {
            Kind::Literal { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn column_id(&self) -> Option<ColumnId> {
        match self.kind {
            Kind::Column(id) => Some(id),
            _ => None,
        }
    }

    /// The arguments, if this is a call of the function of that name.
    pub fn as_call(&self, name: &str) -> Option<&[Self]> {
        match &self.kind {
            Kind::Call(function, args) if function.name == name => Some(args),
            _ => None,
        }
    }

    pub fn args(&self) -> &[Self] {
        match &self.kind {
            Kind::Call(_, args) | Kind::Fold(_, args) => args,
            Kind::Column(_) | Kind::Literal { .. } => &[],
        }
    }

    /// Itself and all within it, in the order in which they are written.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|part| pending.extend(part.args().iter().rev())))
    }

    /// The outermost part that `matches`.
    pub fn find(&self, matches: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if matches(self) { Some(self) } else { self.args().iter().find_map(|arg| arg.find(matches)) }
    }

    pub fn has_fold(&self) -> bool {
        self.find(&|part| matches!(part.kind, Kind::Fold(..))).is_some()
    }

    pub fn add_columns_to(&self, ids: &mut ColumnIds) {
        ids.extend(self.column_id());
        self.args().iter().for_each(|arg| arg.add_columns_to(ids));
    }

    pub fn columns(&self) -> ColumnIds {
        let mut ids = ColumnIds::new();
        self.add_columns_to(&mut ids);
        ids
    }

    /// Replaces the outermost parts for which `replace` gives another of the same type. Names stay.
    pub fn rewrite(&self, replace: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        if let Some(other) = replace(self)? {
            return Ok(other.aliased(self.name.clone()));
        }
        let args = self.args().iter().map(|arg| arg.rewrite(replace)).collect::<Result<_>>()?;
        let rebuilt = match &self.kind {
            Kind::Call(function, _) => {
                Self::branch("", self.data_type.clone(), args, |args| Kind::Call(function.clone(), args))?
            }
            Kind::Fold(kind, _) => {
                Self::branch("", self.data_type.clone(), args, |args| Kind::Fold(*kind, args))?
            }
            Kind::Column(_) | Kind::Literal { .. } => return Ok(self.clone()),
        };
        let rebuilt = rebuilt.with_interval_span(self.interval_span);
        Ok(rebuilt.named(self.definition.clone()).aliased(self.name.clone()).with_event_time(self.event_time))
    }

    /// Replaces each of `old` by the value at its position in `new`.
    pub fn substitute(&self, old: &[Self], new: &[Self]) -> Result<Self> {
        self.rewrite(&mut |part| Ok(old.iter().position(|old| old == part).map(|index| new[index].clone())))
    }

    /// The expression over batches of these columns.
    pub fn lower(&self, columns: &[Column]) -> Result<Expression> {
        self.lower_over(columns, &schema_of(columns))
    }

    fn lower_over(&self, columns: &[Column], schema: &Schema) -> Result<Expression> {
        match &self.kind {
            Kind::Column(id) => Ok(Arc::new(expressions::Column::new(
                &columns[index_of(columns, *id)?].name,
                index_of(columns, *id)?,
            ))),
            Kind::Literal { value, .. } => Ok(Arc::new(expressions::Literal::new(value.clone()))),
            Kind::Call(function, args) => (function.build)(
                args.iter().map(|arg| arg.lower_over(columns, schema)).collect::<Result<_>>()?,
                schema,
            ),
            Kind::Fold(..) => Err(Error::invalid(format!(
                "`{}` is an aggregate, which cannot stand where it does. Compute it in a SELECT.",
                self.definition
            ))),
        }
    }
}

/// An interval that is computed from others of its kind has all of their units.
fn shared_span(data_type: &DataType, args: &[Expr]) -> Option<Span> {
    Span::widest(data_type)?;
    let counts =
        |arg: &&Expr| arg.data_type == *data_type && !arg.constant().is_some_and(ScalarValue::is_null);
    args.iter().filter(counts).map(|arg| arg.interval_span).reduce(|a, b| Some(a?.union(b?)))?
}

pub fn too_large() -> Error {
    Error::invalid(format!(
        "an expression is more than {MOST_DEPTH} deep or has more than {MOST_NODES} parts. Split it over views."
    ))
}

pub fn index_of(columns: &[Column], id: ColumnId) -> Result<usize> {
    columns
        .iter()
        .position(|column| column.id == id)
        .ok_or_else(|| Error::internal(format!("{id:?} is not in its operator's input")))
}

/// `name(a, b)`. It is cut short where aliases that repeat one another would make it grow without bound.
pub fn call_name(name: &str, args: &[Expr]) -> String {
    const MOST_BYTES: usize = 1 << 16;
    let mut inside = args.iter().map(|arg| &*arg.name).collect::<Vec<_>>().join(", ");
    inside.truncate(inside.floor_char_boundary(MOST_BYTES));
    format!("{name}({inside})")
}
