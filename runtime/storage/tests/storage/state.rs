//! A task's store, its snapshots and its restores, against a map.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::operator::Watermark;
use rillway_core::state::{Spilled, StateStore};
use rillway_storage::budget::Budget;
use rillway_storage::changelog::Logged;
use rillway_storage::contents::{Contents, StateFile};
use rillway_storage::journal::{Journal, Sealed};
use rillway_storage::location::Location;
use rillway_storage::snapshot::Snapshot;
use rillway_storage::task_store::TaskStore;
use rillway_storage::upload::Uploader;

use crate::support::{in_memory, read, waiter};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Due)>;

fn journal(location: &Location) -> Journal {
    Journal::new(1, KeyGroups::ALL, 1 << 10, Uploader::new(location, waiter(), 1 << 20))
}

fn seal(journal: &mut Journal) -> Vec<StateFile> {
    let Sealed { files, uploads } = journal.seal().unwrap();
    waiter().wait(uploads.finish()).unwrap().unwrap();
    files
}

fn store(memory: u64) -> TaskStore {
    TaskStore::new(Rc::new(RefCell::new(journal(&in_memory()))), Budget::new(Some(memory), 1, 1))
}

fn model_of(entries: &Entries) -> Model {
    entries.iter().map(|entry| (entry.key.to_vec(), (entry.value.to_vec(), entry.due))).collect()
}

fn visited(store: &mut TaskStore, which: Spilled) -> Model {
    let (mut all, mut count) = (Model::new(), 0);
    let mut visit = |entries: &Entries| {
        count += entries.len();
        all.extend(model_of(entries));
        Ok(())
    };
    store.visit(which, &mut visit).unwrap();
    assert_eq!(all.len(), count, "an entry was shown twice");
    all
}

#[test]
fn spilled_entries_come_back_once_by_key_by_prefix_or_by_time() {
    for seed in 0..4 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (mut store, mut model, mut unsent) = (store(1 << 20), Model::new(), BTreeSet::new());
        for time in 0..40 {
            for _ in 0..50 {
                let key = vec![random.random_range(0..20), random.random_range(0..20)];
                let due = if random.random_bool(0.2) {
                    Due::NEVER
                } else {
                    Due(time + random.random_range(-2..10))
                };
                let (value, is_unsent) = (vec![random.random()], random.random_bool(0.3));
                if let std::collections::btree_map::Entry::Vacant(vacant) = model.entry(key.clone()) {
                    store
                        .spill(
                            Entry { group: KeyGroup::of(&key[..1]), key: &key, value: &value, due },
                            is_unsent,
                        )
                        .unwrap();
                    unsent.extend(is_unsent.then(|| key.clone()));
                    vacant.insert((value, due));
                }
            }
            let prefix = [random.random_range(0..20)];
            let expected: Model = model.extract_if(.., |key, _| key[0] == prefix[0]).collect();
            assert_eq!(model_of(&store.take_prefixed(&[&prefix]).unwrap()), expected);

            let marked = std::mem::take(&mut unsent);
            let expected: Model = model.clone().into_iter().filter(|(key, _)| marked.contains(key)).collect();
            assert_eq!(visited(&mut store, Spilled::Unsent), expected);

            let expected: Model = model.extract_if(.., |_, (_, due)| due.0 <= time).collect();
            assert_eq!(model_of(&store.take_due(Watermark(time)).unwrap()), expected);
            assert!(store.take_due(Watermark(time)).unwrap().is_empty());
            assert_eq!(store.spilled_entries(), model.len() as u64);
        }
        assert_eq!(visited(&mut store, Spilled::All), model);
    }
}

