//! A query's stages as a user sees them: their numbers, names, tasks and slots.

use rillway_core::Result;
use rillway_crds::slots::SlotLayout;
use rillway_crds::status::StageStatus;
use rillway_sql::dataflow::{Stage, StageInput, Width};

use super::Query;

/// How many tasks a stage has if neither the manifest nor its source says.
#[derive(Clone, Copy, Debug)]
pub enum Machine {
    /// One process with this many cores.
    Local {
        cores: usize,
    },
    Cluster,
}

impl Query {
    /// The tasks of each stage. A source may have to be asked.
    pub async fn stage_tasks(&self, machine: Machine) -> Result<Vec<usize>> {
        let written = self.spec().shuffle_partitions.map(|count| count as usize);
        let (readers, partitions) = match machine {
            Machine::Local { cores } => (cores, written.unwrap_or(cores)),
            Machine::Cluster => {
                let partitions = written.unwrap_or(self.spec().executor_slots() as usize);
                (partitions, partitions)
            }
        };
        let mut tasks = Vec::new();
        for stage in &self.flow.stages {
            tasks.push(match stage.input {
                StageInput::Source { index, .. } => self.sources[index].connector.tasks(readers).await?,
                StageInput::Shuffle { width: Width::ShufflePartitions, .. } => partitions,
                StageInput::Shuffle { width: Width::Fixed(count), .. } => count,
                StageInput::Shuffle { width: Width::Driver, .. } => 1,
            });
        }
        Ok(tasks)
    }

    /// The stages that run in executors.
    pub fn stage_statuses(&self, stage_tasks: &[usize]) -> Vec<StageStatus> {
        let in_executors =
            self.flow.stages.iter().zip(stage_tasks).filter(|(stage, _)| !stage.runs_in_driver());
        in_executors
            .map(|(stage, tasks)| StageStatus { name: self.stage_name(stage), tasks: *tasks as u32 })
            .collect()
    }

    pub fn slot_layout(&self, stage_tasks: &[usize]) -> SlotLayout {
        let in_slots =
            |(stage, tasks): (&Stage, &usize)| if stage.runs_in_driver() { 0 } else { *tasks as u32 };
        let tasks = self.flow.stages.iter().zip(stage_tasks).map(in_slots).collect();
        SlotLayout::new(
            tasks,
            self.trigger.is_real_time(),
            self.spec().executor_slots(),
            self.spec().max_executors(),
        )
    }

    /// The status lists only the stages that take slots, so those are numbered first.
    pub fn stage_id(&self, index: usize) -> usize {
        let place = |stage: usize| (self.flow.stages[stage].runs_in_driver(), stage);
        (0..self.flow.stages.len()).filter(|other| place(*other) < place(index)).count()
    }

    pub fn stage_name(&self, stage: &Stage) -> String {
        let labels: Vec<&str> = stage.operators().filter_map(|factory| factory.label()).collect();
        match stage.input {
            StageInput::Source { index, .. } => format!("read {}", self.sources[index].name),
            _ if stage.runs_in_driver() => "driver".to_owned(),
            StageInput::Shuffle { .. } if labels.is_empty() => "repartition".to_owned(),
            StageInput::Shuffle { .. } => labels.join(", "),
        }
    }
}
