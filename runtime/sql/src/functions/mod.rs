//! The built-in functions and operators. A function is one entry in its family's table.
//!
//! Each is a binder: given typed arguments, it coerces them as Spark does and returns the expression that
//! computes the result, or refuses.
//!
//! A column without an alias is named `name(a, b)`, after the arguments as they were written and the defaults that
//! [`Call::or_default`] added. Where Spark names it otherwise, a binder says so:
//!
//! | Step | Name |
//! | --- | --- |
//! | `call.or_default(1, 0)` | `round(x, 0)` |
//! | `call.or_unnamed_default(1, 0)` | `ceil(x)` |
//! | `call.named_as("POWER")` | `POWER(x, y)` |
//! | `call.named("x LIKE y")` | `x LIKE y` |

mod aggregates;
pub mod arithmetic;
mod call;
pub mod collections;
pub mod conditional;
mod conversion;
mod decimal;
pub mod generator;
pub mod keys;
pub mod numbers;
pub mod operation;
pub mod predicate;
mod text;
pub mod time;
pub mod window;

use std::ops::RangeInclusive;

use chrono_tz::Tz;
use rillway_core::{Error, Result};
use rillway_crds::suggest;

pub use aggregates::{GROUPING, GROUPING_ID};
pub use call::Call;
pub use collections::structs;

use crate::expr::Expr;

/// Each with its heading in the manual.
const FAMILIES: [(&str, &[&[Builtin]]); 8] = [
    ("Aggregates", aggregates::FAMILY),
    ("Windows", &[window::FUNCTIONS]),
    ("Conditions", &[conditional::FUNCTIONS, predicate::FUNCTIONS]),
    ("Casts", &[conversion::FUNCTIONS]),
    ("Numbers", numbers::FAMILY),
    ("Strings and bytes", text::FAMILY),
    ("Dates and times", time::FAMILY),
    ("Arrays, maps, structs, JSON and CSV", collections::FAMILY),
];

/// As the end of an arity.
const ANY: usize = usize::MAX;

struct Builtin {
    /// In lower case, with spaces between synonyms.
    names: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call) -> Result<Expr>,
}

const fn builtin(
    names: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call) -> Result<Expr>,
) -> Builtin {
    Builtin { names, arity, bind }
}

fn all() -> impl Iterator<Item = (&'static str, &'static Builtin)> {
    FAMILIES
        .into_iter()
        .flat_map(|(_, family)| family)
        .copied()
        .flatten()
        .flat_map(|builtin| builtin.names.split(' ').map(move |name| (name, builtin)))
}

/// Each family's heading, with the names of its functions in order.
pub fn names() -> Vec<(&'static str, Vec<&'static str>)> {
    let sorted = |family: &[&'static [Builtin]]| {
        let mut names: Vec<_> =
            family.iter().copied().flatten().flat_map(|builtin| builtin.names.split(' ')).collect();
        names.sort_unstable();
        names
    };
    FAMILIES.into_iter().map(|(heading, family)| (heading, sorted(family))).collect()
}

/// Binds a call of the function of this name, in any letter case.
pub fn call(name: &str, args: Vec<Expr>, zone: Tz) -> Result<Expr> {
    let Some((name, builtin)) = all().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        let hint = suggest::nearest(name, all().map(|(known, _)| known))
            .map(|near| format!(" Did you mean `{near}`?"));
        return Err(Error::invalid(format!("there is no function `{name}`.{}", hint.unwrap_or_default())));
    };
    if !builtin.arity.contains(&args.len()) {
        let expected = match (*builtin.arity.start(), *builtin.arity.end()) {
            (1, 1) => "1 argument".to_owned(),
            (least, ANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        return Err(Error::invalid(format!("`{name}` takes {expected}, not {}.", args.len())));
    }
    // A binder may capture its constant arguments instead of passing them on.
    let constants: Vec<_> = args.iter().map(Expr::constant).collect();
    let detail = format!("{name}{constants:?}");
    let (result, column_name) = Call::bind(name, args, zone, builtin.bind)?;
    let event_time = result.event_time.filter(|_| window::keeps_event_time(name));
    Ok(result.with_detail(detail).named(column_name).with_event_time(event_time))
}
