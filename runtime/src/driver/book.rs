//! The record that is durable, or is about to be, and how commits and snapshots change it. No I/O.

use std::collections::BTreeMap;

use chrono::Utc;
use rillway_core::key_group::KeyGroups;
use rillway_crds::checkpoint::Retain;
use rillway_crds::spec::OptionMap;
use rillway_storage::contents::{Contents, StateFile};
use rillway_storage::record::{Commit, Kept, Pending, PlannedBatch, Record};
use rillway_storage::retention::{self, Judged};
use rillway_storage::snapshot::Snapshot;

use crate::protocol::{Holder, SaveReport, SnapshotOrder};
use crate::query::Query;

pub struct Book {
    pub record: Record,
    retain: Retain,
    /// By sink, as they were written.
    options: BTreeMap<String, OptionMap>,
    shards: Vec<Shard>,
    /// The files that have come in since the last judgement.
    arrived: Vec<String>,
}

/// One task's part of one state.
struct Shard {
    holder: Holder,
    groups: KeyGroups,
    worker: usize,
    /// The changes that its last whole snapshot left.
    settled: u64,
    in_hand: Option<Snapshot>,
}

impl Shard {
    fn new(holder: Holder, groups: KeyGroups, worker: usize) -> Self {
        Self { holder, groups, worker, settled: 0, in_hand: None }
    }
}

impl Book {
    /// A snapshot is made where its state's task runs, and a source's in the driver.
    pub fn open(query: &Query, record: Record, placement: &[Vec<usize>]) -> Self {
        let of_source = |name: &String| Shard::new(Holder::Source(name.clone()), KeyGroups::ALL, 0);
        let mut shards: Vec<Shard> = record.sources.keys().map(of_source).collect();
        for (stage, workers) in query.flow.stages.iter().zip(placement) {
            for state in stage.operators().filter_map(|factory| factory.state()) {
                shards.extend(workers.iter().enumerate().map(|(task, worker)| {
                    Shard::new(
                        Holder::State(state.id.clone()),
                        KeyGroups::owned_by(task, workers.len()),
                        *worker,
                    )
                }));
            }
        }
        let options =
            query.spec().outputs().map(|output| (output.name.to_lowercase(), output.sink.options.clone()));
        Self {
            record,
            retain: query.checkpointing.retain,
            options: options.collect(),
            shards,
            arrived: Vec::new(),
        }
    }

    pub fn plan(&mut self, batch: PlannedBatch) {
        self.record.planned.push(batch);
    }

    /// Takes in the ledger's record as it was at a barrier, and the files that were saved there.
    pub fn commit(&mut self, mut cut: Record, saved: Vec<SaveReport>) {
        let record = &mut self.record;
        for (name, source) in &mut cut.sources {
            source.contents.files =
                record.sources.remove(name).map(|old| old.contents.files).unwrap_or_default();
        }
        for (id, state) in &mut cut.state {
            // A state that was converted has been logged anew.
            let old = record.state.remove(id).filter(|old| old.schema == state.schema);
            state.contents.files = old.map(|old| old.contents.files).unwrap_or_default();
        }
        (record.sources, record.state, record.sinks) = (cut.sources, cut.state, cut.sinks);
        record.committed = cut.committed.map(|commit| Commit { time: Utc::now(), ..commit });
        record.next_batch_id = cut.next_batch_id;
        record.planned.retain(|batch| batch.batch_id >= cut.next_batch_id);
        for SaveReport { files, parts, .. } in saved {
            for (holder, files) in files {
                self.arrived.extend(files.iter().map(|file| file.path.clone()));
                contents_of(&mut self.record, &holder).files.extend(files);
            }
            parts.into_iter().for_each(|(sink, parts)| self.add_output(sink, parts));
        }
        self.record.contents_mut().for_each(Contents::drop_ended_files);
    }

    fn add_output(&mut self, sink: String, parts: Vec<serde_json::Value>) {
        let options = self.options.get(&sink).cloned().unwrap_or_default();
        let output = self.record.outputs.entry(sink).or_default();
        output.next += u64::from(output.pending.is_none());
        output.pending.get_or_insert(Pending { options, parts: Vec::new() }).parts.extend(parts);
    }

    /// The record is about to be written under this number, and commits a batch.
    pub fn keep(&mut self, number: u64) {
        if let Some(Commit { batch_id, time }) = self.record.committed {
            retention::keep(&mut self.record.kept, Kept { batch_id, time, record: number }, self.retain);
        }
    }

    /// The record has been written under this number, and the fence checked.
    pub fn judge(&mut self, number: u64) -> Judged {
        let in_hand = self.shards.iter().flat_map(|shard| &shard.in_hand);
        Judged {
            number,
            kept: self.record.kept.iter().map(|kept| kept.record).collect(),
            named: self.record.files().map(|file| file.path.clone()).collect(),
            dropped: std::mem::take(&mut self.arrived),
            in_use: in_hand
                .flat_map(|snapshot| &snapshot.stretch.files)
                .map(|file| file.path.clone())
                .collect(),
        }
    }

    /// Each counts as in hand until it is [taken in](Self::take_snapshot).
    pub fn choose_snapshots(&mut self) -> Vec<SnapshotOrder> {
        let mut orders = Vec::new();
        for (index, shard) in self.shards.iter_mut().enumerate().filter(|(_, shard)| shard.in_hand.is_none())
        {
            shard.in_hand =
                Snapshot::choose(contents_of(&mut self.record, &shard.holder), shard.groups, shard.settled);
            let order = |snapshot| SnapshotOrder { shard: index, worker: shard.worker, snapshot };
            orders.extend(shard.in_hand.clone().map(order));
        }
        orders
    }

    pub fn take_snapshot(&mut self, shard: usize, files: Vec<StateFile>) {
        let shard = &mut self.shards[shard];
        let Some(Snapshot { groups, stretch, is_whole, .. }) = shard.in_hand.take() else { return };
        if is_whole {
            shard.settled = files.iter().map(|file| file.changes).sum();
        }
        self.arrived.extend(files.iter().map(|file| file.path.clone()));
        contents_of(&mut self.record, &shard.holder).replace(groups, &stretch.files, files);
    }
}

fn contents_of<'a>(record: &'a mut Record, holder: &Holder) -> &'a mut Contents {
    match holder {
        Holder::Source(name) => &mut record.sources.entry(name.clone()).or_default().contents,
        Holder::State(id) => &mut record.state.entry(id.clone()).or_default().contents,
    }
}
