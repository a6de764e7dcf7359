//! What every command needs of its process: an allocator, telemetry, a runtime, signals, an address.

use std::io::Write;
use std::net::{Ipv6Addr, SocketAddr};

use rillway_core::redact::redact;
use rillway_core::{CancellationToken, Error, Result, terminal};
use rillway_telemetry::logs;
use tokio::signal::unix::{SignalKind, signal};

/// Rows are processed on the tasks' own threads. These only move bytes.
const MOST_IO_THREADS: usize = 4;

/// glibc would give a chunk's buffers back to the kernel and fault them in again for the next chunk. And once it had
/// freed one large buffer, it would keep all such.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 3 << 20);
    }
}

/// Writes whole lines to standard error. With nowhere to write them, there is nowhere to say so either.
pub fn print_aside(lines: &str) {
    let _ = terminal::above_status_line(|| std::io::stderr().write_all(lines.as_bytes()));
}

/// Does the process's work with its telemetry, which a process that is no `service` only logs.
pub fn block_on(service: Option<&'static str>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_IO_THREADS));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .map_err(Error::internal)
        .inspect_err(|error| print_aside(&format!("error: {error}\n")))?;
    let telemetry = {
        let _within = runtime.enter();
        rillway_telemetry::start(service, logs::Settings { clean: redact, write: print_aside })
    };
    let outcome = runtime.block_on(work);
    telemetry.flush();
    // A client may still be waiting for a server that is not there.
    runtime.shutdown_background();
    outcome
}

/// Ends the process without C's exit handlers. Kafka clients may still be closing on their own threads, and
/// OpenSSL's handler frees what those threads use.
pub fn exit(status: i32) -> ! {
    // SAFETY: it has no preconditions. Nothing is buffered: all output is written in whole lines.
    unsafe { libc::_exit(status) }
}

/// A token that the first SIGINT or SIGTERM cancels. A second ends the process, which loses no committed row.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let listen = |kind| signal(kind).map_err(Error::internal);
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        next().await;
        tracing::info!("stopping");
        stopping.cancel();
        // `timeout` signals both a process and its group, which is one request.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), async {
            loop {
                next().await
            }
        })
        .await;
        next().await;
        exit(0)
    });
    Ok(stop)
}

/// Where a process speaks Arrow Flight with the query's others.
#[derive(clap::Args)]
pub struct FlightArguments {
    /// The address on which to listen for the query's other processes.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = parse_address)]
    pub flight: SocketAddr,
    /// The host by which they reach it [default: that of --flight].
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
}

impl FlightArguments {
    pub fn advertised(&self, bound: SocketAddr) -> Result<String> {
        match &self.advertise {
            Some(host) if host.parse::<Ipv6Addr>().is_ok() => Ok(format!("[{host}]:{}", bound.port())),
            Some(host) => Ok(format!("{host}:{}", bound.port())),
            None if bound.ip().is_unspecified() => Err(Error::invalid(format!(
                "others cannot connect to {bound}. Give this host's name with --advertise."
            ))),
            None => Ok(bound.to_string()),
        }
    }
}

/// Reads `host:port`, or `:port` for every interface.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let full = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.to_owned() };
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(&full)
        .map_err(|error| format!("{error}. Write it like 127.0.0.1:4040"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}
