//! The arithmetic operations and their faults, which numbers, decimals and times share.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::DataType;
use rillway_core::{Error, Result, types};

use crate::cast::OnError;
use crate::expr::Expr;
use crate::expr::guard::Guard;
use crate::expr::rowwise::any_null;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Remainder,
    PositiveRemainder,
}

/// Why an operation has no result.
#[derive(Clone, Copy)]
pub enum Fault {
    Overflow,
    DivisionByZero,
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegerDivide => "div",
            Self::Remainder => "%",
            Self::PositiveRemainder => "pmod",
        }
    }

    /// The operation over two columns. Spark computes a divisor first, and no dividend where that is null.
    pub fn kernel(
        self,
        returns: DataType,
        args: Vec<Expr>,
        compute: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        if matches!(self, Self::Add | Self::Subtract | Self::Multiply) {
            return Expr::strict_kernel(self.symbol(), returns, args, compute);
        }
        let guard = Guard::default();
        Expr::lazy_kernel(self.symbol(), returns, args, move |args, batch| {
            let mut columns = guard.evaluate_until_null(args.iter().rev(), batch)?;
            columns.reverse();
            compute(&columns)
        })
    }

    pub fn error(self, fault: Fault, data_type: &DataType) -> Error {
        let twin = match self {
            Self::Add => "try_add",
            Self::Subtract => "try_subtract",
            Self::Multiply => "try_multiply",
            Self::Divide | Self::IntegerDivide => "try_divide",
            Self::Remainder | Self::PositiveRemainder => "try_mod",
        };
        let problem = match fault {
            Fault::Overflow => format!(
                "[ARITHMETIC_OVERFLOW] the result of `{}` does not fit in {}",
                self.symbol(),
                types::ddl(data_type)
            ),
            Fault::DivisionByZero => {
                format!("[DIVIDE_BY_ZERO] `{}` was given a divisor of zero", self.symbol())
            }
        };
        Error::bad_data(format!("{problem}. Use `{twin}` to get NULL instead."))
    }
}

/// For `abs` and negation, which only a type's least value overflows.
pub fn has_no_opposite(operation: &str, data_type: &DataType) -> Error {
    Error::bad_data(format!(
        "[ARITHMETIC_OVERFLOW] the result of `{operation}` does not fit in {}. Cast its argument to a wider type, or \
         leave out the type's least value.",
        types::ddl(data_type)
    ))
}

/// Two columns, and what to do about a pair of their values that has no result.
pub struct Pairs<'a> {
    pub operation: Arithmetic,
    pub args: &'a [ArrayRef],
    pub on_error: OnError,
    pub returns: &'a DataType,
}

impl Pairs<'_> {
    /// `compute` also sees the values under nulls, so that the loop has no branch for them.
    pub fn apply<A: ArrowPrimitiveType, B: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        &self,
        compute: impl Fn(A::Native, B::Native) -> Result<O::Native, Fault>,
    ) -> Result<ArrayRef> {
        let (left, right) = (self.args[0].as_primitive::<A>(), self.args[1].as_primitive::<B>());
        let results = || left.values().iter().zip(right.values()).map(|(a, b)| compute(*a, *b));
        let mut nulls = any_null(self.args);
        let mut any_fault = false;
        let values: Vec<O::Native> =
            results().map(|result| result.inspect_err(|_| any_fault = true).unwrap_or_default()).collect();
        if any_fault {
            let mut is_valid = Vec::with_capacity(values.len());
            for (row, result) in results().enumerate() {
                let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                match result {
                    Err(fault) if is_present && self.on_error == OnError::Fail => {
                        return Err(self.operation.error(fault, self.returns));
                    }
                    _ => is_valid.push(is_present && result.is_ok()),
                }
            }
            nulls = Some(is_valid.into());
        }
        Ok(Arc::new(PrimitiveArray::<O>::try_new(values.into(), nulls)?.with_data_type(self.returns.clone())))
    }
}
