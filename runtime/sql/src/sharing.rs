//! Decides which sinks share a stateful step. Each must get the rows that it would get alone, so two share one only
//! if the same rows move the watermarks of both. Otherwise each has a copy.

use std::collections::{BTreeMap, BTreeSet};

use rillway_core::operator::COPY_MARK;
use rillway_core::{Error, Result};
use rillway_crds::spec::OutputMode;

use crate::expr::Expr;
use crate::logical::{Plan, StateId, Step};
use crate::pushdown::push_filters;

/// A sink with the plan of its rows.
#[derive(Clone)]
pub struct Branch {
    pub name: String,
    pub mode: OutputMode,
    pub plan: Plan,
    /// Empty until [`separate`] has run.
    pub timing: Timing,
}

/// Each watermark's name, with the conditions that rows meet before they move it.
pub type Timing = BTreeSet<(String, Vec<String>)>;

fn timing_of(plan: &Plan) -> Timing {
    let conditions = |plan: &Plan| match &plan.node.step {
        Step::Filter(conditions) => conditions.iter().map(Expr::signature).collect(),
        _ => Vec::new(),
    };
    let of_watermark = |plan: &Plan| match &plan.node.step {
        Step::Watermark(watermark) => {
            Some((watermark.name.clone(), plan.streaming().into_iter().flat_map(conditions).collect()))
        }
        _ => None,
    };
    plan.streaming().into_iter().filter_map(of_watermark).collect()
}

/// The states that are read more than once.
pub fn shared_states<'a>(plans: impl IntoIterator<Item = &'a Plan>) -> BTreeSet<StateId> {
    let mut seen = BTreeSet::new();
    let states = plans.into_iter().flat_map(Plan::streaming).filter_map(Plan::state);
    states.filter(|state| !seen.insert(*state)).cloned().collect()
}

/// Names the copies, and pushes each branch's filters down as far as what it still shares allows.
pub fn separate(branches: &[Branch]) -> Result<Vec<Branch>> {
    check_modes(branches)?;
    let shared = shared_states(branches.iter().map(|branch| &branch.plan));
    let mut readers: BTreeMap<StateId, Vec<Reader>> = BTreeMap::new();
    for branch in branches {
        let together = push_filters(&branch.plan, &shared)?;
        let alone = push_filters(&branch.plan, &shared_states([&branch.plan]))?;
        let timing = Some(timing_of(&together)).filter(|timing| *timing == timing_of(&alone));
        for step in together.streaming() {
            if let Some(state) = step.state().filter(|state| shared.contains(*state)) {
                let own = timing_of(step);
                // A step that no watermark reaches is the same for everyone.
                let timing = if own.is_empty() { Some(own.clone()) } else { timing.clone() };
                let reader = Reader { is_foreign: timing != Some(own), sink: &branch.name, timing };
                readers.entry(state.clone()).or_default().push(reader);
            }
        }
    }
    readers.values_mut().for_each(|readers| readers.sort());
    let renamed = |branch: &Branch| {
        let owner = |state: &str| owner_of_copy(readers.get(state)?, &branch.name);
        branch.plan.with_states_renamed(&|state| owner(state).map(|sink| format!("{state}{COPY_MARK}{sink}")))
    };
    let plans: Vec<Plan> = branches.iter().map(renamed).collect();
    let shared = shared_states(&plans);
    (branches.iter().zip(&plans))
        .map(|(branch, plan)| {
            push_filters(plan, &shared).map(|plan| Branch {
                timing: timing_of(&plan),
                plan,
                ..branch.clone()
            })
        })
        .collect()
}

/// The first in this order keeps the state's own name, whatever the order of the sinks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reader<'a> {
    /// Whether more than the step's own input decides the sink's watermark.
    is_foreign: bool,
    sink: &'a str,
    /// None if the sink's filters must pass through the step, so that it can share with no other.
    timing: Option<Timing>,
}

/// The sink after which the copy that `sink` reads is named. None for the original.
fn owner_of_copy<'a>(readers: &[Reader<'a>], sink: &str) -> Option<&'a str> {
    let own = readers.iter().find(|reader| reader.sink == sink)?;
    let is_peer =
        |reader: &Reader| reader.sink == sink || (own.timing.is_some() && reader.timing == own.timing);
    readers.iter().position(is_peer).filter(|first| *first > 0).map(|first| readers[first].sink)
}

fn check_modes(branches: &[Branch]) -> Result<()> {
    let mut modes = BTreeMap::new();
    for Branch { mode, plan, .. } in branches {
        let mut states = plan.streaming().into_iter().filter_map(Plan::state);
        if let Some(state) = states.find(|state| *modes.entry(*state).or_insert(mode) != mode) {
            return Err(Error::invalid(format!(
                "spec.sinks: the stateful step `{state}` feeds sinks of two output modes. Give them one mode, or each a view of its own."
            )));
        }
    }
    Ok(())
}
