use std::sync::Arc;

use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};
use rillway_core::{ErrorKind, Result};
use rillway_storage::checkpoint::Checkpoint;
use rillway_storage::location::Location;
use rillway_storage::log::Log;
use rillway_storage::record::{Commit, Record};
use rillway_storage::runs::Owner;

use crate::faulty_store::{Fault, FaultyStore};

const FIRST_RECORD: &str = "q/log/00000000000000000000";

fn owner(name: &str, uid: &str, generation: i64) -> Owner {
    Owner {
        namespace: Some("team".to_owned()),
        name: name.to_owned(),
        uid: Some(uid.to_owned()),
        generation: Some(generation),
    }
}

fn driver_for(store: &Arc<FaultyStore>, owner: Owner) -> Checkpoint {
    Checkpoint::new(Location::new(store.clone(), "q".into(), "memory://q"), owner, None)
}

fn driver(store: &Arc<FaultyStore>) -> Checkpoint {
    driver_for(store, owner("totals", "a", 2))
}

struct Running {
    checkpoint: Checkpoint,
    log: Log,
}

impl Running {
    async fn append(&mut self, record: &Record) -> Result<()> {
        self.log.append(record).await?;
        self.log.fence.check().await
    }
}

async fn running(store: &Arc<FaultyStore>) -> Running {
    let mut checkpoint = driver(store);
    Running { log: checkpoint.begin_run().await.unwrap().log, checkpoint }
}

fn record(batch_id: u64) -> Record {
    Record { committed: Some(Commit { batch_id, time: Default::default() }), ..Record::default() }
}

#[tokio::test]
async fn a_later_run_finds_the_last_record_and_the_same_query_id() {
    let store = Arc::default();
    let mut started = driver(&store).begin_run().await.unwrap();
    assert_eq!((started.log.run(), started.head.clone()), (1, None));
    for batch_id in 0..12 {
        started.log.append(&record(batch_id)).await.unwrap();
    }
    store.delete(&FIRST_RECORD.into()).await.unwrap();
    let resumed = driver(&store).begin_run().await.unwrap();
    assert_eq!((resumed.log.run(), resumed.head, resumed.query_id), (2, Some(record(11)), started.query_id));
}

#[tokio::test]
async fn a_doubtful_reply_is_settled_by_reading_back() {
    for fault in [Fault::RequestLost, Fault::ReplyLost, Fault::SentTwice] {
        let store: Arc<FaultyStore> = Arc::default();
        ["metadata", "runs", "log"].into_iter().for_each(|part| store.arm(part, fault));
        let mut driver = running(&store).await;
        assert_eq!(driver.log.run(), 1, "{fault:?}");
        driver.append(&record(0)).await.unwrap();
        assert_eq!(store.list(None).try_collect::<Vec<_>>().await.unwrap().len(), 3, "{fault:?}");
    }
}

#[tokio::test]
async fn a_store_that_ignores_the_condition_is_refused() {
    let store: Arc<FaultyStore> = Arc::default();
    (0..2).for_each(|_| store.arm("metadata", Fault::ConditionIgnored));
    let error = driver(&store).begin_run().await.err().unwrap();
    assert!(
        error.kind() == ErrorKind::InvalidQuery && error.to_string().contains("If-None-Match"),
        "{error}"
    );
}

#[tokio::test]
async fn inspecting_writes_nothing_and_fences_nobody() {
    let store = Arc::default();
    assert_eq!(driver(&store).inspect().await.unwrap().head, None);
    assert!(store.list(None).try_collect::<Vec<_>>().await.unwrap().is_empty());
    let mut old = running(&store).await;
    old.append(&record(0)).await.unwrap();
    assert_eq!(driver(&store).inspect().await.unwrap().head, Some(record(0)));
    old.append(&record(1)).await.unwrap();
}

