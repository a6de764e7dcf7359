use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use arrow::datatypes::DataType;
use flate2::write::GzEncoder;
use rillway_connectors::formats::MOST_RECORD_BYTES;
use rillway_core::source::{Read, ReaderContext, Source};
use rillway_core::{CHUNK_ROWS, CancellationToken, ErrorKind};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

const DAY: u64 = 86_400;

pub fn put(folder: &Path, name: &str, modified_seconds: u64, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = std::fs::File::create(path).unwrap();
    file.write_all(content.as_ref()).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(modified_seconds)).unwrap();
}

pub fn lines(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn files(path: impl AsRef<Path>, options: Value) -> Arc<dyn Source> {
    source("json", Some(schema(&[("id", DataType::Int64)])), merged(json!({"path": path.as_ref()}), options))
        .unwrap()
}

fn batches(path: impl AsRef<Path>, options: Value) -> Vec<Vec<i64>> {
    Run::start(&files(path, options), 1).drain_numbers("id")
}

#[test]
fn files_are_read_by_time_then_name_in_every_shape() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    put(root, "z 100%.json", 1, "\u{feff}{\"id\":1}\r\n\r\n{\"id\":2}\r\n");
    put(root, "a.json", 2, "\n  \n{\"id\":3}");
    put(root, "b.json", 2, "");
    put(root, "c.json.gz", 2, [gzip(&lines([4])), gzip(&lines([5]))].concat());
    for hidden in [".x", "_x", "x._COPYING_", "below/x"] {
        put(root, hidden, 1, lines([99]));
    }
    assert_eq!(batches(root, json!({"maxFilesPerTrigger": 1})), [vec![1, 2], vec![3], vec![], vec![4, 5]]);
    assert_eq!(
        batches(root, json!({"maxFilesPerTrigger": 3, "latestFirst": true})),
        [vec![3, 4, 5], vec![1, 2]]
    );
    assert_eq!(batches(root, json!({"maxBytesPerTrigger": "13b"})), [vec![1, 2], vec![3], vec![4, 5]]);
    assert_eq!(batches(root.join("a.json"), json!({})), [[3]]);
}

#[test]
fn patterns_and_recursion_choose_files() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    for (id, name) in
        (0..).zip(["a1.json", "a2.txt", "b1/x.json", "b2/x.json", "b2/deep/x.json", "_tmp/x.json"])
    {
        put(root, name, id as u64, lines([id]));
    }
    for (pattern, expected) in
        [("*.json", vec![0]), ("*", vec![0, 1, 2, 3]), ("{a,b}[!2]*", vec![0, 2]), ("b?/*/x.*", vec![4])]
    {
        assert_eq!(batches(root.join(pattern), json!({})), [expected], "{pattern}");
    }
    assert_eq!(
        batches(root, json!({"recursiveFileLookup": true, "pathGlobFilter": "*.json"})),
        [[0, 2, 3, 4]]
    );
    assert!(batches(root.join("later/*"), json!({})).is_empty());
}

