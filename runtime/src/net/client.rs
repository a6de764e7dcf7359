use std::time::{Duration, Instant};

use arrow_flight::FlightData;
use arrow_flight::flight_service_client::FlightServiceClient;
use futures::Stream;
use rillway_core::{Error, ErrorKind, Result};
use tonic::transport::Endpoint;
use tonic::{Code, Request, Streaming};

use super::{KEEPALIVE_INTERVAL, KEEPALIVE_TIMEOUT, MOST_MESSAGE_BYTES, Purpose, Token, WINDOW_BYTES};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens a stream in both directions to the Flight server at `host:port`.
pub async fn exchange(
    address: &str,
    purpose: Purpose,
    token: &Token,
    outgoing: impl Stream<Item = FlightData> + Send + 'static,
) -> Result<Streaming<FlightData>> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"))
        .map_err(|_| Error::invalid(format!("`{address}` is not an address. Write it as `host:port`.")))?
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_nodelay(true)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        // An executor that is cut off stops before its driver gives it up.
        .keep_alive_timeout(KEEPALIVE_TIMEOUT - KEEPALIVE_INTERVAL)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES);
    let channel = endpoint.connect().await.map_err(|error| {
        let cause =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        Error::unavailable(format!("cannot connect to {address}: {}", cause.unwrap_or(&error)))
    })?;
    let mut request = Request::new(outgoing);
    purpose.write(request.metadata_mut());
    token.write(request.metadata_mut());
    match FlightServiceClient::new(channel)
        .max_decoding_message_size(MOST_MESSAGE_BYTES)
        .do_exchange(request)
        .await
    {
        Ok(response) => Ok(response.into_inner()),
        Err(status) if status.code() == Code::Unauthenticated => {
            Err(Error::invalid(format!("{address} refused us: {}", status.message())))
        }
        Err(status) => Err(Error::unavailable(format!("{address} refused us: {}", status.message()))),
    }
}

/// A peer may not be listening yet, nor a sidecar that stands in the way.
pub async fn keep_trying<T, F: Future<Output = Result<T>>>(
    deadline: Duration,
    pause: Duration,
    connect: impl Fn() -> F,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match connect().await {
            Err(error) if error.kind() == ErrorKind::Unavailable && started.elapsed() < deadline => {}
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
    }
}
