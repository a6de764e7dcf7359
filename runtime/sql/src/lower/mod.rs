//! Cuts logical plans into stages, computing only the columns that something reads.

mod aggregate;
mod dedup;
mod join;
mod join_terms;
mod order;
mod transform;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use rillway_core::Result;
use rillway_core::operator::OperatorFactory;
use rillway_core::state::StateColumn;
use rillway_crds::spec::OutputMode;
use rillway_operators::expand::Explode;
use rillway_operators::expression::Expression;
use rillway_operators::stateless::{Filter, Project};

use crate::dataflow::{self, Action, Clock, Dataflow, Partitioning, SinkInput, Stage, StageInput, Width};
use crate::expr::{Column, ColumnId, ColumnIds, Expr, index_of, schema_of};
use crate::functions::keys;
use crate::logical::{Plan, RepartitionStep, StateId, Step, WatermarkStep};
use crate::sharing::{Branch, shared_states};
use crate::state_names;

/// A stream that is being built. After a union it has several ends, and each further step is added to all, so
/// that a union needs no shuffle.
#[derive(Clone)]
struct Stream {
    ends: Vec<End>,
    /// At least those that were asked for.
    columns: Vec<Column>,
}

#[derive(Clone, Copy)]
struct End {
    stage: usize,
    step: Option<usize>,
}

/// The branches' filters have been pushed down.
pub fn lower(branches: &[Branch], zone: Tz) -> Result<Dataflow> {
    let shared = shared_states(branches.iter().map(|branch| &branch.plan));
    // A step refers to its input's columns by position, which is known only when every reader of the source has
    // been seen. So the first pass is for that alone.
    let mut source_columns = BTreeMap::new();
    let mut pass = || {
        let mut lowering = Lowering {
            flow: Dataflow::default(),
            zone,
            mode: OutputMode::Append,
            peers: Vec::new(),
            scans: Vec::new(),
            source_columns: std::mem::take(&mut source_columns),
            shared: shared.iter().map(|state| (state.clone(), None)).collect(),
        };
        for branch in branches {
            lowering.peers =
                (0..branches.len()).filter(|other| branches[*other].timing == branch.timing).collect();
            lowering.add_sink(branch)?;
        }
        source_columns = lowering.source_columns;
        Ok(lowering.flow)
    };
    pass()?;
    pass()
}

struct Lowering {
    flow: Dataflow,
    zone: Tz,
    /// The output mode of the sink that is being lowered.
    mode: OutputMode,
    /// The sinks whose watermarks the same rows move as that one's. They have the same clocks.
    peers: Vec<usize>,
    /// The source of each scan that Spark would make for that sink.
    scans: Vec<usize>,
    /// The columns that some step needs of each source. A source is read once, however often it is named.
    source_columns: BTreeMap<usize, BTreeSet<usize>>,
    /// Each with its rows, once it has been lowered.
    shared: BTreeMap<StateId, Option<Stream>>,
}

impl Lowering {
    fn add_sink(&mut self, branch: &Branch) -> Result<()> {
        let plan = &branch.plan;
        self.mode = branch.mode;
        self.scans.clear();
        let stream = self.lower(plan, &plan.ids())?;
        let stream = self.select(stream, &plan.columns, plan.columns.clone())?;
        for source in &self.scans {
            let readings = self.flow.readings.entry(*source).or_default();
            *readings = self.scans.iter().filter(|other| *other == source).count().max(*readings);
        }
        let index = self.flow.sinks.len();
        self.add(&stream.ends, || Action::Sink(index));
        self.flow.sinks.push(SinkInput { name: branch.name.clone(), schema: schema_of(&plan.columns) });
        Ok(())
    }

    fn lower(&mut self, plan: &Plan, needed: &ColumnIds) -> Result<Stream> {
        let Some((state, lowered)) =
            plan.state().and_then(|state| Some((state, self.shared.get(state)?.clone())))
        else {
            return self.lower_step(plan, needed);
        };
        let stream = lowered.map_or_else(|| self.lower_step(plan, &plan.ids()), Ok)?;
        self.shared.insert(state.clone(), Some(stream.clone()));
        Ok(stream)
    }

