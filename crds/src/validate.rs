//! The checks that need no planning. The CRD's CEL rules repeat those that the API server can make.

use std::time::Duration;

use crate::checkpoint::Checkpointing;
use crate::driver::OPERATORS_VARIABLES;
use crate::fields::{check_count, read_interval, read_positive_interval};
use crate::python::check_reference;
use crate::restart::RestartPolicy;
use crate::spec::{OptionMap, OutputMode, StreamingQuerySpec, TableSpec, TriggerSpec, WatermarkSpec};
use crate::template::{DRIVER, EXECUTOR};
use crate::{KEY_GROUPS, Refusal, rules};

const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);

/// A trigger with its defaults filled in and its intervals read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    ProcessingTime(Duration),
    AvailableNow,
    Once,
    RealTime { checkpoint_interval: Duration },
}

impl Trigger {
    pub fn of(spec: &StreamingQuerySpec) -> Result<Self, Refusal> {
        let Some(TriggerSpec { processing_time, available_now, once, real_time }) = spec.trigger.clone()
        else {
            return Ok(Self::ProcessingTime(Duration::ZERO));
        };
        match (processing_time, available_now, once, real_time) {
            (Some(text), None, None, None) => {
                read_interval("spec.trigger.processingTime", &text).map(Self::ProcessingTime)
            }
            (None, Some(_), None, None) => Ok(Self::AvailableNow),
            (None, None, Some(_), None) => Ok(Self::Once),
            (None, None, None, Some(real_time)) => {
                let place = "spec.trigger.realTime.checkpointInterval";
                let given = read_positive_interval(place, real_time.checkpoint_interval.as_deref())?;
                Ok(Self::RealTime { checkpoint_interval: given.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL) })
            }
            _ => Err(Refusal::new("spec.trigger", rules::ONE_TRIGGER)),
        }
    }

    pub fn is_real_time(self) -> bool {
        matches!(self, Self::RealTime { .. })
    }

    /// The longest that it waits between two batches while there is input.
    pub fn interval(self) -> Duration {
        match self {
            Self::ProcessingTime(interval) | Self::RealTime { checkpoint_interval: interval } => interval,
            Self::AvailableNow | Self::Once => Duration::ZERO,
        }
    }

    /// Whether the query ends by itself.
    pub fn is_finite(self) -> bool {
        matches!(self, Self::AvailableNow | Self::Once)
    }
}

pub fn validate(spec: &StreamingQuerySpec) -> Result<(), Refusal> {
    if spec.sources.is_empty() {
        return Err(Refusal::new("spec.sources", "a query needs at least one source."));
    }
    check_names(spec)?;
    check_env(spec)?;
    check_python(spec)?;
    for (index, files) in spec.files.iter().enumerate() {
        files.check(&format!("spec.files[{index}]"))?;
    }
    for (index, source) in spec.sources.iter().enumerate() {
        check_options(&format!("spec.sources[{index}].options"), &source.options)?;
        check_watermark(&format!("spec.sources[{index}]"), source.watermark.as_ref())?;
    }
    for (index, view) in spec.views.iter().enumerate() {
        check_watermark(&format!("spec.views[{index}]"), view.watermark.as_ref())?;
        let steps = [view.sql.is_some(), view.drop_duplicates.is_some(), view.transform_with_state.is_some()];
        if steps.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(Refusal::new(format!("spec.views[{index}]"), rules::ONE_STEP));
        }
    }
    for (index, table) in spec.tables.iter().enumerate() {
        check_options(&format!("spec.tables[{index}].options"), &table.options)?;
        refresh_interval(index, table)?;
    }
    check_outputs(spec)?;
    if let Some(checkpoint) = &spec.checkpoint {
        check_options("spec.checkpoint.options", &checkpoint.options)?;
    }
    if spec.checkpoint_location().is_some_and(|location| location.trim().is_empty()) {
        return Err(Refusal::new(
            "spec.checkpoint.location",
            "it is empty. Give a URL or a path, or leave it out.",
        ));
    }
    if Checkpointing::of(spec.checkpoint.as_ref())?.async_progress.is_some() && Trigger::of(spec)?.is_finite()
    {
        return Err(Refusal::new("spec.checkpoint.asyncProgress", rules::PROGRESS_NEEDS_TIME));
    }
    for role in [DRIVER, EXECUTOR] {
        let (resources, template) = spec.pod_settings(role);
        resources.map(|resources| resources.check(&format!("spec.{role}.resources"))).transpose()?;
        template.map(|template| template.read(role)).transpose()?;
    }
    RestartPolicy::of(spec.restart.as_ref())?;
    check_count("spec.shufflePartitions", spec.shuffle_partitions, KEY_GROUPS as u32)?;
    check_count("spec.executor.slots", Some(spec.executor_slots()), KEY_GROUPS as u32)?;
    check_count("spec.executor.maxCount", spec.max_executors(), i32::MAX as u32)
}

