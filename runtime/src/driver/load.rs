//! Where the tasks' time went in a batch, by stage and by task.

use std::time::Duration;

use crate::api::{StageLoad, TaskLoad};
use crate::protocol::{EpochReport, Load};
use crate::query::Query;

/// By the stage's id.
pub fn of_stages(query: &Query, reports: &[EpochReport]) -> Vec<StageLoad> {
    let mut sums = vec![(StageLoad::default(), 0); query.flow.stages.len()];
    for EpochReport { load, .. } in reports {
        let (sum, tasks) = &mut sums[query.stage_id(load.stage)];
        *sum +=
            StageLoad { rows: load.rows, busy: load.busy(), blocked: load.blocked, busiest: Duration::ZERO };
        (sum.busiest, *tasks) = (sum.busiest.max(load.busy()), *tasks + 1);
    }
    let mean = |(sum, tasks): (StageLoad, u32)| StageLoad {
        busy: sum.busy / tasks.max(1),
        blocked: sum.blocked / tasks.max(1),
        ..sum
    };
    sums.into_iter().map(mean).collect()
}

pub fn of_tasks(query: &Query, reports: &[EpochReport]) -> Vec<TaskLoad> {
    let describe = |load: Load| {
        let share =
            |part: Duration| (part.as_secs_f64() / load.elapsed.as_secs_f64().max(1e-6) * 1e4).round() / 1e4;
        TaskLoad {
            stage_id: query.stage_id(load.stage),
            stage: query.stage_name(&query.flow.stages[load.stage]),
            task: load.task,
            busy_share: share(load.busy()),
            back_pressured_share: share(load.blocked),
        }
    };
    let mut loads: Vec<TaskLoad> = reports.iter().map(|report| describe(report.load)).collect();
    loads.sort_by_key(|load| (load.stage_id, load.task));
    loads
}
