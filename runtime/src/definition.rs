//! A manifest with all that must be known beside it, and the connectors that it configures.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Schema;
use chrono_tz::Tz;
use rillway_connectors::{ConsoleStyle, SourceConfig};
use rillway_core::options::{Options, process_environment};
use rillway_core::{Error, Result, text, types};
use rillway_crds::spec::OptionMap;
use rillway_crds::validate::Trigger;
use rillway_crds::{StreamingQuery, suggest};
use rillway_python::Setting;
use rillway_sql::ddl;
use rillway_storage::checkpoint::Checkpoint;
use rillway_storage::location::{Location, Places};
use rillway_storage::record::{FoundSchema, Record};
use rillway_storage::runs::Owner;
use rillway_telemetry::{KeyValue, logs};
use serde::{Deserialize, Serialize};

use crate::python::{Processors, Python};

/// All that a process needs to plan the query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub manifest: StreamingQuery,
    pub places: Places,
    pub console_style: ConsoleStyle,
    /// By the name of a source or a table: what its input showed, where the manifest does not say it all.
    pub schemas: BTreeMap<String, FoundSchema>,
    pub processors: Processors,
}

/// What telemetry calls a query.
#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    pub namespace: Option<String>,
}

impl Identity {
    /// A local run has the namespace `local`, so that one dashboard serves both.
    pub fn labels(&self) -> Vec<KeyValue> {
        let namespace = self.namespace.clone().unwrap_or_else(|| "local".to_owned());
        vec![KeyValue::new("namespace", namespace), KeyValue::new("query", self.name.clone())]
    }

    /// Puts it on all that this process logs and traces.
    pub fn describe_process(&self) {
        self.namespace.iter().for_each(|namespace| logs::describe_process("namespace", namespace));
        logs::describe_process("query", &self.name);
    }
}

/// What a source and a table have in common in a manifest.
pub struct Input<'a> {
    pub place: String,
    pub name: &'a str,
    pub format: &'a str,
    schema: Option<&'a str>,
    options: &'a OptionMap,
}

impl Input<'_> {
    pub fn has_path(&self) -> bool {
        self.options.0.keys().any(|option| option.eq_ignore_ascii_case("path"))
    }
}

impl Definition {
    pub fn new(manifest: StreamingQuery, places: Places, console_style: ConsoleStyle) -> Self {
        Self { manifest, places, console_style, schemas: BTreeMap::new(), processors: BTreeMap::new() }
    }

    /// This query's hold on a checkpoint.
    pub fn hold(&self, location: Location) -> Checkpoint {
        let restore =
            self.manifest.spec.checkpoint.as_ref().and_then(|checkpoint| checkpoint.restore.as_ref());
        Checkpoint::new(location, self.owner(), restore.map(|restore| restore.id.clone()))
    }

    pub fn identity(&self) -> Identity {
        let Owner { name, namespace, .. } = self.owner();
        Identity { name, namespace }
    }

    fn owner(&self) -> Owner {
        let metadata = self.manifest.metadata.clone();
        Owner {
            namespace: metadata.namespace,
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid,
            generation: metadata.generation,
        }
    }

