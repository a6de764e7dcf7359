//! `cleanSource`: deletes files, or moves them away, once a commit holds their rows.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use rillway_core::source::Chore;
use rillway_core::{Error, Result};
use rillway_storage::location::Location;

use super::File;
use super::listing::Folder;
use crate::SourceConfig;

const ARCHIVE: &str = "sourceArchiveDir";
const LOGS: [&str; 2] = [crate::spark_log::FOLDER, "_delta_log"];
const PARALLEL_REQUESTS: usize = 16;

#[derive(Clone)]
pub enum Disposal {
    Delete,
    /// To the file's whole path below this one, as in Spark.
    Archive(Path),
}

impl Disposal {
    pub fn new(config: &SourceConfig, folder: &Folder) -> Result<Option<Self>> {
        let options = &config.options;
        let choices = [("off", None), ("false", None), ("delete", Some(false)), ("archive", Some(true))];
        match options.choice("cleanSource", &choices)?.flatten() {
            Some(true) => {}
            _ if options.get(ARCHIVE).is_some() => {
                return Err(options.refuse(ARCHIVE, "it applies only with `cleanSource: archive`."));
            }
            deletes => return Ok(deletes.map(|_| Self::Delete)),
        }
        let archive = Location::open(options.require(ARCHIVE)?, &options.under("storage."), config.places)
            .map_err(|error| options.refuse(ARCHIVE, error))?;
        if archive.path.as_ref().is_empty() {
            return Err(
                options.refuse(ARCHIVE, "each file would be moved onto itself. Name a folder below that.")
            );
        }
        if archive.bucket_url() != folder.root.bucket_url() {
            return Err(
                options.refuse(ARCHIVE, "files are moved within one store. Put it in the bucket of `path`.")
            );
        }
        if folder.may_list(&archive) {
            return Err(options.refuse(ARCHIVE, "its files would be read as input. Put it outside `path`."));
        }
        Ok(Some(Self::Archive(archive.path)))
    }
}

/// Refuses a source that would dispose of files which another source or a table of the query may still want.
pub fn check_cleaning(inputs: &[SourceConfig]) -> Result<()> {
    let with_path = inputs.iter().filter(|input| input.options.get("path").is_some());
    for cleaning in with_path.clone().filter(|input| input.options.get("cleanSource").is_some()) {
        let own = Folder::new(&cleaning.options, cleaning.places)?;
        if Disposal::new(cleaning, &own)?.is_none() {
            continue;
        }
        for other in with_path.clone().filter(|other| other.place != cleaning.place) {
            let theirs = Folder::new(&other.options, other.places)?;
            if own.may_list(&theirs.root) || theirs.may_list(&own.root) {
                let problem =
                    format_args!("`{}` may read the same files. Give each its own folder.", other.name);
                return Err(cleaning.options.refuse("cleanSource", problem));
            }
        }
    }
    Ok(())
}

pub struct Cleaner {
    folder: Arc<Folder>,
    disposal: Disposal,
    /// By the position that a commit must reach.
    read: BTreeMap<i64, Vec<File>>,
    has_inherited: bool,
}

impl Cleaner {
    pub fn new(folder: Arc<Folder>, disposal: Disposal) -> Self {
        Self { folder, disposal, read: BTreeMap::new(), has_inherited: false }
    }

    pub fn note(&mut self, position: i64, files: Vec<File>) {
        self.read.insert(position, files);
    }

    /// Of the seen files that a first listing finds, those that this run has not read were committed by an earlier one.
    pub fn inherit<'a>(&mut self, seen: impl Iterator<Item = &'a File>) {
        if !std::mem::replace(&mut self.has_inherited, true) {
            let own: HashSet<&str> = self.read.values().flatten().map(|file| file.path.as_str()).collect();
            let left = seen.filter(|file| !own.contains(file.path.as_str())).cloned().collect();
            self.read.insert(0, left);
        }
    }

    pub fn clean(&mut self, committed: i64) -> Option<Chore> {
        let files: Vec<File> =
            self.read.extract_if(..=committed, |_, _| true).flat_map(|(_, files)| files).collect();
        let (folder, disposal) = (self.folder.clone(), self.disposal.clone());
        (!files.is_empty()).then(|| Box::pin(dispose_all(folder, disposal, files)) as Chore)
    }
}

async fn dispose_all(folder: Arc<Folder>, disposal: Disposal, files: Vec<File>) -> Result<()> {
    if is_in_a_logged_folder(&folder, &files).await? {
        return Err(Error::invalid(format_args!(
            "`cleanSource` leaves `{}` as it is, since the log of a file sink or a Delta table names those files. Remove the option.",
            folder.root
        )));
    }
    let requests = stream::iter(files).map(|file| dispose(&folder, &disposal, file));
    requests.buffer_unordered(PARALLEL_REQUESTS).fold(Ok(()), async |so_far, next| so_far.and(next)).await
}

async fn is_in_a_logged_folder(folder: &Folder, files: &[File]) -> Result<bool> {
    let mut logs = HashSet::new();
    for file in files {
        let path = folder.path_of(file)?;
        for depth in 0..path.parts().count() {
            logs.extend(LOGS.map(|log| Path::from_iter(path.parts().take(depth).chain([log.into()]))));
        }
    }
    for log in logs {
        // A folder above `path` may be out of the credentials' reach.
        if let Some(Ok(_)) = folder.root.store.list(Some(&log)).next().await {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn dispose(folder: &Folder, disposal: &Disposal, file: File) -> Result<()> {
    let (store, path) = (&folder.root.store, folder.path_of(&file)?);
    let disposed = async {
        // A file that has been written anew under its name holds rows that were never read.
        let now = store.head(&path).await?;
        // A listing's times are finer than a single object's.
        if now.size != file.size || now.last_modified.timestamp() > file.modified_ms.div_euclid(1000) {
            return Ok(());
        }
        match disposal {
            Disposal::Delete => store.delete(&path).await,
            Disposal::Archive(archive) => {
                store.rename(&path, &archive.parts().chain(path.parts()).collect()).await
            }
        }
    };
    match disposed.await {
        Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
        Err(error) => Err(folder.root.failed("clean up (the next start tries again)", &error)),
    }
}