    fn lower_step(&mut self, plan: &Plan, needed: &ColumnIds) -> Result<Stream> {
        let (wanted, inputs) = (positions(&plan.columns, needed), &plan.node.inputs);
        match &plan.node.step {
            Step::Scan(source) | Step::Table(source) => Ok(self.scan(*source, &plan.columns, wanted)),
            Step::Project(exprs) => {
                let exprs = pick(exprs, &wanted);
                let stream = self.lower(&inputs[0], &with_columns_of(&exprs, ColumnIds::new()))?;
                self.project(stream, &exprs, pick(&plan.columns, &wanted))
            }
            Step::Filter(conditions) => {
                let stream = self.lower(&inputs[0], &with_columns_of(conditions, needed.clone()))?;
                self.filter(stream, conditions, needed)
            }
            Step::Watermark(watermark) => self.watermark(&inputs[0], watermark, needed),
            Step::Aggregate(aggregate) => self.aggregate(&inputs[0], aggregate, &plan.columns),
            Step::Deduplicate(step) => self.deduplicate(plan, step, needed),
            Step::Transform(step) => self.transform(plan, step),
            Step::Join(join) => self.join(plan, join, needed),
            Step::Union => {
                let columns = pick(&plan.columns, &wanted);
                let mut ends = Vec::new();
                for input in inputs {
                    let own = pick(&input.columns, &wanted);
                    let stream = self.lower(input, &own.iter().map(|column| column.id).collect())?;
                    ends.extend(self.select(stream, &own, columns.clone())?.ends);
                }
                Ok(Stream { ends, columns })
            }
            Step::Explode { array, is_outer, .. } => {
                let stream = self.lower(&inputs[0], &with_columns_of([array], needed.clone()))?;
                let keep = positions(&stream.columns, needed);
                let columns = [pick(&stream.columns, &keep), added_column(plan)].concat();
                let explode = Explode {
                    array: array.lower(&stream.columns)?,
                    is_outer: *is_outer,
                    keep,
                    schema: schema_of(&columns),
                };
                Ok(Stream { ends: self.add_operator(&stream.ends, explode), columns })
            }
            Step::Slide { pane_end, window } => self.slide(plan, pane_end, *window, needed),
            Step::Sort(keys) => self.sort(&inputs[0], keys, needed),
            Step::Limit { state, offset, count } => self.limit(&inputs[0], state, (*offset, *count), needed),
            Step::Observe(observe) => self.observe(&inputs[0], observe, needed),
            Step::Repartition(RepartitionStep { tasks, keys }) => {
                let stream = self.lower(&inputs[0], &with_columns_of(keys, needed.clone()))?;
                let partitioning = if keys.is_empty() {
                    Partitioning::Any
                } else {
                    Partitioning::Keys(lower_all(keys, &stream.columns)?)
                };
                Ok(self.exchange(stream, &partitioning, tasks.map_or(Width::ShufflePartitions, Width::Fixed)))
            }
        }
    }

    fn scan(&mut self, source: usize, all: &[Column], wanted: Vec<usize>) -> Stream {
        self.scans.push(source);
        let read = self.source_columns.entry(source).or_default();
        read.extend(wanted);
        let read: Vec<usize> = read.iter().copied().collect();
        let columns = pick(all, &read);
        let is_reader =
            |stage: &Stage| matches!(stage.input, StageInput::Source { index, .. } if index == source);
        let stage = self.flow.stages.iter().position(is_reader).unwrap_or_else(|| {
            self.flow.stages.push(Stage {
                input: StageInput::Source { index: source, columns: read },
                steps: Vec::new(),
            });
            self.flow.stages.len() - 1
        });
        Stream { ends: vec![End { stage, step: None }], columns }
    }

    fn project(&mut self, input: Stream, exprs: &[Expr], columns: Vec<Column>) -> Result<Stream> {
        let project = Project { expressions: lower_all(exprs, &input.columns)?, schema: schema_of(&columns) };
        Ok(Stream { ends: self.add_operator(&input.ends, project), columns })
    }

    /// Exactly these columns of the stream, in this order, known from here on as `columns`.
    fn select(&mut self, input: Stream, chosen: &[Column], columns: Vec<Column>) -> Result<Stream> {
        self.project(input, &chosen.iter().map(Column::expr).collect::<Vec<_>>(), columns)
    }

