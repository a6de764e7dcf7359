//! A schema registry with Confluent's API.

use std::collections::VecDeque;
use std::sync::Arc;

use reqwest::{Method, StatusCode};
use rillway_core::Result;
use rillway_core::options::Options;
use rillway_storage::location::Places;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Format, Side};
use crate::formats::avro::AvroSchema;
use crate::web::Service;

const OPTIONS: &[&str] =
    &["url", "username", "password", "token", "caFile", "keySubject", "valueSubject", "autoRegister"];
const MOST_REFERENCES: usize = 1000;

pub struct Registry {
    service: Service,
    options: Options,
    registers: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema: String,
    /// None for Avro.
    schema_type: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Registered {
    id: u32,
}

impl Registry {
    pub fn new(options: &Options, places: &Places) -> Result<Option<Arc<Self>>> {
        let own = options.under("schemaRegistry.");
        let Some((first, _)) = own.iter().next() else { return Ok(None) };
        own.allow_only(OPTIONS)?;
        if ![Side::KEY.format(options)?, Side::VALUE.format(options)?].contains(&Some(Format::Avro)) {
            return Err(own.refuse(first, "it applies only with `valueFormat: avro` or `keyFormat: avro`."));
        }
        let mut service = Service::new(&own, "url")?;
        service.authorities = own.get("caFile").map(|file| places.folder.join(file));
        Ok(Some(Arc::new(Self {
            service,
            registers: own.boolean("autoRegister")?.unwrap_or(true),
            options: own,
        })))
    }

    /// None if there is no such schema. The inner error says why it cannot be used.
    pub async fn by_id(&self, id: u32) -> Result<Option<Result<&'static AvroSchema, String>>> {
        match self
            .ask(&format!("read the schema with id {id}"), &["schemas", "ids", &id.to_string()], None)
            .await?
        {
            Some(stored) => self.parse(stored).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn latest(&self, subject: &str) -> Result<&'static AvroSchema> {
        let schema = self.parse(self.version(subject, "latest").await?).await?;
        schema.map_err(|problem| self.service.failed(&format!("use the subject `{subject}`"), problem))
    }

    /// Registers the schema under the subject, or only looks it up there.
    pub async fn id_of(&self, subject: &str, schema: &str) -> Result<u32> {
        let (doing, path): (_, &[&str]) = match self.registers {
            true => (format!("register a schema for `{subject}`"), &["subjects", subject, "versions"]),
            false => (format!("find the rows' schema under `{subject}`"), &["subjects", subject]),
        };
        let found: Option<Registered> = self.ask(&doing, path, Some(json!({"schema": schema}))).await?;
        let missing = || {
            self.service.failed(
                &doing,
                "it is not there. Give a registered one as the option `avroSchema` or `keyAvroSchema`",
            )
        };
        found.map(|found| found.id).ok_or_else(missing)
    }

    async fn version(&self, subject: &str, version: &str) -> Result<Stored> {
        let doing = format!("read the subject `{subject}`");
        let stored = self.ask(&doing, &["subjects", subject, "versions", version], None).await?;
        stored.ok_or_else(|| {
            self.service.failed(
                &doing,
                "it does not exist. Register it, name another, or write the source's `schema`",
            )
        })
    }

    async fn parse(&self, stored: Stored) -> Result<Result<&'static AvroSchema, String>> {
        if let Some(kind) = stored.schema_type.filter(|kind| kind != "AVRO") {
            return Ok(Err(format!("it is {kind}, and not Avro")));
        }
        let (mut unread, mut referenced) = (VecDeque::from(stored.references), Vec::new());
        for _ in 0..MOST_REFERENCES {
            let Some(Reference { subject, version }) = unread.pop_front() else {
                return Ok(AvroSchema::parse(&stored.schema, &referenced));
            };
            let Stored { schema, references, .. } = self.version(&subject, &version.to_string()).await?;
            // Whatever is met again goes before all that use it.
            referenced.retain(|other| *other != schema);
            referenced.insert(0, schema);
            unread.extend(references);
        }
        Ok(Err(format!("it has more than {MOST_REFERENCES} references")))
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        doing: &str,
        path: &[&str],
        body: Option<Value>,
    ) -> Result<Option<T>> {
        let mut url = self.service.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = |client: &reqwest::Client| {
            let mut request =
                client.request(if body.is_some() { Method::POST } else { Method::GET }, url.clone());
            if let Some(body) = &body {
                request = request
                    .header("content-type", "application/vnd.schemaregistry.v1+json")
                    .body(body.to_string());
            }
            match (self.options.get("token"), self.options.get("username")) {
                (Some(token), _) => request.bearer_auth(token.trim()),
                (None, Some(user)) => request.basic_auth(user, self.options.get("password")),
                (None, None) => request,
            }
        };
        let reply = self.service.send(doing, request).await?;
        // A proxy's 404, or that of a wrong URL, must not make records look malformed.
        let is_its_own = serde_json::from_slice::<Value>(&reply.body)
            .is_ok_and(|error| error["error_code"].as_u64() > Some(40_400));
        let cure = match reply.status {
            StatusCode::OK => {
                return serde_json::from_slice(&reply.body)
                    .map(Some)
                    .map_err(|_| self.service.failed(doing, "its answer is no schema registry's"));
            }
            StatusCode::NOT_FOUND if is_its_own => return Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "The credentials in `schemaRegistry.*` were refused."
            }
            StatusCode::CONFLICT => {
                "Keep the rows' columns compatible with the subject's earlier schemas, or name another subject."
            }
            _ => "Check `schemaRegistry.url`.",
        };
        Err(self.service.failed(doing, format_args!("{}. {cure}", reply.describe())))
    }
}
