//! The `http` sink, which posts rows as JSON arrays. A task's requests leave one after another, beside its work.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow::array::RecordBatch;
use bytes::Bytes;
use chrono_tz::Tz;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use rillway_core::options::Options;
use rillway_core::sink::{Receipt, Sink, SinkWriter, Staging, WriterContext};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};

use crate::SinkConfig;
use crate::formats::json::{JsonStyle, JsonWriter};
use crate::options::check_names;
use crate::web::Service;

const OPTIONS: &[&str] =
    &["url", "header.*", "maxRowsPerRequest", "requestTimeout", "retryTimeout", "caFile"];
const KEY_HEADER: &str = "idempotency-key";
/// A request ends with the row that passes this.
const MOST_BODY_BYTES: usize = 1 << 20;
const MOST_WAITING_CHUNKS: usize = 64;
const POSTING: &str = "post rows";

struct HttpSink(Arc<Target>);

struct Target {
    service: Service,
    headers: HeaderMap,
    most_rows: usize,
    style: JsonStyle,
    zone: Tz,
}

pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    let options = &config.options;
    check_names(options, &[OPTIONS, &JsonStyle::names()], &[])?;
    config.require_distinct_names()?;
    let (mut service, style) = (Service::new(options, "url")?, JsonStyle::new(options)?);
    // A webhook's path is often its secret.
    service.name = Vec::from_iter(service.name.split('/').take(3)).join("/");
    service.authorities = options.get("caFile").map(|file| config.places.folder.join(file));
    service.timeout = options.interval("requestTimeout")?.unwrap_or(Duration::from_secs(30));
    service.patience = options.interval("retryTimeout")?.unwrap_or(Duration::from_secs(120));
    if service.timeout.is_zero() {
        return Err(options.refuse("requestTimeout", "it must be longer than zero."));
    }
    Ok(Arc::new(HttpSink(Arc::new(Target {
        service,
        headers: headers(&options.under("header."))?,
        most_rows: options.integer("maxRowsPerRequest", 1..=u64::MAX)?.unwrap_or(1000) as usize,
        zone: style.zone.unwrap_or(config.time_zone),
        style,
    }))))
}