/// Commits, rescales and makes snapshots that land some commits later.
#[test]
fn snapshots_and_dropped_files_never_change_the_state() {
    for seed in 0..6 {
        let (random, location) = (&mut StdRng::seed_from_u64(seed), in_memory());
        let (mut journal, mut contents, mut model) = (journal(&location), Contents::default(), Model::new());
        let (mut in_hand, mut made) = (None::<(Snapshot, Vec<StateFile>)>, 0);
        for time in 0..150 {
            for _ in 0..random.random_range(1..30) {
                let key = vec![random.random_range(0..200)];
                let ends = if seed % 2 == 0 && key[0] < 50 {
                    Due::NEVER
                } else {
                    Due(time + random.random_range(1..30))
                };
                let due = model.get(&key).map_or(ends, |(_, due)| ends.max(*due));
                let value =
                    (!model.contains_key(&key) || random.random_bool(0.7)).then(|| vec![random.random()]);
                journal.push(KeyGroup::of(&key), Logged { key: &key, value: value.as_deref(), due }).unwrap();
                match value {
                    Some(value) => model.insert(key, (value, due)),
                    // Like an operator's, a deleted key comes back only with a time that is no earlier.
                    None => model.insert(key, (Vec::new(), due)),
                };
            }
            model.retain(|_, (_, due)| due.0 > time);
            contents.files.extend(seal(&mut journal));
            contents.horizon = Some(Watermark(time));
            // Too high a count makes a snapshot copy changes instead of merging them, which must be right too.
            contents.entries = if random.random_bool(0.3) { 1 << 20 } else { 0 };
            contents.drop_ended_files();
            if let Some((snapshot, files)) = in_hand.take_if(|_| random.random_bool(0.5)) {
                contents.replace(snapshot.groups, &snapshot.stretch.files, files);
                made += 1;
            }
            let tasks = random.random_range(1..4);
            let groups = KeyGroups::owned_by(random.random_range(0..tasks), tasks);
            if let (None, Some(snapshot)) = (&in_hand, Snapshot::choose(&contents, groups, 0)) {
                let files = snapshot.write(&location, 1, &waiter(), &Budget::new(None, 1, 1)).unwrap();
                in_hand = Some((snapshot, files));
            }
            let live = model.iter().filter(|(_, (value, _))| !value.is_empty());
            let live: Vec<_> = live.map(|(key, (value, _))| (key.clone(), value.clone())).collect();
            assert_eq!(read(&location, &contents).unwrap(), live, "seed {seed} at {time}");
        }
        assert!(
            made > 3 && contents.files.len() < 100,
            "{made} snapshots left {} files",
            contents.files.len()
        );
    }
}

#[test]
fn any_number_of_tasks_share_a_state_out_in_memory_or_on_disk() {
    let location = in_memory();
    let mut journal = journal(&location);
    let keys: Vec<[u8; 4]> = (0..3000u32).map(u32::to_be_bytes).collect();
    for key in &keys {
        journal.push(KeyGroup::of(key), Logged { key, value: Some(key), due: Due::NEVER }).unwrap();
    }
    let contents = Contents { files: seal(&mut journal), ..Contents::default() };
    assert!(contents.files.len() > 20, "a journal cuts its changes into slices");
    for (memory, spills) in [(1 << 30, false), (1 << 16, true)] {
        let mut found = Vec::new();
        for groups in (0..3).map(|task| KeyGroups::owned_by(task, 3)) {
            let mut store = store(memory);
            let mut entries = store.restore(&location, &contents.of(groups), None, &waiter()).unwrap();
            assert_eq!((entries.is_empty(), store.spilled_entries() > 0), (spills, spills));
            entries.push(store.take(&keys.iter().map(|key| &key[..]).collect::<Vec<_>>()).unwrap());
            found.extend(entries.iter().flat_map(Entries::iter).map(|entry| entry.value.to_vec()));
        }
        found.sort();
        assert_eq!(found, keys);
    }
}

#[test]
fn changes_are_sent_ahead_only_from_a_quarter_of_a_slice() {
    let files = |value_bytes: usize| {
        let journal = Rc::new(RefCell::new(journal(&in_memory())));
        let mut store = TaskStore::new(journal.clone(), Budget::new(Some(1 << 20), 1, 1));
        for key in [b"a", b"b"] {
            let value = &vec![0; value_bytes];
            store.put(Entry { group: KeyGroup::of(key), key, value, due: Due::NEVER }).unwrap();
            store.send_ahead().unwrap();
        }
        seal(&mut journal.borrow_mut()).iter().map(|file| file.changes).collect::<Vec<_>>()
    };
    assert_eq!([files(10), files(300)], [vec![2], vec![1, 1]]);
}

#[test]
fn a_state_that_only_grows_is_not_rewritten_and_a_wasteful_one_is() {
    let file = |number: u64| StateFile {
        path: number.to_string(),
        key_groups: KeyGroups::ALL,
        bytes: 2 << 20,
        checksum: 0,
        changes: 1000,
        due: Due::NEVER,
    };
    let choose = |entries, settled| {
        let contents = Contents { entries, horizon: None, files: (0..100).map(file).collect() };
        Snapshot::choose(&contents, KeyGroups::ALL, settled).map(|snapshot| snapshot.stretch.files.len())
    };
    assert_eq!([choose(100_000, 0), choose(1000, 0), choose(1000, 100_000)], [None, Some(100), None]);
}