#[test]
fn a_task_that_ends_early_helps_only_with_its_own_range_and_run() {
    let (folder, rows) = (tempdir().unwrap(), 24_000);
    let text: String = (0..rows).map(|id| format!("{{\"id\":{id:>991}}}\r\n")).collect();
    put(folder.path(), "big.json", 1, text);
    let source = files(folder.path(), json!({}));
    let mut run = Run::start(&source, 1);
    run.refresh().unwrap();
    let range = run.plan().unwrap();
    let reader = |task, may_help, cancel: &CancellationToken| {
        let context =
            ReaderContext { may_help, cancel: cancel.clone(), ..reader_context(source.as_ref(), task, 2) };
        source.reader(context).unwrap()
    };
    let mut other_range = range.clone();
    other_range.end.values_mut().for_each(|offset| offset.next += 1);
    for (may_help, is_same_run, of_slow, is_helped) in [
        (true, true, &range, true),
        (false, true, &range, false),
        (true, false, &range, false),
        (true, true, &other_range, false),
    ] {
        let slow_run = CancellationToken::new();
        let (mut slow, mut quick) =
            (reader(0, may_help, &slow_run), reader(1, may_help, &CancellationToken::new()));
        slow.begin(of_slow).unwrap();
        if !is_same_run {
            slow_run.cancel();
        }
        let mut ids = numbers(&read_range(quick.as_mut(), &range).unwrap(), "id");
        assert_eq!(ids.len() as i64 > rows / 2 + 1, is_helped);
        while is_same_run && let Read::Chunk(chunk) = slow.read(Duration::ZERO).unwrap() {
            ids.extend(numbers(&[chunk], "id"));
        }
        ids.sort_unstable();
        assert!(!is_same_run || ids.into_iter().eq(0..rows));
    }

    // One of a run that has ended has nothing of its own left, and takes nothing of the next run's.
    let ended = CancellationToken::new();
    let mut stuck = reader(1, true, &ended);
    read_range(stuck.as_mut(), &range).unwrap();
    ended.cancel();
    let mut next = reader(0, true, &CancellationToken::new());
    next.begin(&range).unwrap();
    assert!(matches!(stuck.read(Duration::ZERO), Ok(Read::Finished)));
    while !matches!(next.read(Duration::ZERO).unwrap(), Read::Finished) {}
    assert_eq!(next.take_bytes_read(), 12_000_000);
}

#[test]
fn tasks_share_one_file_evenly_wherever_the_cuts_fall() {
    let folder = tempdir().unwrap();
    // Lines of 64 bytes, so that cuts fall on a line's start as well as within it and between CR and LF.
    let rows = 16_400;
    let even: String = (0..rows).map(|id| format!("{{\"id\":{id:>55}}}\r\n")).collect();
    for (shift, tasks) in [(0, 4), (2, 2), (0, 7), (4, 2)] {
        put(folder.path(), "big.json", 1, format!("{}{even}", " ".repeat(shift)));
        put(folder.path(), "cut.json", 2, "");
        let mut run = Run::start(&files(folder.path(), json!({})), tasks);
        run.refresh().unwrap();
        let range = run.plan().unwrap();
        let shares: Vec<Vec<i64>> =
            run.read(&range).unwrap().iter().map(|chunks| numbers(chunks, "id")).collect();
        assert!(shares.iter().all(|share| share.len().abs_diff(rows as usize / tasks) <= 1));
        assert_eq!(shares.concat(), (0..rows).collect::<Vec<_>>());
    }
    put(
        folder.path(),
        "big.json",
        1,
        format!("{{\"id\":1,\"pad\":\"{}\"}}\n{}", "x".repeat(2 << 20), lines([2])),
    );
    assert_eq!(Run::start(&files(folder.path(), json!({})), 5).drain_numbers("id"), [[1, 2]]);
}

#[test]
fn a_whole_file_can_be_one_document_of_many_chunks() {
    let folder = tempdir().unwrap();
    let objects: Vec<Value> = (0..20_000).map(|id| json!({"id": id})).collect();
    put(folder.path(), "a.json", 1, format!("\u{feff}{:#}\n", Value::from(objects)));
    put(folder.path(), "b.json", 2, "\n");
    let chunks = Run::start(&files(folder.path(), json!({"multiLine": true})), 2).drain().unwrap().remove(0);
    assert_eq!(numbers(&chunks, "id"), (0..20_000).collect::<Vec<_>>());
    assert!(chunks.iter().all(|chunk| chunk.batch.num_rows() <= CHUNK_ROWS && chunk.malformed == 0));
}

