//! Finds the files that a source's `path` names.

use std::sync::OnceLock;

use object_store::path::Path;
use object_store::{ListResult, ObjectMeta, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use rillway_crds::checkpoint::canonical_location;
use rillway_storage::location::{Location, Places};

use super::File;
use super::glob::{Glob, is_glob};
use super::partition::{self, Partition};
use crate::options::open_path;
use crate::spark_log::{self, Follower};

pub struct Folder {
    /// The path up to its first pattern.
    pub root: Location,
    /// One for each further level.
    patterns: Vec<Glob>,
    name_filter: Option<Glob>,
    recursive: bool,
    /// With `basePath`: the folders from there down to the root, which may be a file.
    above_root: Option<Vec<String>>,
    /// What to say if a local path is missing. A store has no folders, and a pattern may match later.
    missing: Option<Error>,
    /// Once the root has proved to be a file sink's output: only what its log names counts.
    log: OnceLock<Follower>,
}

impl Folder {
    pub fn new(options: &Options, places: &Places) -> Result<Self> {
        let path = options.require("path")?;
        let names: Vec<&str> = path.split('/').collect();
        let fixed = names.iter().position(|name| is_glob(name)).unwrap_or(names.len());
        let root = match names[..fixed].join("/") {
            root if root.is_empty() && path.starts_with('/') => "/".to_owned(),
            root => root,
        };
        let root = open_path(&root, options, places)?;
        let patterns = names[fixed..].iter().filter(|name| !name.is_empty()).map(|name| Glob::new(name));
        let patterns: Vec<Glob> =
            patterns.collect::<Result<_, _>>().map_err(|problem| options.refuse("path", problem))?;
        let must_exist = patterns.is_empty() && root.to_string().starts_with('/');
        let recursive = options.boolean("recursiveFileLookup")?.unwrap_or(false);
        let above_root = options.read("basePath", |path| {
            if recursive {
                return Err(
                    "with `recursiveFileLookup`, folders give no columns. Remove one of them.".to_owned()
                );
            }
            let top = Location::open(path, &options.under("storage."), places)
                .map_err(|error| error.to_string())?;
            let between = below(&top, &root.canonical())
                .ok_or("it must be `path`, or a folder above it with no pattern.")?;
            Ok(between.split('/').map(str::to_owned).collect())
        })?;
        Ok(Self {
            missing: must_exist.then(|| {
                options
                    .refuse("path", format_args!("`{root}` does not exist. Create it, or correct the path."))
            }),
            root,
            patterns,
            name_filter: options.read("pathGlobFilter", Glob::new)?,
            recursive,
            above_root,
            log: OnceLock::new(),
        })
    }

    pub fn check_exists(&self) -> Result<()> {
        match &self.missing {
            Some(error) if matches!(std::fs::exists(self.root.to_string()), Ok(false)) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// The file's whole name, for people.
    pub fn name_of(&self, file: &File) -> String {
        if file.path.is_empty() { self.root.to_string() } else { format!("{}/{}", self.root, file.path) }
    }

    pub fn path_of(&self, file: &File) -> Result<Path> {
        let path = format!("{}/{}", self.root.path, file.path);
        Path::parse(path.trim_matches('/'))
            .map_err(|error| Error::damaged(format_args!("the checkpoint names an impossible file: {error}")))
    }

    /// The path below the root of a file that Hadoop names by this URI, if it is one of ours.
    pub fn path_in(&self, uri: &str) -> Option<String> {
        let uri = percent_decode_str(uri).decode_utf8().ok()?;
        let whole = match uri.strip_prefix("file:") {
            Some(path) => format!("/{}", path.trim_start_matches('/')),
            None => canonical_location(&uri),
        };
        below(&self.root, &whole).filter(|path| self.would_list(path))
    }

    fn would_list(&self, path: &str) -> bool {
        let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty()).collect();
        let Some((file, folders)) = names.split_last() else { return true };
        names.len() >= self.patterns.len()
            && folders.iter().enumerate().all(|(depth, name)| self.enters(name, depth))
            && self
                .patterns
                .get(folders.len())
                .into_iter()
                .chain(&self.name_filter)
                .all(|glob| glob.matches(file))
    }

    /// What the file's folders say. As in Spark, those that the path names count only below a `basePath`.
    pub fn partition_of(&self, file: &File) -> Partition {
        if self.recursive {
            return Partition::new();
        }
        let own = file.path.split('/').filter(|name| !name.is_empty());
        let mut names: Vec<&str> = match &self.above_root {
            Some(above) => above.iter().map(String::as_str).chain(own).collect(),
            None => own.skip(self.patterns.len()).collect(),
        };
        names.pop();
        partition::parse(names.into_iter())
    }

    /// Whether files that are put in a folder might be found here.
    pub fn may_list(&self, folder: &Location) -> bool {
        below(&self.root, &folder.canonical()).is_some_and(|between| {
            let names = between.split('/').filter(|name| !name.is_empty());
            names.enumerate().all(|(depth, name)| !is_hidden(name) && self.enters(name, depth))
        })
    }

    /// Whether a file of this name in a folder would be found here.
    pub fn would_find(&self, folder: &Location, name: &str) -> bool {
        below(&self.root, &format!("{}/{name}", folder.canonical()))
            .is_some_and(|path| self.would_list(&path) && !path.split('/').any(is_hidden))
    }

    /// In no order.
    pub async fn list(&self) -> Result<Vec<File>> {
        if let Some(log) = self.log.get() {
            return self.list_logged(log).await;
        }
        let mut files = Vec::new();
        let mut folders = vec![(self.root.path.clone(), 0)];
        while let Some((folder, depth)) = folders.pop() {
            let listed = self.root.store.list_with_delimiter(Some(&folder)).await;
            let ListResult { mut objects, common_prefixes, .. } =
                listed.map_err(|error| self.root.failed("list", &error))?;
            let is_log = |child: &Path| child.filename() == Some(spark_log::FOLDER);
            if depth == 0 && self.patterns.is_empty() && common_prefixes.iter().any(is_log) {
                return self.list_logged(self.log.get_or_init(|| Follower::new(self.root.clone()))).await;
            }
            // Some tools mark a folder in a store with an empty object of its name.
            objects.retain(|object| object.location != folder);
            if depth == 0 && self.patterns.is_empty() && objects.is_empty() && common_prefixes.is_empty() {
                objects.extend(self.root_as_file().await?);
            }
            let pattern = self.patterns.get(depth);
            if depth + 1 >= self.patterns.len() {
                let wanted = |object: &&ObjectMeta| {
                    let name = object.location.filename().unwrap_or_default();
                    !is_hidden(name)
                        && pattern.into_iter().chain(&self.name_filter).all(|glob| glob.matches(name))
                };
                files.extend(objects.iter().filter(wanted).map(|object| self.file(object)));
            }
            for child in common_prefixes {
                let name = child.filename().unwrap_or_default();
                if !is_hidden(name) && self.enters(name, depth) {
                    folders.push((child, depth + 1));
                }
            }
        }
        Ok(files)
    }

    async fn list_logged(&self, log: &Follower) -> Result<Vec<File>> {
        let is_wanted = |file: &spark_log::Part| {
            self.name_filter
                .as_ref()
                .is_none_or(|glob| glob.matches(file.path.rsplit('/').next().unwrap_or_default()))
        };
        let files = log.files().await?.into_iter().filter(is_wanted);
        Ok(files
            .map(|spark_log::Part { path, size, modified_ms, .. }| File { path, size, modified_ms })
            .collect())
    }

    /// `depth` is that of the folder that holds it. Within a partition folder, every folder is read.
    fn enters(&self, name: &str, depth: usize) -> bool {
        match self.patterns.get(depth) {
            Some(glob) => glob.matches(name),
            None => self.recursive || name.contains('=') || depth > self.patterns.len(),
        }
    }

    async fn root_as_file(&self) -> Result<Option<ObjectMeta>> {
        if self.root.path.as_ref().is_empty() {
            return Ok(None);
        }
        match self.root.store.head(&self.root.path).await {
            Ok(object) => Ok(Some(object)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.root.failed("list", &error)),
        }
    }

    fn file(&self, object: &ObjectMeta) -> File {
        let path = object.location.as_ref();
        File {
            path: path
                .strip_prefix(self.root.path.as_ref())
                .unwrap_or(path)
                .trim_start_matches('/')
                .to_owned(),
            size: object.size,
            modified_ms: object.last_modified.timestamp_millis(),
        }
    }
}

/// The path from one location down to another, which is canonical, if it is that or within it.
fn below(top: &Location, lower: &str) -> Option<String> {
    let rest = lower.strip_prefix(&top.canonical())?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_start_matches('/').to_owned())
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || name.ends_with("._COPYING_")
}
