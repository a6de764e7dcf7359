//! `rillway checkpoint`: what a checkpoint holds.

use rillway_core::operator::Watermark;
use rillway_core::options::Options;
use rillway_core::text::iso_millis;
use rillway_core::{Error, Result};
use rillway_storage::checkpoint::{self, Inspected};
use rillway_storage::location::{Location, Places};
use rillway_storage::record::Record;
use rillway_storage::runs;
use serde_json::{Map, Value, json};

use super::{Output, print, sections};

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL or a path. A store's credentials come from its usual variables.
    location: String,
    /// How it is printed.
    #[arg(long, value_enum, default_value_t)]
    output: Output,
}

pub async fn main(arguments: Arguments) -> Result<()> {
    let location = Location::open(&arguments.location, &Options::default(), &Places::in_folder("."))?;
    let (Inspected { query_id, head }, run) =
        tokio::try_join!(checkpoint::inspect(&location), runs::last(&location))?;
    let Some((query_id, (run, last))) = query_id.zip(run) else {
        return Err(Error::invalid(format!("there is no checkpoint at {location}.")));
    };
    let mut summary = json!({
        "location": location.to_string(),
        "query": last.owner.to_string(),
        "queryId": query_id,
        "run": {"number": run, "time": iso_millis(last.time.timestamp_millis())},
    });
    if let Some(summary) = summary.as_object_mut() {
        summary.extend(describe(&head.unwrap_or_default()));
    }
    print(&match arguments.output {
        Output::Json => summary.to_string(),
        Output::Table => as_text(&summary),
    })
}

fn describe(record: &Record) -> Map<String, Value> {
    let time = |watermark: Watermark| (watermark.0 > 0).then(|| iso_millis(watermark.0));
    let commits = record
        .kept
        .iter()
        .map(|kept| json!({"batchId": kept.batch_id, "time": iso_millis(kept.time.timestamp_millis())}));
    let sources = record.sources.iter().map(|(name, source)| {
        json!({"name": name, "format": source.format, "reads": source.identity, "offsets": source.position})
    });
    let sinks = record.sinks.iter().map(|(name, sink)| {
        let published = record.outputs.get(name).map(|output| output.next);
        json!({"name": name, "format": sink.format, "watermark": time(sink.watermarks.next), "publications": published})
    });
    let state = record.state.iter().map(|(id, state)| {
        let contents = &state.contents;
        json!({"name": id, "entries": contents.entries, "files": contents.files.len(), "bytes": contents.bytes()})
    });
    let fields = [
        ("lastCommit", json!(record.committed.map(|commit| commit.batch_id))),
        ("plannedBatches", record.planned.iter().map(|batch| batch.batch_id).collect()),
        ("restores", json!(record.restores)),
        ("sources", sources.collect()),
        ("sinks", sinks.collect()),
        ("state", state.collect()),
        ("commits", commits.collect()),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn as_text(summary: &Value) -> String {
    let each = |list: &str, line: fn(&Value) -> String| -> Vec<String> {
        summary[list].as_array().into_iter().flatten().map(line).collect()
    };
    let source = |source: &Value| {
        let offsets = source["offsets"].as_object().into_iter().flatten();
        let offsets: Vec<String> = offsets.map(|(split, offset)| format!("{split} {offset}")).collect();
        let [name, format, reads] = ["name", "format", "reads"].map(|field| plain(&source[field]));
        format!("{name}: {format} {reads}, next offsets: {}", offsets.join(", "))
    };
    let sink = |sink: &Value| {
        let details = ["watermark", "publications"].into_iter().filter(|field| !sink[field].is_null());
        let details: String = details.map(|field| format!(", {field}: {}", plain(&sink[field]))).collect();
        format!("{}: {}{details}", plain(&sink["name"]), plain(&sink["format"]))
    };
    let state = |state: &Value| {
        format!(
            "{}: {} entries, {} bytes in {} files",
            plain(&state["name"]),
            state["entries"],
            state["bytes"],
            state["files"]
        )
    };
    sections(&[
        ("Query:", vec![format!("{} (id {})", plain(&summary["query"]), plain(&summary["queryId"]))]),
        ("Run:", vec![format!("{}, since {}", summary["run"]["number"], plain(&summary["run"]["time"]))]),
        (
            "At:",
            vec![summary["lastCommit"].as_u64().map_or("the start".to_owned(), |id| format!("commit {id}"))],
        ),
        ("Planned:", each("plannedBatches", |id| format!("batch {id}"))),
        ("Restores:", each("restores", plain)),
        ("Sources:", each("sources", source)),
        ("Sinks:", each("sinks", sink)),
        ("State:", each("state", state)),
        (
            "Commits:",
            each("commits", |commit| format!("{} at {}", commit["batchId"], plain(&commit["time"]))),
        ),
    ])
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
