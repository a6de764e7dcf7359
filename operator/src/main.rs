use std::error::Error;
use std::io::{Write, stderr, stdout};
use std::net::SocketAddr;
use std::process::ExitCode;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use clap::Parser;
use rillway_crds::crd;
use rillway_operator::shell::drivers::Drivers;
use rillway_operator::{Config, shell};
use rillway_telemetry::{logs, metrics};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// Runs StreamingQuery resources on Kubernetes.
#[derive(Parser)]
#[command(name = "rillway-operator", version)]
enum Command {
    /// Runs the controller, in a pod or on the current kubeconfig.
    Run(Box<Run>),
    /// Prints the CustomResourceDefinition.
    Crd,
    /// Prints a manifest's JSON Schema, for editors.
    Schema,
}

#[derive(clap::Args)]
struct Run {
    #[command(flatten)]
    config: Config,
    /// Serve only this namespace, and any others that are given so [default: all].
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// Work only while holding the Lease of this name, so that several replicas can run.
    #[arg(long, value_name = "NAME")]
    lease: Option<String>,
    /// Where /healthz and /metrics are served.
    #[arg(long, default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => return run(*arguments),
        Command::Crd => crd::yaml().map_err(Into::into).and_then(|text| print(&text)),
        Command::Schema => print(&format!("{:#}\n", crd::json_schema())),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn print(text: &str) -> Result<(), Box<dyn Error>> {
    Ok(stdout().write_all(text.as_bytes())?)
}

#[tokio::main(worker_threads = 2)]
async fn run(arguments: Run) -> ExitCode {
    let write = |lines: &str| drop(stderr().write_all(lines.as_bytes()));
    let telemetry =
        rillway_telemetry::start(Some("rillway-operator"), logs::Settings { clean: str::to_owned, write });
    let outcome = serve(arguments).await;
    if let Err(error) = &outcome {
        logs::last_words(&error.to_string(), &format!("error: {error}\n"));
    }
    tokio::task::block_in_place(|| telemetry.flush());
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn serve(Run { config, namespaces, lease, listen }: Run) -> Result<(), Box<dyn Error>> {
    let client =
        kube::Client::try_default().await.map_err(|error| format!("no cluster to run on: {error}"))?;
    let listener =
        TcpListener::bind(listen).await.map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(async || ([(CONTENT_TYPE, metrics::TEXT_FORMAT)], metrics::text())));
    let health = axum::serve(listener, routes);
    tracing::info!(image = config.image, ?namespaces, "serving StreamingQueries");
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    let work = shell::run(client.clone(), &namespaces, Drivers::new()?, config);
    let serving = async {
        match &lease {
            Some(lease) => shell::leader::lead(client, lease, work, stop).await,
            None => tokio::select! { () = work => Ok(()), () = stop => Ok(()) },
        }
    };
    tokio::select! {
        result = serving => result,
        result = health => Ok(result?),
    }
}
