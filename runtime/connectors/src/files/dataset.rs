//! Files of one format under one path: what sources and tables have in common.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use chrono_tz::Tz;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result, types};
use rillway_storage::checkpoint::typical_names;
use rillway_storage::location::Location;

use super::input::Files;
use super::listing::Folder;
use super::{FileFormat, MakeFormat, partition};
use crate::SourceConfig;
use crate::bad_input::BadInput;
use crate::formats::conform::{repeated_name, same_name};

/// Inference looks at no more files than this.
const MOST_SAMPLE_FILES: usize = 1000;

#[derive(Clone)]
pub(super) struct Dataset {
    pub format: Arc<dyn FileFormat>,
    pub folder: Arc<Folder>,
    pub bad_input: Arc<BadInput>,
    pub zone: Tz,
    ignore_missing: bool,
}

impl Dataset {
    /// `kind` is what messages call it.
    pub fn new(kind: &str, config: &SourceConfig, make: MakeFormat) -> Result<Self> {
        let options = &config.options;
        let format = make(config)?;
        let (folder, bad_input) = (Folder::new(options, config.places)?, BadInput::new(kind, config)?);
        if bad_input.folder.as_ref().is_some_and(|bad| folder.may_list(bad)) {
            return Err(
                options.refuse("badRecordsPath", "its files would be read as input. Put it outside `path`.")
            );
        }
        Ok(Self {
            format,
            folder: Arc::new(folder),
            bad_input,
            zone: crate::formats::zone_option(options)?.unwrap_or(config.time_zone),
            ignore_missing: options.boolean("ignoreMissingFiles")?.unwrap_or(false),
        })
    }

    /// The configured schema, once it is known that the format can be read into it.
    pub fn checked_schema(&self, config: &SourceConfig) -> Result<SchemaRef> {
        let schema = config.require_schema().or_else(|error| self.format.default_schema().ok_or(error))?;
        self.format.check(&schema).map_err(|error| config.refuse_schema(error))?;
        Ok(schema)
    }

    pub fn files(&self, waiter: Waiter) -> Files {
        Files::new(self.folder.clone(), waiter, self.ignore_missing)
    }
}

/// The columns of the files, and then those of the partition folders, as in Spark.
pub async fn complete_schema(config: SourceConfig<'_>, make: MakeFormat) -> Result<Option<SchemaRef>> {
    let dataset = Dataset::new("input", &config, make)?;
    dataset.folder.check_exists()?;
    let mut files = dataset.folder.list().await?;
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    let mut of_folders =
        partition::infer(files.iter().map(|file| dataset.folder.partition_of(file)), dataset.zone);
    let given = config.schema.clone().or_else(|| dataset.format.default_schema());
    let of_files = match &given {
        Some(given) => given.clone(),
        None => {
            files.retain(|file| file.size > 0);
            files.truncate(MOST_SAMPLE_FILES);
            let root = dataset.folder.root.clone();
            let inferred = Waiter::off_runtime(move |waiter| {
                dataset.format.infer(&files, dataset.files(waiter), &dataset.bad_input)
            });
            let refuse =
                |error: Error| if error.kind().is_refusal() { config.refuse_schema(error) } else { error };
            let inferred = inferred.await.map_err(refuse)?;
            check_inferred(&inferred, &root.to_string()).map_err(refuse)?;
            Arc::new(inferred)
        }
    };
    let mut fields = Vec::new();
    for field in of_files.fields() {
        match of_folders.iter_mut().find(|column| same_name(column.name(), field.name())) {
            Some(column) if given.is_some() => *column = field.clone(),
            Some(_) => {}
            None => fields.push(field.clone()),
        }
    }
    fields.extend(of_folders);
    let whole = Arc::new(Schema::new(fields));
    Ok((Some(&whole) != config.schema.as_ref()).then_some(whole))
}

fn check_inferred(schema: &Schema, root: &str) -> Result<()> {
    if schema.fields().is_empty() {
        return Err(Error::invalid(format_args!(
            "there is none, and `{root}` has no file with a record to infer it from. Write it like `id BIGINT, ts \
             TIMESTAMP`, or put a file there first. For JSON that spans lines, set the option `multiLine`."
        )));
    }
    match repeated_name(schema.fields()) {
        Some(twin) => Err(Error::invalid(format_args!(
            "it cannot be inferred, since the files have the name {} twice, or in two letter cases. Write the schema.",
            types::quoted(twin)
        ))),
        None => Ok(()),
    }
}

/// Refuses a source or a table that would take the checkpoint's files for input, and might then dispose of them.
pub fn check_checkpoint_apart(inputs: &[SourceConfig], checkpoint: &Location) -> Result<()> {
    let lists_it = |input: &&SourceConfig| {
        Folder::new(&input.options, input.places)
            .is_ok_and(|folder| typical_names().iter().any(|name| folder.would_find(checkpoint, name)))
    };
    let Some(input) = inputs.iter().find(lists_it) else { return Ok(()) };
    let problem = format!(
        "`{}` would read its files as input. Put it outside that `path`, or start its name with `_`.",
        input.name
    );
    Err(Error::invalid(problem).at("spec.checkpoint.location"))
}
