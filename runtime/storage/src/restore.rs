//! Goes back to a kept commit, of this checkpoint or of another, or starts over.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use rillway_core::{Error, Result};
use rillway_crds::checkpoint::{Point, Restore};

use crate::contents::{self, StateFile};
use crate::location::Location;
use crate::log::{self, LOG, Log};
use crate::record::{Kept, Record};
use crate::{checkpoint, control, download};

const PARALLEL_COPIES: usize = 8;

/// The record with which the log goes on after `head`. `from` is where the commit is kept. It only reads, so the
/// record's files are still those of `from`.
pub async fn resolve(restore: &Restore, from: &Location, head: &Record) -> Result<Record> {
    let mut record = match restore.point {
        None => Record::default(),
        Some(point) => {
            let kept = match restore.from {
                // A commit that is asked for by name is the way out of a checkpoint whose last record is damaged.
                Some(_) if point != Point::Latest => log::surviving_commits(from).await?,
                Some(_) => checkpoint::inspect(from).await?.head.unwrap_or_default().kept,
                None => head.kept.clone(),
            };
            let number = find(&kept, point, from).map_err(|error| error.at("spec.checkpoint.restore"))?;
            log::read(from, number).await?.ok_or_else(|| from.missing(&control::numbered(LOG, number)))?
        }
    };
    // Sinks are not rewound: neither their numbers nor the batch ids that they have seen come again.
    record.next_batch_id = record.next_batch_id.max(head.next_batch_id + head.planned.len() as u64);
    record.planned.clear();
    record.outputs = head.outputs.clone();
    record.kept = head.kept.clone();
    record.restores = head.restores.iter().chain([&restore.id]).cloned().collect();
    Ok(record)
}

fn find(kept: &[Kept], point: Point, from: &Location) -> Result<u64> {
    let found = match point {
        Point::Commit(batch_id) => kept.iter().find(|kept| kept.batch_id == batch_id),
        Point::Time(time) => {
            kept.iter().rfind(|kept| kept.time.timestamp_millis() <= time.timestamp_millis())
        }
        Point::Latest => kept.last(),
    };
    found.map(|kept| kept.record).ok_or_else(|| match kept.first().zip(kept.last()) {
        None => Error::invalid(format!("there is no commit at {from}. Correct the location, or set `fresh: true`.")),
        Some((first, last)) => Error::invalid(format!(
            "{from} keeps no such commit. Its oldest is {} of {}, and its newest {} of {}. `rillway checkpoint` lists all.",
            first.batch_id,
            first.time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
            last.batch_id,
            last.time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
        )),
    })
}

/// Precedes a restore's files, which with no log beside them would look like a checkpoint that has lost it.
pub async fn begin_log(log: &mut Log) -> Result<()> {
    if log.next_number() == 0 { log.append(&Record::default()).await } else { Ok(()) }
}

/// Copies the record's files from another checkpoint, and makes it name the copies.
pub async fn copy_files(record: &mut Record, from: &Location, log: &mut Log) -> Result<()> {
    begin_log(log).await?;
    let files: BTreeMap<String, StateFile> =
        record.files().map(|file| (file.path.clone(), file.clone())).collect();
    let (to, run) = (log.location(), log.run());
    let copy = |(old, file): (String, StateFile)| async move {
        let new = contents::new_path(run);
        to.put(&new, download::fetch_whole(from, &file).await?).await?;
        Ok::<_, Error>((old, new))
    };
    let copies: BTreeMap<_, _> =
        stream::iter(files).map(copy).buffer_unordered(PARALLEL_COPIES).try_collect().await?;
    for file in record.contents_mut().flat_map(|contents| &mut contents.files) {
        file.path = copies[&file.path].clone();
    }
    Ok(())
}
