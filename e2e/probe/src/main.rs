//! The load, the stopwatch and the floor of `make bench-latency`, and the input and the bare consumer of `make bench`.

mod answers;
mod clock;
mod drain;
mod fill;
mod floor;
mod generate;
mod kafka;
mod ledger;
mod measure;
mod payments;
mod sender;
mod summary;

use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
#[command(name = "rillway-probe", about)]
enum Command {
    /// Send payments at a fixed rate, check what comes back, and print its latency as JSON
    Measure(measure::Arguments),
    /// Copy the input topic to the output topic, until killed
    Floor(kafka::Topics),
    /// Read a topic as fast as it can be, and print its bytes
    Drain(drain::Arguments),
    /// Write the lines of files to a topic
    Fill(fill::Arguments),
    /// Write files of page views, and print what is in them as JSON
    PageViews(generate::Arguments),
    /// Write files of Nexmark's events
    Nexmark(generate::nexmark::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Measure(arguments) => measure::run(&arguments),
        Command::Floor(topics) => floor::run(&topics),
        Command::Drain(arguments) => drain::run(&arguments),
        Command::Fill(arguments) => fill::run(&arguments),
        Command::PageViews(arguments) => generate::page_views::run(&arguments),
        Command::Nexmark(arguments) => generate::nexmark::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
