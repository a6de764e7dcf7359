//! Messages and credits as Flight data. Both ends know each channel's schema from the plan, so none is sent.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_flight::FlightData;
use rillway_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Channel, Message, Signal};
use crate::latency::Stamps;
use crate::net::wire;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub channel: Channel,
    pub cost: usize,
    pub kind: Kind,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Batch(Stamps),
    /// It is for each task of the channel's stage on the receiving worker.
    Signal(Signal),
}

/// Bytes that a receiver has consumed.
#[derive(Serialize, Deserialize)]
pub struct Credit {
    pub channel: Channel,
    pub bytes: usize,
}

pub fn encode(channel: Channel, cost: usize, message: Message) -> Result<FlightData> {
    let (kind, data) = match message {
        Message::Signal(signal) => (Kind::Signal(signal), FlightData::new()),
        Message::Batch(batch, stamps) => {
            let (_, encoded) = IpcDataGenerator::default().encode(
                &batch,
                &mut DictionaryTracker::new(false),
                &IpcWriteOptions::default(),
                &mut Default::default(),
            )?;
            (Kind::Batch(stamps), encoded.into())
        }
    };
    Ok(FlightData { app_metadata: wire::encode(&Header { channel, cost, kind })?.app_metadata, ..data })
}

pub fn decode_batch(data: &FlightData, schema: &SchemaRef) -> Result<RecordBatch> {
    arrow_flight::utils::flight_data_to_arrow_batch(data, schema.clone(), &HashMap::new())
        .map_err(Error::from)
}