    pub fn zone(&self) -> Result<Tz> {
        let name = self.manifest.spec.session_time_zone.as_deref().unwrap_or("UTC");
        text::parse_zone(name).ok_or_else(|| {
            let near = suggest::nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()))
                .unwrap_or("Asia/Kolkata");
            Error::invalid(format!("`{name}` is not a time zone. Name a region, such as `{near}`."))
                .at("spec.sessionTimeZone")
        })
    }

    pub fn sources(&self) -> impl Iterator<Item = Input<'_>> {
        self.manifest.spec.sources.iter().enumerate().map(|(index, source)| Input {
            place: format!("spec.sources[{index}]"),
            name: &source.name,
            format: &source.format,
            schema: source.schema.as_deref(),
            options: &source.options,
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = Input<'_>> {
        self.manifest.spec.tables.iter().enumerate().map(|(index, table)| Input {
            place: format!("spec.tables[{index}]"),
            name: &table.name,
            format: &table.format,
            schema: table.schema.as_deref(),
            options: &table.options,
        })
    }

    pub fn configure<'a>(&'a self, input: &'a Input) -> Result<SourceConfig<'a>> {
        let schema =
            self.schemas.get(&input.name.to_lowercase()).map(|schema| schema.found.as_str()).or(input.schema);
        let columns = schema
            .map(ddl::parse_columns)
            .transpose()
            .map_err(|error| error.at(format_args!("{}.schema", input.place)))?;
        Ok(SourceConfig {
            place: &input.place,
            name: input.name,
            format: input.format,
            schema: columns.map(|columns| Arc::new(Schema::new(columns))),
            options: options_at(&input.place, input.options)?,
            places: &self.places,
            time_zone: self.zone()?,
            trigger: Trigger::of(&self.manifest.spec)?,
            parse_columns: ddl::parse_columns,
        })
    }

    pub(crate) fn python(&self) -> Result<Python<'_>> {
        let (spec, folder) = (&self.manifest.spec, self.places.folder.clone());
        Ok(Python {
            spec,
            setting: Setting {
                folder,
                zone: self.zone()?.name(),
                real_time: Trigger::of(spec)?.is_real_time(),
            },
        })
    }

    /// Whether inputs or Python code may have something to add to the manifest.
    pub fn is_incomplete(&self) -> Result<bool> {
        for input in self.sources().chain(self.tables()) {
            if rillway_connectors::may_complete_schema(&self.configure(&input)?) {
                return Ok(true);
            }
        }
        self.python()?.is_used()
    }

    /// With what they add, for going on from this record.
    pub async fn completed(&self, head: &Record) -> Result<Self> {
        let schemas = self.find_schemas(&head.schemas).await?;
        Ok(Self { schemas, processors: self.python()?.inspect(&head.state).await?, ..self.clone() })
    }

    /// What a checkpoint has `kept` stands until the manifest's own schema changes.
    async fn find_schemas(
        &self,
        kept: &BTreeMap<String, FoundSchema>,
    ) -> Result<BTreeMap<String, FoundSchema>> {
        let mut schemas = BTreeMap::new();
        for input in self.sources().chain(self.tables()).collect::<Vec<_>>() {
            let (name, written) = (input.name.to_lowercase(), input.schema.map(str::to_owned));
            let found = match kept.get(&name).filter(|kept| kept.written == written) {
                Some(kept) => Some(kept.found.clone()),
                None => rillway_connectors::complete_schema(self.configure(&input)?)
                    .await?
                    .map(|schema| types::columns_ddl(schema.fields())),
            };
            if let Some(found) = found {
                tracing::info!("the schema of `{}` is found to be: {found}", input.name);
                schemas.insert(name, FoundSchema { written, found });
            }
        }
        Ok(schemas)
    }

    pub fn checkpoint(&self) -> Result<Option<Location>> {
        let open = |location| self.open_checkpoint("spec.checkpoint.location", location);
        self.manifest.spec.checkpoint_location().map(open).transpose()
    }

    /// Opens a location with the manifest's store options. `place` is the field or flag that names it.
    pub fn open_checkpoint(&self, place: &str, location: &str) -> Result<Location> {
        let options = self.manifest.spec.checkpoint.clone().unwrap_or_default().options;
        if location.contains("$(") {
            return Err(Error::invalid(
                "`$(NAME)` is read only in options, since the location is shown in the status.",
            )
            .at(place));
        }
        let of_store = options_at("spec.checkpoint", &options)?;
        Location::open(location, &of_store, &self.places)
            .map_err(|error| if of_store.has_refused(&error) { error } else { error.at(place) })
    }
}

pub fn options_at(place: &str, options: &OptionMap) -> Result<Options> {
    Options::new(format!("{place}.options"), options, &process_environment)
}
