//! The ways to make an expression that computes something from its arguments.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion_common::ScalarValue;
use rillway_core::Result;
use rillway_operators::expression::{Expression, batch_of, evaluate, evaluate_all};

use super::{Column, ColumnId, Expr, Function, Kind, Volatility, guard, kernel, schema_of};

impl Expr {
    /// A call of an expression that DataFusion has. With constant arguments it is evaluated now.
    pub fn physical(
        name: &'static str,
        data_type: DataType,
        args: Vec<Self>,
        build: impl Fn(Vec<Expression>, &Schema) -> Result<Expression> + Send + Sync + 'static,
    ) -> Result<Self> {
        let function =
            Function { name, detail: "".into(), volatility: Volatility::Fixed, build: Arc::new(build) };
        Ok(Self::branch(name, data_type, args, |args| Kind::Call(function, args))?.folded())
    }

    /// A call of our own function over whole columns. Constants are given to it as columns too.
    pub fn kernel(
        name: &'static str,
        data_type: DataType,
        args: Vec<Self>,
        compute: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::lazy_kernel(name, data_type, args, move |args, batch| compute(&evaluate_all(args, batch)?))
    }

    /// A kernel that gives null if any argument is null. As in Spark, those after a null one cannot fail.
    pub fn strict_kernel(
        name: &'static str,
        data_type: DataType,
        args: Vec<Self>,
        compute: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let guard = guard::Guard::default();
        Self::lazy_kernel(name, data_type, args, move |args, batch| {
            compute(&guard.evaluate_until_null(args, batch)?)
        })
    }

    /// What `build` makes of `args`. It may use one twice, and a random one still has one value for each row.
    pub fn sharing(args: Vec<Self>, build: impl FnOnce(Vec<Self>) -> Result<Self>) -> Result<Self> {
        if !args.iter().any(Self::varies_by_row) {
            return build(args);
        }
        let column =
            |(id, arg): (u32, &Self)| Column::new(ColumnId(id), arg.name.clone(), arg.data_type.clone());
        let columns: Vec<Column> = (0..).zip(&args).map(column).collect();
        let body = build(columns.iter().map(Column::expr).collect())?;
        let (lowered, schema) = (body.lower(&columns)?, schema_of(&columns));
        let shared = Self::kernel("sharing", body.data_type, args, move |args| {
            evaluate(&lowered, &batch_of(&schema, args.to_vec(), args[0].len())?)
        });
        Ok(shared?.with_detail(&body.name).named(body.name))
    }

    /// A kernel that evaluates its own arguments, so that it can keep rows from those that would fail on them.
    pub fn lazy_kernel(
        name: &'static str,
        data_type: DataType,
        args: Vec<Self>,
        compute: impl Fn(&[Expression], &RecordBatch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let build = kernel::builder(name, data_type.clone(), Arc::new(compute));
        Self::physical(name, data_type, args, move |args, schema| build(args, schema))
    }

    /// A kernel whose result may differ between calls. It is given the number of rows too.
    pub fn volatile_kernel(
        name: &'static str,
        volatility: Volatility,
        data_type: DataType,
        args: Vec<Self>,
        compute: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let compute = Arc::new(move |args: &[Expression], batch: &RecordBatch| {
            compute(&evaluate_all(args, batch)?, batch.num_rows())
        });
        let function = Function {
            name,
            detail: "".into(),
            volatility,
            build: kernel::builder(name, data_type.clone(), compute),
        };
        Self::branch(name, data_type, args, |args| Kind::Call(function, args))
    }

    /// A constant that fails is left to fail on a row that reaches it, which a CASE may prevent.
    fn folded(self) -> Self {
        if !self.args().iter().all(|arg| arg.constant().is_some()) {
            return self;
        }
        match self.value_now() {
            Some(value) => Self::leaf(Kind::Literal { value, written: false }, self.data_type, self.name)
                .with_interval_span(self.interval_span),
            None => self,
        }
    }

    /// None if it reads a column, or fails.
    pub fn value_now(&self) -> Option<ScalarValue> {
        let array = evaluate(&self.lower(&[]).ok()?, &batch_of(&schema_of(&[]), Vec::new(), 1).ok()?).ok()?;
        ScalarValue::try_from_array(&array, 0).ok().filter(|value| value.data_type() == self.data_type)
    }
}