/// How often the table with this index is read again, if it is.
pub fn refresh_interval(index: usize, table: &TableSpec) -> Result<Option<Duration>, Refusal> {
    let place = format!("spec.tables[{index}].refreshInterval");
    read_positive_interval(&place, table.refresh_interval.as_deref())
}

fn check_outputs(spec: &StreamingQuerySpec) -> Result<(), Refusal> {
    let is_real_time = Trigger::of(spec)?.is_real_time();
    match (&spec.sql, &spec.sink) {
        (Some(_), None) => return Err(Refusal::new("spec.sink", rules::SQL_AND_SINK)),
        (None, sink) if sink.is_some() || spec.sinks.is_empty() => {
            return Err(Refusal::new("spec.sql", rules::SQL_AND_SINK));
        }
        _ => {}
    }
    for output in spec.outputs() {
        check_options(&format!("{}.options", output.place), &output.sink.options)?;
        if is_real_time && output.sink.output_mode == Some(OutputMode::Complete) {
            return Err(Refusal::new(format!("{}.outputMode", output.place), rules::COMPLETE_NEEDS_BATCHES));
        }
    }
    Ok(())
}

fn check_names(spec: &StreamingQuerySpec) -> Result<(), Refusal> {
    let sources =
        spec.sources.iter().enumerate().map(|(i, source)| (format!("spec.sources[{i}]"), &*source.name));
    let tables = spec.tables.iter().enumerate().map(|(i, table)| (format!("spec.tables[{i}]"), &*table.name));
    let views = || spec.views.iter().enumerate().map(|(i, view)| (format!("spec.views[{i}]"), view));
    let observations =
        views().filter_map(|(place, view)| Some((place + ".observe", &*view.observe.as_ref()?.name)));
    check_unique(
        "source, table or view",
        sources.chain(tables).chain(views().map(|(place, view)| (place, &*view.name))),
    )?;
    check_unique("set of metrics", observations)?;
    check_unique("sink", spec.outputs().map(|output| (output.place, output.name)))
}

fn check_unique<'a>(kind: &str, names: impl Iterator<Item = (String, &'a str)>) -> Result<(), Refusal> {
    let mut taken = Vec::new();
    for (place, name) in names {
        if name.trim().is_empty() {
            return Err(Refusal::new(place + ".name", "the name is empty."));
        }
        if taken.contains(&name.to_lowercase()) {
            return Err(Refusal::new(place + ".name", format!("another {kind} is already named `{name}`.")));
        }
        taken.push(name.to_lowercase());
    }
    Ok(())
}

fn check_python(spec: &StreamingQuerySpec) -> Result<(), Refusal> {
    for (place, _, transform) in spec.transforms() {
        check_reference(&format!("{place}.python"), &transform.python)?;
        transform.time_mode(&place)?;
    }
    for (index, function) in spec.functions.iter().enumerate() {
        check_reference(&format!("spec.functions[{index}].python"), &function.python)?;
    }
    for (index, listener) in spec.listeners.iter().enumerate() {
        check_reference(&format!("spec.listeners[{index}].python"), &listener.python)?;
    }
    let functions = spec.functions.iter().enumerate();
    check_unique("function", functions.map(|(i, function)| (format!("spec.functions[{i}]"), &*function.name)))
}

fn check_env(spec: &StreamingQuerySpec) -> Result<(), Refusal> {
    for (index, variable) in spec.env.iter().enumerate() {
        let name = variable.name.as_str();
        let problem =
            if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=') {
                "a variable's name is printable ASCII without `=`.".to_owned()
            } else if OPERATORS_VARIABLES.contains(&name) {
                format!("the operator sets `{name}` itself. Choose another name.")
            } else if spec.env[..index].iter().any(|earlier| earlier.name == name) {
                format!("`{name}` is set twice.")
            } else if variable.value.as_ref().is_some_and(|value| !value.is_empty())
                && variable.value_from.is_some()
            {
                format!("`{name}` has both `value` and `valueFrom`. Keep one.")
            } else {
                continue;
            };
        return Err(Refusal::new(format!("spec.env[{index}]"), problem));
    }
    match spec.env_from.iter().position(|from| from.secret_ref.is_some() == from.config_map_ref.is_some()) {
        Some(index) => Err(Refusal::new(
            format!("spec.envFrom[{index}]"),
            "set exactly one of `secretRef` and `configMapRef`.",
        )),
        None => Ok(()),
    }
}

fn check_options(place: &str, options: &OptionMap) -> Result<(), Refusal> {
    match options.0.iter().find(|(_, value)| value.is_null() || value.is_array() || value.is_object()) {
        Some((name, _)) => Err(Refusal::new(
            format!("{place}.{name}"),
            "an option is a string, a number or a boolean. Put JSON in quotes.",
        )),
        None => Ok(()),
    }
}

fn check_watermark(place: &str, watermark: Option<&WatermarkSpec>) -> Result<(), Refusal> {
    watermark.map_or(Ok(()), |watermark| {
        read_interval(&format!("{place}.watermark.delay"), &watermark.delay).map(drop)
    })
}
