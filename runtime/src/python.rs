//! Finds the Python code in a manifest: to check it before a run, and to give it to the planner and the driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use rillway_core::state::StateVariable;
use rillway_core::user_code::{Declarations, Function, UserCode};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result, types};
use rillway_crds::StreamingQuerySpec;
use rillway_crds::python::FunctionSpec;
use rillway_crds::spec::OptionMap;
use rillway_python::{Code, PythonFunction, PythonProcessor, Role, Setting, TaskScope};
use rillway_sql::{ddl, is_state_of_processor};
use rillway_storage::record::StateRecord;

/// By the view's name, in lower case.
pub type Processors = BTreeMap<String, Declarations>;

pub struct Python<'a> {
    pub spec: &'a StreamingQuerySpec,
    pub setting: Setting,
}

impl Python<'_> {
    pub fn is_used(&self) -> Result<bool> {
        Ok(!self.all()?.is_empty())
    }

    /// Refuses code that is missing, and learns what each processor declares.
    pub async fn inspect(&self, stored: &BTreeMap<String, StateRecord>) -> Result<Processors> {
        let all = self.all()?;
        let declared: Vec<Option<Declarations>> = Waiter::off_runtime(move |waiter| {
            let _scope = TaskScope::enter(waiter.cancel, Waker::noop().clone());
            all.iter().map(|(code, role)| rillway_python::inspect(code, *role)).collect()
        })
        .await?;
        let with_dormant = |((_, view, _), mut own): ((_, &str, _), Declarations)| {
            let states = stored.iter().filter(|(id, _)| is_state_of_processor(id, view));
            own.dormant = states.flat_map(|(_, state)| state.schema.variables.clone()).collect();
            own.dormant.retain(|name, _| !own.variables.contains_key(name) && !own.deleted.contains(name));
            (view.to_lowercase(), own)
        };
        Ok(self.spec.transforms().zip(declared.into_iter().flatten()).map(with_dormant).collect())
    }

    /// For the planner. It does no I/O.
    pub fn user_code(&self, processors: &Processors) -> Result<UserCode> {
        let functions =
            self.spec.functions.iter().enumerate().map(|(index, spec)| self.function(index, spec));
        let mut code = UserCode { functions: functions.collect::<Result<_>>()?, ..UserCode::default() };
        for (place, view, spec) in self.spec.transforms() {
            let declared = processors
                .get(&view.to_lowercase())
                .ok_or_else(|| Error::internal("a processor was not inspected"))?;
            let processor = PythonProcessor {
                code: Code::new(&place, &spec.python, &spec.args, &self.setting)?,
                time_mode: spec.time_mode(&place)?,
                declarations: Declarations { dormant: BTreeMap::new(), ..declared.clone() },
            };
            let mut declarations = declared.clone();
            for (name, variable) in &mut declarations.variables {
                respell(&mut variable.stored)
                    .map_err(|error| error.at(format_args!("{place}.python: the state `{name}`")))?;
            }
            code.processors.insert(view.to_lowercase(), (Arc::new(processor), declarations));
        }
        Ok(code)
    }

    pub fn listeners(&self) -> Result<Vec<Code>> {
        let listeners = self.spec.listeners.iter().enumerate();
        listeners
            .map(|(index, listener)| self.without_args(&format!("spec.listeners[{index}]"), &listener.python))
            .collect()
    }

    fn all(&self) -> Result<Vec<(Code, Role)>> {
        let mut all = Vec::new();
        for (place, _, spec) in self.spec.transforms() {
            let role = Role::Processor { time_mode: spec.time_mode(&place)? };
            all.push((Code::new(&place, &spec.python, &spec.args, &self.setting)?, role));
        }
        for (index, spec) in self.spec.functions.iter().enumerate() {
            let role = Role::Function { kind: spec.kind.unwrap_or_default() };
            all.push((self.without_args(&format!("spec.functions[{index}]"), &spec.python)?, role));
        }
        for output in self.spec.outputs() {
            let role = match output.sink.format.to_lowercase().as_str() {
                "foreach" => Role::Foreach,
                "foreachbatch" => Role::ForeachBatch,
                _ => continue,
            };
            all.push((Code::of_sink(&output.place, &output.sink.options, &self.setting)?, role));
        }
        all.extend(self.listeners()?.into_iter().map(|code| (code, Role::Listener)));
        Ok(all)
    }

    fn function(&self, index: usize, spec: &FunctionSpec) -> Result<Arc<dyn Function>> {
        let place = format!("spec.functions[{index}]");
        Ok(Arc::new(PythonFunction {
            name: spec.name.clone(),
            code: self.without_args(&place, &spec.python)?,
            kind: spec.kind.unwrap_or_default(),
            returns: ddl::parse_type(&spec.returns)
                .map_err(|error| error.at(format_args!("{place}.returns")))?,
            most_rows: spec.max_records_per_batch.map_or(usize::MAX, |most| most.max(1) as usize),
        }))
    }

    fn without_args(&self, place: &str, reference: &str) -> Result<Code> {
        Code::new(place, reference, &OptionMap::default(), &self.setting)
    }
}

/// A checkpoint has one spelling of each schema.
fn respell(variable: &mut StateVariable) -> Result<()> {
    for columns in
        [&mut variable.keys, &mut variable.values].into_iter().filter(|columns| !columns.is_empty())
    {
        *columns = types::columns_ddl(&ddl::parse_columns(columns)?);
    }
    Ok(())
}
