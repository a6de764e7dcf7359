//! `/*+ REPARTITION(20, key) */` and Spark's other hints.

use rillway_core::{Error, Result};
use rillway_crds::KEY_GROUPS;
use sqlparser::ast;

use super::Analyzer;
use super::scope::Relation;
use super::selection::check_keys;
use crate::logical::{Plan, RepartitionStep, Step};

impl Analyzer {
    /// DISTRIBUTE BY.
    pub(super) fn distributed(&self, plan: Plan, keys: &[ast::Expr]) -> Result<Plan> {
        let Relation { plan, scope } = Relation::of(plan);
        let keys: Vec<_> = keys.iter().map(|key| self.binder(&scope).bind(key)).collect::<Result<_>>()?;
        check_keys(&keys)?;
        Ok(if keys.is_empty() {
            plan
        } else {
            plan.then(Step::Repartition(RepartitionStep { tasks: None, keys }))
        })
    }

    pub(super) fn hinted(&mut self, mut plan: Plan, hints: &ast::OptimizerHint) -> Result<Plan> {
        let is_hint = hints.prefix.is_empty();
        for hint in hints
            .text
            .split(')')
            .map(|hint| hint.trim_start_matches([',', ' ']).trim())
            .filter(|hint| is_hint && !hint.is_empty())
        {
            let (name, args) = hint.split_once('(').unwrap_or((hint, ""));
            let args: Vec<&str> = args
                .split(',')
                .map(|arg| arg.trim().trim_matches('`'))
                .filter(|arg| !arg.is_empty())
                .collect();
            match name.trim().to_uppercase().as_str() {
                "REPARTITION" | "COALESCE" | "REBALANCE" => plan = repartitioned(plan, &args)?,
                // A static table is always broadcast.
                "BROADCAST" | "BROADCASTJOIN" | "MAPJOIN" => {}
                other => self.warnings.push(format!("The hint `{other}` has no effect.")),
            }
        }
        Ok(plan)
    }
}

fn repartitioned(plan: Plan, args: &[&str]) -> Result<Plan> {
    let count = args.first().and_then(|first| first.parse::<i64>().ok());
    let tasks = count.map(|count| usize::try_from(count).unwrap_or(0));
    if tasks.is_some_and(|tasks| !(1..=KEY_GROUPS).contains(&tasks)) {
        return Err(Error::invalid(format!(
            "a hint asks for {} partitions, which is not from 1 to {KEY_GROUPS}.",
            args[0]
        )));
    }
    let Relation { plan, scope } = Relation::of(plan);
    let keys = args[usize::from(tasks.is_some())..]
        .iter()
        .map(|name| scope.resolve(&[name]))
        .collect::<Result<_>>()?;
    Ok(plan.then(Step::Repartition(RepartitionStep { tasks, keys })))
}
