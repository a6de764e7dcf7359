//! Items in the order in which they come due. Times are whole milliseconds, so a busy stream's items share them.

use std::collections::BTreeMap;

use rillway_core::entries::Due;
use rillway_core::operator::Watermark;

use crate::BLOCK_OVERHEAD;

pub struct DueQueue<T> {
    by_due: BTreeMap<Due, Vec<T>>,
    items: usize,
}

impl<T> Default for DueQueue<T> {
    fn default() -> Self {
        Self { by_due: BTreeMap::new(), items: 0 }
    }
}

impl<T> DueQueue<T> {
    #[inline]
    pub fn push(&mut self, due: Due, item: T) {
        if !due.is_never() {
            self.by_due.entry(due).or_default().push(item);
            self.items += 1;
        }
    }

    pub fn take_due(&mut self, watermark: Watermark) -> Vec<T> {
        let mut due = Vec::new();
        while let Some(first) = self.by_due.first_entry().filter(|first| first.key().has_come(watermark)) {
            due.append(&mut first.remove());
        }
        self.items -= due.len();
        due
    }

    pub fn iter(&self) -> impl Iterator<Item = (Due, &T)> {
        self.by_due.iter().flat_map(|(due, items)| items.iter().map(|item| (*due, item)))
    }

    pub fn memory_bytes(&self) -> usize {
        let each_time = 2 * size_of::<(Due, Vec<T>)>() + 3 * size_of::<T>() + BLOCK_OVERHEAD;
        self.items * size_of::<T>() * 3 / 2 + self.by_due.len() * each_time
    }
}