#[tokio::test]
async fn a_replaced_driver_can_neither_commit_over_the_new_one_nor_come_back() {
    let store = Arc::default();
    let mut old = running(&store).await;
    let mut new = running(&store).await;
    new.append(&record(0)).await.unwrap();
    // The same content is still another writer's.
    assert_eq!(old.append(&record(0)).await.unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(old.checkpoint.begin_run().await.err().unwrap().kind(), ErrorKind::Fenced);
    new.append(&record(1)).await.unwrap();
}

#[tokio::test]
async fn a_replaced_driver_that_fills_a_slot_learns_it_and_the_new_one_goes_on_from_there() {
    let store = Arc::default();
    let mut old = running(&store).await;
    let mut new = running(&store).await;
    assert_eq!(old.append(&record(5)).await.unwrap_err().kind(), ErrorKind::Fenced);
    assert_eq!(new.append(&record(0)).await.unwrap_err().kind(), ErrorKind::Interrupted);
    let recovered = new.checkpoint.begin_run().await.unwrap();
    assert_eq!((recovered.log.run(), recovered.head), (3, Some(record(5))));
}

#[tokio::test]
async fn another_name_or_an_older_generation_is_refused() {
    let store = Arc::default();
    running(&store).await;
    let elsewhere = Owner { namespace: Some("other".to_owned()), ..owner("totals", "b", 1) };
    for (owner, cause) in [
        (owner("sums", "b", 1), "belongs to"),
        (elsewhere, "belongs to"),
        (owner("totals", "a", 1), "generation 2"),
    ] {
        let error = driver_for(&store, owner).begin_run().await.err().unwrap();
        assert!(error.kind() == ErrorKind::InvalidQuery && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_query_that_is_applied_again_resumes_and_displaces_the_old_one() {
    let store = Arc::default();
    let mut old = running(&store).await;
    driver_for(&store, owner("totals", "b", 1)).begin_run().await.unwrap();
    assert_eq!(old.append(&record(0)).await.unwrap_err().kind(), ErrorKind::Displaced);
}

#[tokio::test]
async fn a_damaged_or_newer_record_is_named_and_refused() {
    let store = Arc::default();
    running(&store).await.append(&record(41)).await.unwrap();
    let good =
        String::from_utf8(store.get(&FIRST_RECORD.into()).await.unwrap().bytes().await.unwrap().to_vec())
            .unwrap();
    let changes = [
        (r#""batchId":41"#, r#""batchId":40"#, "checksum"),
        (r#""format":1"#, r#""format":2"#, "format 2"),
        ("}}", "", "damaged"),
    ];
    for (from, to, cause) in changes {
        store.put(&FIRST_RECORD.into(), good.replace(from, to).into()).await.unwrap();
        let message = driver(&store).inspect().await.unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(FIRST_RECORD), "{message}");
    }
}

#[tokio::test]
async fn lost_metadata_is_not_made_anew() {
    let store = Arc::default();
    running(&store).await.append(&record(0)).await.unwrap();
    store.delete(&"q/metadata".into()).await.unwrap();
    assert_eq!(driver(&store).begin_run().await.err().unwrap().kind(), ErrorKind::DamagedCheckpoint);
}

#[tokio::test]
async fn a_record_with_a_field_of_a_later_release_is_refused() {
    let store = Arc::default();
    running(&store).await.append(&record(0)).await.unwrap();
    let mut object: serde_json::Value =
        serde_json::from_slice(&store.get(&FIRST_RECORD.into()).await.unwrap().bytes().await.unwrap())
            .unwrap();
    object["body"]["record"]["pending"] = true.into();
    object["crc32"] = crc32fast::hash(object["body"].to_string().as_bytes()).into();
    store.put(&FIRST_RECORD.into(), object.to_string().into()).await.unwrap();
    assert!(driver(&store).inspect().await.unwrap_err().to_string().contains("a later Rillway wrote"));
}

#[tokio::test]
async fn a_local_run_does_not_open_the_checkpoint_to_another_namespace() {
    let store = Arc::default();
    running(&store).await;
    driver_for(&store, Owner { name: "totals".to_owned(), ..Owner::default() }).begin_run().await.unwrap();
    let elsewhere = Owner { namespace: Some("other".to_owned()), ..owner("totals", "b", 1) };
    assert_eq!(
        driver_for(&store, elsewhere).begin_run().await.err().unwrap().kind(),
        ErrorKind::InvalidQuery
    );
}

#[tokio::test]
async fn a_restore_opens_the_checkpoint_to_another_name_only_until_it_is_applied() {
    let store: Arc<FaultyStore> = Arc::default();
    let mut old = running(&store).await;
    let renamed = || {
        let location = Location::new(store.clone(), "q".into(), "memory://q");
        Checkpoint::new(location, owner("sums", "b", 1), Some("move".to_owned()))
    };
    renamed().inspect().await.unwrap();
    old.append(&Record { restores: vec!["move".to_owned()], ..record(0) }).await.unwrap();
    assert!(renamed().inspect().await.unwrap_err().to_string().contains("belongs to"));
}
