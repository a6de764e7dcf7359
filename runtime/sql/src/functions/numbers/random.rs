//! Random numbers. With a seed, they are those of Spark's first partition.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::Float64Array;
use arrow::datatypes::DataType::{self, Float32, Float64, Int32, Int64, Null};
use datafusion_common::ScalarValue;
use rillway_core::Result;

use crate::cast::{OnError, coerce};
use crate::coercion::common_type;
use crate::expr::{Expr, Volatility};
use crate::functions::arithmetic::binary;
use crate::functions::operation::Arithmetic;
use crate::functions::text::hash::murmur3;
use crate::functions::{Builtin, Call, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("rand random", 0..=1, |call| draw(&call.named_as("rand"), 0, Generator::fraction)),
    builtin("randn", 0..=1, |call| draw(&call, 0, Generator::gaussian)),
    builtin("uniform", 2..=3, uniform),
];

/// Marsaglia's xorshift, from which values are made as `java.util.Random` makes them.
struct Generator {
    state: u64,
    spare_gaussian: Option<f64>,
}

impl Generator {
    fn new(seed: i64) -> Self {
        let low = murmur3(&seed.to_be_bytes(), 0x3c07_4a61);
        let high = murmur3(&seed.to_be_bytes(), low);
        Self { state: high << 32 | low, spare_gaussian: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn fraction(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// The polar method, which makes two at a time.
    fn gaussian(&mut self) -> f64 {
        if let Some(spare) = self.spare_gaussian.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.fraction() - 1.0, 2.0 * self.fraction() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let factor = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_gaussian = Some(y * factor);
                return x * factor;
            }
        }
    }
}

/// The seed, if there is one, is argument `seed_index`.
fn draw(call: &Call, seed_index: usize, next: fn(&mut Generator) -> f64) -> Result<Expr> {
    let seed = match call.args.get(seed_index).map(|seed| (&seed.data_type, seed.constant())) {
        None => RandomState::new().hash_one(()) as i64,
        Some((_, Some(&ScalarValue::Int32(Some(seed))))) => seed.into(),
        Some((_, Some(&ScalarValue::Int64(Some(seed))))) => seed,
        Some((Int32 | Int64 | Null, Some(_))) => 0,
        Some(_) => return Err(call.wants(seed_index, "a constant INT or BIGINT")),
    };
    let generator = Mutex::new(Generator::new(seed));
    Expr::volatile_kernel(call.name, Volatility::ByRow, Float64, Vec::new(), move |_, rows| {
        let mut generator = generator.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Arc::new(Float64Array::from_iter_values((0..rows).map(|_| next(&mut generator)))))
    })
    .map(|drawn| drawn.with_detail(seed))
}

fn uniform(call: Call) -> Result<Expr> {
    let is_bound =
        |arg: &Expr| arg.constant().is_some() && (arg.data_type.is_numeric() || arg.data_type == Null);
    if let Some(index) = (0..2).find(|index| !is_bound(&call.args[*index])) {
        return Err(call.wants(index, "a constant number"));
    }
    let data_type = match (call.type_of(0), call.type_of(1)) {
        (Null, _) | (_, Null) => return Expr::null(&Float64),
        (Float64, _) | (_, Float64) => Float64,
        (Float32, _) | (_, Float32) => Float32,
        (low @ DataType::Decimal128(..), other) | (other, low @ DataType::Decimal128(..))
            if other.is_integer() =>
        {
            low.clone()
        }
        (low, high) if low.is_decimal() && common_type(low, high).as_ref() != Some(low) => high.clone(),
        (low, high) => common_type(low, high).unwrap_or(Float64),
    };
    let (fraction, zone) = (draw(&call, 2, Generator::fraction)?, call.zone);
    let (low, high) = (coerce(call.arg(0), &Float64, zone)?, coerce(call.arg(1), &Float64, zone)?);
    let calculate = |operation, left, right| binary(operation, left, right, OnError::Fail, zone);
    let width = calculate(Arithmetic::Subtract, high, low.clone())?;
    coerce(
        calculate(Arithmetic::Add, low, calculate(Arithmetic::Multiply, width, fraction)?)?,
        &data_type,
        zone,
    )
}
