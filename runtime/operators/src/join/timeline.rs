//! One key's rows of one side, in order.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A row's time, and a sequence number that tells rows of one time apart.
pub type Moment = (i64, i64);

/// Most keys have a few rows, for which a list is far cheaper than a tree.
const MOST_IN_A_LIST: usize = 32;

pub enum Timeline<T> {
    Few(Vec<(Moment, T)>),
    Many(BTreeMap<Moment, T>),
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl<T> Timeline<T> {
    pub fn insert(&mut self, moment: Moment, row: T) {
        match self {
            Self::Few(rows) if rows.len() < MOST_IN_A_LIST => {
                rows.insert(rows.partition_point(|(other, _)| *other < moment), (moment, row));
            }
            Self::Few(rows) => *self = Self::Many(rows.drain(..).chain([(moment, row)]).collect()),
            Self::Many(rows) => drop(rows.insert(moment, row)),
        }
    }

    pub fn get_mut(&mut self, moment: Moment) -> Option<&mut T> {
        match self {
            Self::Few(rows) => rows.iter_mut().find(|(other, _)| *other == moment).map(|(_, row)| row),
            Self::Many(rows) => rows.get_mut(&moment),
        }
    }

    pub fn remove(&mut self, moment: Moment) -> Option<T> {
        let (row, is_empty) = match self {
            Self::Few(rows) => {
                (rows.remove(rows.iter().position(|(other, _)| *other == moment)?).1, rows.is_empty())
            }
            Self::Many(rows) => (rows.remove(&moment)?, rows.is_empty()),
        };
        if is_empty {
            *self = Self::default();
        }
        Some(row)
    }

    pub fn range(&self, moments: RangeInclusive<Moment>) -> impl Iterator<Item = (Moment, &T)> {
        let (few, many) = match self {
            _ if moments.is_empty() => (&[][..], None),
            Self::Few(rows) => (&rows[..], None),
            Self::Many(rows) => (&[][..], Some(rows.range(moments.clone()))),
        };
        let few = few.iter().filter(move |(moment, _)| moments.contains(moment));
        few.map(|(moment, row)| (*moment, row))
            .chain(many.into_iter().flatten().map(|(moment, row)| (*moment, row)))
    }
}
