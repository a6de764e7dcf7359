//! Control objects: small, checksummed JSON documents that are created once and never changed.

use rillway_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::location::Location;

/// The version of everything in a control object's body.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// Makes each writer's bytes its own, so that reading back tells who won.
    nonce: Uuid,
    /// Of the body's text.
    crc32: u32,
    #[serde(borrow)]
    body: &'a RawValue,
}

#[derive(Deserialize)]
struct FormatOnly {
    format: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    Won,
    Lost,
}

/// Padded, so that a listing is in order.
pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:020}")
}

pub async fn create(location: &Location, name: &str, body: &impl Serialize) -> Result<Creation> {
    let body = serde_json::value::to_raw_value(body).map_err(Error::internal)?;
    let envelope = Envelope {
        format: FORMAT,
        nonce: Uuid::new_v4(),
        crc32: crc32fast::hash(body.get().as_bytes()),
        body: &body,
    };
    let rival = location.create(name, serde_json::to_vec(&envelope).map_err(Error::internal)?.into()).await?;
    Ok(if rival.is_some() { Creation::Lost } else { Creation::Won })
}

pub async fn read<T: DeserializeOwned>(location: &Location, name: &str) -> Result<Option<T>> {
    let Some(bytes) = location.fetch(name).await? else { return Ok(None) };
    let damaged = |why: &dyn std::fmt::Display| {
        Error::damaged(format!(
            "{location}/{name} is damaged, or Rillway did not write it: {why}. Put back a good copy, or use another checkpoint location."
        ))
    };
    let FormatOnly { format } = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
    if format != FORMAT {
        return Err(Error::invalid(format!(
            "{location}/{name} has format {format}, and this Rillway reads format {FORMAT}. Use the release that wrote it, or a later one."
        )));
    }
    let envelope: Envelope = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
    if crc32fast::hash(envelope.body.get().as_bytes()) != envelope.crc32 {
        return Err(damaged(&"its checksum does not match"));
    }
    serde_json::from_str(envelope.body.get()).map(Some).map_err(|error| {
        Error::invalid(format!(
            "a later Rillway wrote {location}/{name} ({error}). Use that release, or a later one."
        ))
    })
}

/// The numbers of a folder's objects. It lists rather than probes, so gaps do not mislead it.
pub async fn numbers(location: &Location, folder: &str) -> Result<Vec<u64>> {
    Ok(location.list(folder).await?.iter().filter_map(|(name, _)| name.parse().ok()).collect())
}

pub async fn last_number(location: &Location, folder: &str) -> Result<Option<u64>> {
    Ok(numbers(location, folder).await?.into_iter().max())
}
