//! One SELECT, clause by clause.

use rillway_core::{Error, Result};
use sqlparser::ast::{self, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};

use super::Analyzer;
use super::expression::Binder;
use super::generate::Generator;
use super::grouping_sets::GroupBy;
use super::order::{SortKeys, by_position};
use super::scope::{Entry, Relation, Scope, Visibility};
use super::selection::{Selection, ungrouped};
use crate::expr::{Column, Expr};
use crate::functions::generator;
use crate::functions::predicate::condition;
use crate::functions::window::{SESSION, WINDOW};
use crate::logical::{Plan, Step};
use crate::same_name;
use crate::syntax::{parts_of, unsupported};

/// An item of the SELECT list. A generator has several columns, which its aliases may name.
pub(super) struct Item {
    pub value: Expr,
    aliases: Vec<String>,
}

impl Analyzer {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: Option<&ast::OrderBy>) -> Result<Plan> {
        refuse_unsupported_clauses(select)?;
        let mut relation = self.from(&select.from)?;
        for view in &select.lateral_views {
            relation = self.with_generator(relation, &Generator::in_lateral_view(view))?;
        }
        if let Some(filter) = &select.selection {
            relation = self.filter(relation, filter)?;
        }
        let Relation { plan, scope } = relation;
        self.plan_subqueries(&select.projection, &scope)?;
        self.plan_subqueries(&select.group_by, &scope)?;
        self.plan_subqueries(&select.having, &scope)?;
        order_by.map_or(Ok(()), |order_by| self.plan_subqueries(order_by, &scope))?;
        let (window, scope) = self.name_window(&select.group_by, scope)?;
        let items = self.items(&select.projection, &scope)?;
        let mut outputs: Vec<Expr> = items
            .iter()
            .map(|item| generator::parts(&item.value).map_or(&item.value, |(rows, _)| rows).clone())
            .collect();
        let GroupBy { keys, sets } = self.group_by(&select.group_by, window, &scope, &outputs)?;
        let aliases = Scope::of(outputs.clone());
        let having =
            select.having.as_ref().map(|having| self.having(having, &scope, &aliases, &keys)).transpose()?;