fn headers(options: &Options) -> Result<HeaderMap> {
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    for (written, value) in options.iter() {
        let refuse = |problem| options.refuse(written, problem);
        let name = HeaderName::try_from(written)
            .map_err(|_| refuse("a header's name has letters, digits and `-`."))?;
        if [KEY_HEADER, "content-length", "transfer-encoding"].contains(&name.as_str()) {
            return Err(refuse("Rillway sets this header itself. Remove it."));
        }
        let value = HeaderValue::try_from(value)
            .map_err(|_| refuse("it holds a line break or another control character. Remove that."))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

impl Sink for HttpSink {
    fn shows_its_tasks(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        format!("HttpSink[{}]", self.0.service.name)
    }

    fn writer(
        &self,
        WriterContext { identity, real_time, runtime, cancel, .. }: WriterContext,
    ) -> Result<Box<dyn SinkWriter>> {
        let ((parcels, mut inbox), waiter) = (mpsc::channel(MOST_WAITING_CHUNKS), Waiter { runtime, cancel });
        let mut poster =
            Poster { target: self.0.clone(), identity, real_time, request: Request::default(), answer: None };
        let failure = Failure::default();
        let noted = failure.clone();
        // It is noted before the inbox and the answer are dropped, which tells whoever waits.
        waiter.spawn(async move { poster.serve(&mut inbox).await.map_err(|error| noted.set(error)) });
        Ok(Box::new(Writer { target: self.0.clone(), real_time, parcels, failure, waiter }))
    }
}

type Failure = Arc<OnceLock<Error>>;

fn cause_of(failure: &Failure) -> Error {
    failure.get().cloned().unwrap_or_else(Error::cancelled)
}

enum Parcel {
    /// A batch's id, and each row as JSON.
    Rows(u64, Vec<String>, Receipt),
    /// It is answered when the receiver has all that came before.
    End(oneshot::Sender<()>),
}

struct Writer {
    target: Arc<Target>,
    real_time: bool,
    parcels: mpsc::Sender<Parcel>,
    failure: Failure,
    waiter: Waiter,
}

impl Writer {
    fn hand(&self, parcel: Parcel) -> Result<()> {
        self.waiter.wait(self.parcels.send(parcel))?.map_err(|_| cause_of(&self.failure))
    }

    /// Ends when the receiver has all rows so far.
    fn end(&self) -> Result<Staging> {
        let ((answer, answered), failure) = (oneshot::channel(), self.failure.clone());
        self.hand(Parcel::End(answer))?;
        Ok(Box::pin(async move { answered.await.map(|()| Vec::new()).map_err(|_| cause_of(&failure)) }))
    }
}

impl SinkWriter for Writer {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()> {
        self.write_timed(batch_id, rows, Box::new(()))
    }

    fn write_timed(&mut self, batch_id: u64, rows: &RecordBatch, receipt: Receipt) -> Result<()> {
        let json = JsonWriter::new(rows, self.target.zone)?;
        let text = |row| {
            let mut text = String::new();
            json.write_row_as(&self.target.style, row, &mut text);
            text
        };
        let texts = (0..rows.num_rows()).map(text).collect();
        self.hand(Parcel::Rows(batch_id, texts, receipt))
    }

    fn flush(&mut self, _batch_id: u64) -> Result<()> {
        if self.real_time { Ok(()) } else { self.waiter.wait(self.end()?)?.map(drop) }
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        self.real_time.then(|| self.end()).transpose()
    }
}

struct Poster {
    target: Arc<Target>,
    identity: String,
    real_time: bool,
    request: Request,
    answer: Option<oneshot::Sender<()>>,
}

/// The one that is being filled.
#[derive(Default)]
struct Request {
    batch_id: u64,
    /// Among the task's requests of that batch.
    number: u64,
    body: String,
    rows: usize,
    receipts: Vec<Receipt>,
}

impl Poster {
    async fn serve(&mut self, inbox: &mut mpsc::Receiver<Parcel>) -> Result<()> {
        while let Some(parcel) = inbox.recv().await {
            match parcel {
                Parcel::Rows(batch_id, rows, receipt) => self.add(batch_id, rows, receipt).await?,
                Parcel::End(answer) => {
                    self.answer = Some(answer);
                    self.post().await?;
                    let _ = self.answer.take().map(|answer| answer.send(()));
                }
            }
            // A micro-batch is cut by its rows alone, so that a replay makes the same requests.
            if self.real_time && inbox.is_empty() {
                self.post().await?;
            }
        }
        Ok(())
    }

    async fn add(&mut self, batch_id: u64, rows: Vec<String>, receipt: Receipt) -> Result<()> {
        if batch_id != self.request.batch_id {
            self.post().await?;
            self.request = Request { batch_id, ..Request::default() };
        }
        for row in rows {
            if self.request.rows == self.target.most_rows || self.request.body.len() >= MOST_BODY_BYTES {
                self.post().await?;
            }
            self.request.body.extend([if self.request.rows == 0 { "[" } else { "," }, &row]);
            self.request.rows += 1;
        }
        self.request.receipts.push(receipt);
        Ok(())
    }

    async fn post(&mut self) -> Result<()> {
        if self.request.rows == 0 {
            return Ok(());
        }
        let Request { batch_id, number, .. } = self.request;
        let request = std::mem::replace(
            &mut self.request,
            Request { batch_id, number: number + 1, ..Request::default() },
        );
        let body = Bytes::from(request.body + "]");
        // The body keeps other rows from ever sharing a key, and the rest keeps equal rows that both count apart.
        let digest = Sha256::new()
            .chain_update(format!("{}/{batch_id}/{number}/", self.identity))
            .chain_update(&body)
            .finalize();
        let key: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let Target { service, headers, .. } = &*self.target;
        let reply = service
            .send(POSTING, |client| {
                client
                    .post(service.url.clone())
                    .headers(headers.clone())
                    .header(KEY_HEADER, &key)
                    .body(body.clone())
            })
            .await?;
        let cure = match reply.status.as_u16() {
            200..=299 => return Ok(()),
            300..=399 => " Redirects are not followed: set `url` to where this one leads.",
            401 | 403 => " Check the credentials in `header.*`.",
            413 => " Lower `maxRowsPerRequest`.",
            _ => "",
        };
        Err(service.failed(POSTING, format_args!("{}.{cure}", reply.describe())))
    }
}