#[test]
fn seen_files_survive_a_restart_and_a_move_and_expire() {
    let folder = tempdir().unwrap();
    let (first, second) = (folder.path().join("first"), folder.path().join("second"));
    put(&first, "a.json", DAY, lines([1]));
    put(&first, "b.json", 5 * DAY, lines([2]));
    let mut run = Run::start(&files(&first, json!({})), 1);
    assert_eq!(run.drain_numbers("id"), [[1, 2]]);
    assert_eq!(run.state[b"fa.json".as_slice()], [(DAY * 1000).to_be_bytes(), 9u64.to_be_bytes()].concat());

    std::fs::rename(&first, &second).unwrap();
    put(&second, "c.json", 9 * DAY, lines([3]));
    run.restart(&files(&second, json!({})), 1);
    assert_eq!(run.drain_numbers("id"), [[3]]);
    assert_eq!(run.state.keys().collect::<Vec<_>>(), [b"c".as_slice(), b"fb.json", b"fc.json"]);

    // A longer age must not bring the forgotten file back.
    put(&second, "late.json", 3 * DAY, lines([4]));
    let source = files(&second, json!({"maxFileAge": "100d"}));
    run.restart(&source, 1);
    assert_eq!(run.drain_numbers("id"), [[4]]);
    assert!(run.drain_numbers("id").is_empty());
    assert_eq!(source.render(&run.position), json!({"logOffset": 2}));
}

#[test]
fn malformed_records_are_counted_or_named_by_their_line() {
    let folder = tempdir().unwrap();
    let text = format!("{}{{\"id\":\"x\"}}\nnonsense\n", lines(0..100_000));
    for (name, content) in [("a.json", text.clone().into_bytes()), ("b.json.gz", gzip(&text))] {
        put(folder.path(), name, 1, content);
        let run = |mode| Run::start(&files(folder.path().join(name), json!({"mode": mode})), 2).drain();
        let chunks = run("dropMalformed").unwrap().remove(0);
        assert_eq!(chunks.iter().map(|chunk| chunk.malformed).sum::<u64>(), 2);
        assert_eq!(chunks.iter().map(|chunk| chunk.batch.num_rows()).sum::<usize>(), 100_000);
        let error = run("FAILFAST").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadData);
        assert_says(&error, &["`events`", "line 100001 of", name, "field id", "BIGINT", "`mode`"]);
    }
}

#[test]
fn what_cannot_be_read_is_named_with_its_cure() {
    let whole = gzip(&lines(0..100));
    for (name, content, advice) in [
        ("a.json", b"\xff\xfe\0\0".as_slice(), "Save it as UTF-8"),
        ("a.json.zst", b"x", "Use gzip"),
        ("a.json.gz", &whole[..whole.len() - 9], "not a whole gzip file"),
        ("a.json", &whole, "end its name with `.gz`"),
        ("_spark_metadata/0", b"v2", "first line is not `v1`"),
        ("_spark_metadata/1", b"v1", "_spark_metadata/0 is missing"),
    ] {
        let folder = tempdir().unwrap();
        put(folder.path(), name, 1, content);
        assert_says(&Run::start(&files(folder.path(), json!({})), 1).drain().unwrap_err(), &[advice]);
    }
    let folder = tempdir().unwrap();
    let error = block_on(files(folder.path().join("absent"), json!({})).tasks(1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidQuery);
    assert_says(&error, &["spec.sources[0].options.path", "absent` does not exist"]);

    std::fs::File::create(folder.path().join("huge")).unwrap().set_len(2 * MOST_RECORD_BYTES as u64).unwrap();
    assert_says(
        &Run::start(&files(folder.path(), json!({})), 1).drain().unwrap_err(),
        &["line 1 of", "128 MiB"],
    );
}

#[test]
fn a_planned_batch_gives_the_same_rows_or_fails() {
    let folder = tempdir().unwrap();
    put(folder.path(), "a.json", 1, lines([1, 2]));
    let mut run = Run::start(&files(folder.path(), json!({})), 1);
    run.refresh().unwrap();
    let range = run.plan().unwrap();
    put(folder.path(), "a.json", 2, lines([1, 2, 3]));
    assert_eq!(numbers(&run.read(&range).unwrap()[0], "id"), [1, 2]);
    put(folder.path(), "a.json", 2, lines([1]));
    assert_says(&run.read(&range).unwrap_err(), &["shrunk"]);
    std::fs::remove_file(folder.path().join("a.json")).unwrap();
    assert_says(&run.read(&range).unwrap_err(), &["a.json", "ignoreMissingFiles"]);
    run.restart(&files(folder.path(), json!({"ignoreMissingFiles": true})), 1);
    assert!(run.read(&range).unwrap()[0].is_empty());
}