    /// The encoded key, and then the `kept` columns.
    fn keyed(&mut self, stream: Stream, keys: &[Expr], kept: &[Column]) -> Result<Stream> {
        // The analyser numbers its columns from 1.
        let key = Column::new(ColumnId(0), "key", DataType::Binary);
        let values: Vec<Expr> =
            [keys::encoded(keys.to_vec())?].into_iter().chain(kept.iter().map(Column::expr)).collect();
        self.project(stream, &values, [&[key], kept].concat())
    }

    fn filter(&mut self, mut stream: Stream, conditions: &[Expr], needed: &ColumnIds) -> Result<Stream> {
        for (index, condition) in conditions.iter().enumerate() {
            let keep = positions(&stream.columns, &with_columns_of(&conditions[index + 1..], needed.clone()));
            let columns = pick(&stream.columns, &keep);
            let filter = Filter { predicate: condition.lower(&stream.columns)?, keep };
            stream = Stream { ends: self.add_operator(&stream.ends, filter), columns };
        }
        Ok(stream)
    }

    fn watermark(&mut self, input: &Plan, watermark: &WatermarkStep, needed: &ColumnIds) -> Result<Stream> {
        let Stream { ends, columns } =
            self.lower(input, &needed.iter().copied().chain([watermark.column]).collect())?;
        let sinks = self.peers.clone();
        // As in Spark, all readings of a stream move its one watermark.
        let clocks = &mut self.flow.clocks;
        let index = clocks
            .iter()
            .position(|clock| clock.sinks == sinks && clock.name == watermark.name)
            .unwrap_or_else(|| {
                clocks.push(Clock { name: watermark.name.clone(), delay: watermark.delay, sinks });
                clocks.len() - 1
            });
        let column = index_of(&columns, watermark.column)?;
        Ok(Stream { ends: self.add(&ends, || Action::Clock { index, column }), columns })
    }

    /// The same rows, in a new stage.
    fn exchange(
        &mut self,
        Stream { ends, columns }: Stream,
        partitioning: &Partitioning,
        width: Width,
    ) -> Stream {
        Stream {
            ends: self.shuffle(
                &ends,
                partitioning,
                StageInput::Shuffle { schema: schema_of(&columns), width },
            ),
            columns,
        }
    }

    fn shuffle(&mut self, ends: &[End], partitioning: &Partitioning, input: StageInput) -> Vec<End> {
        let stage = self.flow.stages.len();
        self.add(ends, || Action::Shuffle { stage, partitioning: partitioning.clone() });
        self.flow.stages.push(Stage { input, steps: Vec::new() });
        vec![End { stage, step: None }]
    }

    fn add_operator(&mut self, ends: &[End], factory: impl OperatorFactory + 'static) -> Vec<End> {
        let factory: Arc<dyn OperatorFactory> = Arc::new(factory);
        self.add(ends, || Action::Operator(factory.clone()))
    }

    fn add(&mut self, ends: &[End], action: impl Fn() -> Action) -> Vec<End> {
        let extend = |end: &End| {
            let steps = &mut self.flow.stages[end.stage].steps;
            steps.push(dataflow::Step { after: end.step, action: action() });
            End { stage: end.stage, step: Some(steps.len() - 1) }
        };
        ends.iter().map(extend).collect()
    }
}

fn positions(columns: &[Column], ids: &ColumnIds) -> Vec<usize> {
    (0..columns.len()).filter(|index| ids.contains(&columns[*index].id)).collect()
}

fn pick<T: Clone>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|index| items[*index].clone()).collect()
}

fn among(columns: &[Column], ids: &ColumnIds) -> Vec<Column> {
    pick(columns, &positions(columns, ids))
}

/// What a step has beyond its first input's columns.
fn added_column(plan: &Plan) -> Vec<Column> {
    among(&plan.columns, &(&plan.ids() - &plan.node.inputs[0].ids()))
}

fn with_columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>, mut ids: ColumnIds) -> ColumnIds {
    exprs.into_iter().for_each(|expr| expr.add_columns_to(&mut ids));
    ids
}

fn lower_all(exprs: &[Expr], columns: &[Column]) -> Result<Vec<Expression>> {
    exprs.iter().map(|expr| expr.lower(columns)).collect()
}

fn stored_columns(columns: &[Column]) -> Vec<StateColumn> {
    columns.iter().map(|column| state_names::column_of(&column.expr())).collect()
}
