//! Spark's dialect and functions, and a manifest's plan cut into stages.
//!
//! `syntax` parses; `analyze` resolves names and types into a `logical` plan; `sharing` and `pushdown`
//! move its filters; `lower` cuts it into a [`Dataflow`] whose expressions DataFusion evaluates. None of it does I/O.

mod analyze;
pub mod batch;
mod cast;
mod coercion;
pub mod dataflow;
pub mod ddl;
mod expr;
mod functions;
mod interval;
mod logical;
mod lower;
mod nested;
mod output_mode;
mod placeholder;
mod pushdown;
mod sharing;
mod state_names;
mod syntax;

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Schema, SchemaRef};
use chrono_tz::Tz;
use rillway_core::sink::Condition;
use rillway_core::user_code::UserCode;
use rillway_core::{Error, Result};
use rillway_crds::StreamingQuerySpec;
use rillway_crds::validate::Trigger;
use rillway_operators::expression::evaluate;

use analyze::Analyzer;
pub use analyze::is_state_of_processor;
pub use dataflow::Dataflow;
pub use functions::names as function_names;
use sharing::{Branch, Timing};

/// Enough for the deepest SQL that the limits let through. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// The schemas of a spec's sources and of its tables, in their order.
#[derive(Clone, Copy)]
pub struct Schemas<'a> {
    pub sources: &'a [SchemaRef],
    pub tables: &'a [SchemaRef],
}

/// Plans a valid spec.
pub fn plan(spec: &StreamingQuerySpec, schemas: Schemas, code: &UserCode, zone: Tz) -> Result<Dataflow> {
    on_large_stack(|| {
        let mut analyzer = Analyzer::new(zone, code.functions.clone());
        for (index, (source, schema)) in spec.sources.iter().zip(schemas.sources).enumerate() {
            analyzer.add_source(index, source, schema)?;
        }
        for (index, (table, schema)) in spec.tables.iter().zip(schemas.tables).enumerate() {
            analyzer.add_table(index, &table.name, schema);
        }
        for (index, view) in spec.views.iter().enumerate() {
            analyzer.add_view(index, view, code)?;
        }
        let mut branches = Vec::new();
        for output in spec.outputs() {
            let (plan, mode) = (analyzer.output(&output)?, output.sink.output_mode.unwrap_or_default());
            output_mode::check_trigger(&plan, Trigger::of(spec)?)
                .map_err(|error| error.at("spec.trigger"))?;
            output_mode::check(&plan, mode)
                .map_err(|error| error.at(format_args!("{}.outputMode", output.place)))?;
            branches.push(Branch { name: output.name.to_lowercase(), mode, plan, timing: Timing::new() });
        }
        let mut branches = sharing::separate(&branches)?;
        for branch in &mut branches {
            branch.plan = analyzer.join_subqueries(&branch.plan)?;
        }
        let flow = lower::lower(&branches, zone)?;
        Ok(Dataflow { warnings: analyzer.into_warnings(), ..flow })
    })
}

/// A condition in SQL on rows of this schema.
pub fn condition(sql: &str, schema: &Schema, zone: Tz) -> Result<Condition> {
    let expression = on_large_stack(|| Analyzer::new(zone, Vec::new()).condition_on(schema, sql))?;
    Ok(Arc::new(move |rows| Ok(evaluate(&expression, rows)?.as_boolean().clone())))
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let planner = std::thread::Builder::new().name("planner".to_owned()).stack_size(STACK_BYTES);
        planner
            .spawn_scoped(scope, work)
            .map_err(Error::internal)?
            .join()
            .map_err(|_| Error::internal("the planner crashed"))?
    })
}

/// `name`, then `name#2` and so on.
fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain((2..).map(move |number| format!("{name}#{number}")))
}

/// Names in SQL match in any letter case.
fn same_name(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}