        // A plain SELECT can also be sorted by what it does not show.
        let (is_distinct, generates) =
            (matches!(select.distinct, Some(ast::Distinct::Distinct)), items.iter().any(Item::generates));
        let hidden_order = order_by
            .filter(|_| !is_distinct && !generates)
            .map(|order| self.sort_keys(order, &outputs, Some(&scope)))
            .transpose()?;
        outputs.extend(hidden_order.iter().flatten().map(|(key, _)| key.clone()));
        let selection = Selection { keys, outputs, having };
        let (plan, selection) = match sets {
            Some(sets) => self.expand_sets(plan, selection, &sets)?,
            None => (plan, selection),
        };
        let mut plan = self.compute(plan, selection)?;
        if generates {
            plan = self.generate_items(plan, &items)?;
        }
        if is_distinct {
            plan = self.distinct(plan)?;
        }
        plan = select.optimizer_hints.iter().try_fold(plan, |plan, hint| self.hinted(plan, hint))?;
        plan = self.distributed(plan, &select.distribute_by)?;
        match hidden_order {
            Some(order) => Ok(self.sort_by_last_columns(plan, order)),
            None => self.sorted(plan, order_by),
        }
    }

    /// A window in GROUP BY can be read as the column `window` or `session_window`, which hides any other of that
    /// name. Returns its syntax, and itself.
    fn name_window<'a>(
        &self,
        group_by: &'a GroupByExpr,
        mut scope: Scope,
    ) -> Result<(Option<(&'a ast::Expr, Expr)>, Scope)> {
        let GroupByExpr::Expressions(keys, _) = group_by else { return Ok((None, scope)) };
        let name_of = |key: &ast::Expr| match key {
            ast::Expr::Function(call) => {
                [WINDOW, SESSION].into_iter().find(|name| same_name(&parts_of(&call.name).join("."), name))
            }
            _ => None,
        };
        let Some((key, name)) = keys.iter().find_map(|key| Some((key, name_of(key)?))) else {
            return Ok((None, scope));
        };
        let value = self.binder(&scope).bind(key)?.aliased(name);
        scope.hide(name);
        scope.entries.push(Entry { table: None, value: value.clone(), visibility: Visibility::Named });
        Ok((Some((key, value)), scope))
    }

    pub(super) fn items(&self, projection: &[SelectItem], scope: &Scope) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        // An item can read the aliases to its left.
        let mut earlier = Scope::default();
        let plain = |value| Item { value, aliases: Vec::new() };
        for item in projection {
            let binder = Binder { fallback: Some(&earlier), ..self.binder(scope) };
            match item {
                SelectItem::UnnamedExpr(item) => items.push(plain(binder.bind_unaliased(item)?)),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let item = Item {
                        value: binder.bind(expr)?.aliased(alias.value.as_str()),
                        aliases: vec![alias.value.clone()],
                    };
                    earlier
                        .entries
                        .extend(Scope::of((!item.generates()).then(|| item.value.clone())).entries);
                    items.push(item);
                }
                SelectItem::ExprWithAliases { expr, aliases } => {
                    let item = Item {
                        value: binder.bind(expr)?,
                        aliases: aliases.iter().map(|alias| alias.value.clone()).collect(),
                    };
                    if !item.generates() {
                        return Err(Error::invalid(format!(
                            "only a generator such as `explode` takes a list of aliases, and `{expr}` is none."
                        )));
                    }
                    items.push(item);
                }
                SelectItem::Wildcard(options) => {
                    items.extend(except(scope.star(&[])?, options)?.into_iter().map(plain))
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    items.extend(except(scope.star(&parts_of(name))?, options)?.into_iter().map(plain));
                }
                other => return Err(unsupported(format_args!("`{other}`"))),
            }
        }
        if items.is_empty() { Err(Error::invalid("the SELECT has no columns.")) } else { Ok(items) }
    }

    /// The plan has a column for each item, which for a generator holds its rows.
    fn generate_items(&mut self, mut plan: Plan, items: &[Item]) -> Result<Plan> {
        let mut outputs = Vec::new();
        for (item, column) in items.iter().zip(plan.columns.clone()) {
            match generator::parts(&item.value) {
                Some((_, is_outer)) => {
                    let members;
                    (plan, members) = self.generate(plan, column.expr(), is_outer, &item.aliases)?;
                    outputs.extend(members);
                }
                None => outputs.push(column.expr()),
            }
        }
        Ok(self.project(plan, outputs))
    }

    fn group_by(
        &self,
        group_by: &GroupByExpr,
        window: Option<(&ast::Expr, Expr)>,
        scope: &Scope,
        outputs: &[Expr],
    ) -> Result<GroupBy> {
        let (items, modifiers) = match group_by {
            GroupByExpr::All(modifiers) if modifiers.is_empty() => {
                let keys = outputs.iter().filter(|output| !output.has_fold()).cloned().collect();
                return Ok(GroupBy { keys, sets: None });
            }
            GroupByExpr::All(_) => return Err(unsupported("GROUP BY ALL with ROLLUP or CUBE")),
            GroupByExpr::Expressions(items, modifiers) => (items, modifiers),
        };
        let aliases = Scope::of(outputs.to_vec());
        let binder = Binder { fallback: Some(&aliases), ..self.binder(scope) };
        GroupBy::of(items, modifiers, &|key| match &window {
            Some((syntax, window)) if *syntax == key => Ok(window.clone()),
            _ => by_position("GROUP BY", key, outputs).unwrap_or_else(|| binder.bind(key)),
        })
    }

    /// A name is a key's if it can be, then an output's, and else the input's, as inside an aggregate function.
    fn having(&self, having: &ast::Expr, scope: &Scope, aliases: &Scope, keys: &[Expr]) -> Result<Expr> {
        let value = match (Binder { fallback: Some(aliases), ..self.binder(scope) }).bind(having) {
            Ok(value) if ungrouped(&value, keys).is_none() => value,
            _ => Binder { fallback: Some(scope), ..self.binder(aliases) }.bind(having)?,
        };
        condition("HAVING", value)
    }

    fn sort_by_last_columns(&mut self, plan: Plan, order: SortKeys) -> Plan {
        let mut shown: Vec<Expr> = plan.columns.iter().map(Column::expr).collect();
        let keys = shown
            .split_off(shown.len() - order.len())
            .into_iter()
            .zip(order)
            .map(|(column, (_, options))| (column, options));
        self.project(plan.then(Step::Sort(keys.collect())), shown)
    }
}

impl Item {
    fn generates(&self) -> bool {
        generator::parts(&self.value).is_some()
    }
}

fn except(mut values: Vec<Expr>, options: &ast::WildcardAdditionalOptions) -> Result<Vec<Expr>> {
    let all = Scope::of(values.clone());
    for name in options
        .opt_except
        .iter()
        .flat_map(|except| [&except.first_element].into_iter().chain(&except.additional_elements))
    {
        all.resolve(&[&name.value])?;
        values.retain(|value| !same_name(&value.name, &name.value));
    }
    Ok(values)
}

fn refuse_unsupported_clauses(select: &ast::Select) -> Result<()> {
    let clauses = [
        (matches!(select.distinct, Some(ast::Distinct::On(_))), "DISTINCT ON"),
        (!select.cluster_by.is_empty() || !select.sort_by.is_empty(), "CLUSTER BY or SORT BY"),
        (select.qualify.is_some(), "QUALIFY"),
    ];
    clauses
        .into_iter()
        .find(|(is_present, _)| *is_present)
        .map_or(Ok(()), |(_, clause)| Err(unsupported(clause)))
}
