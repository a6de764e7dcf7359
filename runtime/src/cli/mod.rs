//! The `rillway` program. Results go to standard output, and all else to standard error.

mod checkpoint;
mod driver;
mod executor;
mod plan;
mod pointer;
mod process;
mod run;
mod status_line;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use rillway_connectors::ConsoleStyle;
use rillway_core::{Error, Result};
use rillway_storage::location::Places;
use rillway_telemetry::line::printable;
use rillway_telemetry::logs;

use crate::api::Monitor;
use crate::definition::Definition;

/// Streaming SQL with Spark's results, on a laptop or on Kubernetes.
#[derive(Parser)]
#[command(
    name = "rillway",
    version,
    after_help = "Exit status: 0 done or stopped at a checkpoint, 1 failed while running, 2 refused before running."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a query in this process.
    Run(run::Arguments),
    /// Check a query, and print its schema, stages, slots and pods without running it.
    Plan(plan::Arguments),
    /// Show what a checkpoint holds: commits, offsets, watermarks and the sizes of state.
    Checkpoint(checkpoint::Arguments),
    /// Run a query's driver, which waits for executors. This is what a driver pod runs.
    Driver(driver::Arguments),
    /// Run tasks for a driver. This is what an executor pod runs.
    Executor(executor::Arguments),
    /// Print a shell's completions, as for `source <(rillway completions bash)`.
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Output {
    #[default]
    Table,
    Json,
}

/// What `run` and `driver` show of a query.
#[derive(clap::Args)]
struct WatchArguments {
    /// How the console sink prints.
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    /// Append one StreamingQueryProgress to this file for each batch, as a line of JSON.
    #[arg(long, value_name = "FILE")]
    progress: Option<PathBuf>,
    /// Serve the live page and the HTTP API, such as on 127.0.0.1:4040.
    #[arg(long, value_name = "ADDR", value_parser = process::parse_address)]
    listen: Option<SocketAddr>,
}

/// Each heading stands beside the first of its lines.
fn sections(sections: &[(&str, Vec<String>)]) -> String {
    let lines = sections.iter().flat_map(|(heading, lines)| {
        let headings = std::iter::once(*heading).chain(std::iter::repeat(""));
        headings.zip(lines).map(|(heading, line)| format!("{heading:11}{line}"))
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn main() -> ! {
    let Arguments { command } = Arguments::parse();
    process::tune_allocator();
    let (service, manifest) = match &command {
        Command::Run(arguments) => (Some("rillway"), Some(arguments.file.clone())),
        Command::Plan(arguments) => (None, Some(arguments.file.clone())),
        Command::Driver(_) => (Some("rillway-driver"), None),
        Command::Executor(_) => (Some("rillway-executor"), None),
        Command::Checkpoint(_) | Command::Completions { .. } => (None, None),
    };
    let outcome = process::block_on(service, async {
        let outcome = match command {
            Command::Run(arguments) => run::main(arguments).await,
            Command::Plan(arguments) => plan::main(arguments).await,
            Command::Checkpoint(arguments) => checkpoint::main(arguments).await,
            Command::Driver(arguments) => driver::main(arguments).await,
            Command::Executor(arguments) => executor::main(arguments).await,
            Command::Completions { shell } => print_completions(shell),
        };
        outcome.inspect_err(|error| {
            let pointer = manifest.map(|file| pointer::point_at(error, &file)).unwrap_or_default();
            logs::last_words(
                &error.to_string(),
                &format!("error: {}\n{pointer}", printable(&error.to_string())),
            );
        })
    });
    process::exit(match outcome {
        Ok(()) => 0,
        Err(error) if error.kind().is_refusal() => 2,
        Err(_) => 1,
    })
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "rillway", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

/// A driver's, which hears of this process's warnings.
fn start_monitor(progress_file: Option<&Path>) -> Result<Arc<Monitor>> {
    let monitor = Arc::new(Monitor::new(progress_file)?);
    let watcher = monitor.clone();
    logs::watch_warnings(move |line| watcher.warned(&line.message));
    Ok(monitor)
}

fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

fn print(text: &str) -> Result<()> {
    use std::io::Write;
    writeln!(std::io::stdout(), "{text}").map_err(|error| {
        Error::new(
            rillway_core::ErrorKind::OutputClosed,
            format_args!("cannot write to standard output: {error}"),
        )
    })
}

fn read_definition(file: &Path, output: Output) -> Result<Definition> {
    let unreadable = |error| Error::invalid(format!("cannot read {}: {error}", file.display()));
    let manifest = rillway_crds::manifest::parse(&std::fs::read(file).map_err(unreadable)?)?;
    let folder =
        std::path::absolute(file).map_err(unreadable)?.parent().map(Path::to_owned).unwrap_or_default();
    let console_style = match output {
        Output::Table => ConsoleStyle::Table,
        Output::Json => ConsoleStyle::Json,
    };
    let definition = Definition::new(manifest, Places::in_folder(folder), console_style);
    definition.identity().describe_process();
    Ok(definition)
}
