//! The `rillway` program. Results go to standard output, and all else to standard error.

mod checkpoint;
mod driver;
mod executor;
mod plan;
mod process;
mod run;

use std::path::Path;

use clap::{Parser, Subcommand, ValueEnum};
use rillway_connectors::ConsoleStyle;
use rillway_core::{Error, Result};
use rillway_storage::location::Places;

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
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Output {
    #[default]
    Table,
    Json,
}

pub fn main() -> ! {
    let Arguments { command } = Arguments::parse();
    process::tune_allocator();
    process::start_logging();
    let outcome = process::block_on(async {
        match command {
            Command::Run(arguments) => run::main(arguments).await,
            Command::Plan(arguments) => plan::main(arguments).await,
            Command::Checkpoint(arguments) => checkpoint::main(arguments).await,
            Command::Driver(arguments) => driver::main(arguments).await,
            Command::Executor(arguments) => executor::main(arguments).await,
        }
    });
    let Err(error) = outcome else { process::exit(0) };
    process::print_error(&error);
    process::exit(if error.kind().is_refusal() { 2 } else { 1 })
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
    Ok(Definition::new(manifest, Places::in_folder(folder), console_style))
}
