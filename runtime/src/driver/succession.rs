//! A handover between two drivers. The new one holds a stream open, which the old one ends after its last commit.
//!
//! This only saves a replay. It is the checkpoint's fence that keeps two drivers from both writing.

use std::time::Duration;

use futures::StreamExt;
use rillway_core::CancellationToken;

use crate::net::server::Replies;
use crate::net::{Purpose, Token, client};

/// For a sidecar to start. A driver that cannot be reached for this long counts as ended.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const CONNECT_PAUSE: Duration = Duration::from_millis(200);

/// What the old driver sends: nothing, until it has `ended`.
pub fn hold_until(ended: CancellationToken) -> Replies {
    futures::stream::pending().take_until(ended.cancelled_owned()).boxed()
}

/// Gives a token that is cancelled when the driver at this Flight address has stopped, died or fallen silent.
pub fn watch(address: Option<String>, token: Token) -> CancellationToken {
    let ended = CancellationToken::new();
    let guard = ended.clone().drop_guard();
    tokio::spawn(async move {
        let _guard = guard;
        let Some(address) = address else { return };
        let connect = || client::exchange(&address, Purpose::Succession, &token, futures::stream::pending());
        match client::keep_trying(CONNECT_DEADLINE, CONNECT_PAUSE, connect).await {
            Ok(mut stream) => drop(stream.message().await),
            Err(error) => tracing::warn!("the old driver counts as ended: {error}"),
        }
    });
    ended
}
