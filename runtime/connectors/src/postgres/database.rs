//! Connects to the database that holds a table.

use std::path::PathBuf;
use std::time::Duration;

use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use rillway_storage::location::Places;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};

use super::names::TableName;
use crate::options::without_secrets;
use crate::web::causes;

pub const OPTIONS: &[&str] = &["url", "table", "user", "password"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has vanished is noticed after about so long.
const TCP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Database {
    config: Config,
    tls: Tls,
    /// As it was written, without what may be secret.
    pub name: String,
    pub table: TableName,
}

/// libpq's settings that the client lacks.
#[derive(Clone, Default)]
struct Tls {
    checks_chain: bool,
    checks_host: bool,
    authorities: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Database {
    pub fn new(options: &Options, places: &Places) -> Result<Self> {
        let (mut config, tls) = parse_url(options.require("url")?.trim(), places)
            .map_err(|problem| options.refuse("url", problem))?;
        if let Some(user) = options.get("user") {
            config.user(user);
        }
        if let Some(password) = options.get("password") {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("rillway");
        }
        config
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_user_timeout(TCP_TIMEOUT)
            .keepalives_idle(TCP_TIMEOUT / 3)
            .keepalives_interval(TCP_TIMEOUT / 3);
        let table = TableName::parse(options.require("table")?)
            .map_err(|problem| options.refuse("table", problem))?;
        Ok(Self { config, tls, table, name: without_secrets(options.as_written("url").unwrap_or_default()) })
    }

    pub async fn connect(&self) -> Result<Client> {
        let tls = self.tls.connector().map_err(|error| {
            Error::invalid(format_args!(
                "cannot use `sslrootcert`, `sslcert` or `sslkey` of `{}`: {error}. Name PEM files.",
                self.name
            ))
        })?;
        // The client's own timeout ends when the socket is open.
        let connected = tokio::time::timeout(CONNECT_TIMEOUT * 2, self.config.connect(tls)).await;
        let silent = |_| {
            Error::unavailable(format_args!(
                "cannot connect to PostgreSQL at `{}`: it does not answer",
                self.name
            ))
        };
        let (client, connection) =
            connected.map_err(silent)?.map_err(|error| self.failed("connect", &error))?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// The server's details are left out, since they quote rows.
    pub fn failed(&self, doing: &str, error: &tokio_postgres::Error) -> Error {
        let cause = error.as_db_error().map_or_else(|| causes(error), |error| error.message().to_owned());
        Error::unavailable(format_args!("cannot {doing} on PostgreSQL at `{}`: {cause}", self.name))
    }
}

fn parse_url(url: &str, places: &Places) -> Result<(Config, Tls), String> {
    const SHAPE: &str = "Write it like `postgres://user@host:5432/database?sslmode=verify-full`.";
    let url = url.strip_prefix("jdbc:").unwrap_or(url);
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut mode, mut rest) = (Tls::default(), "prefer".to_owned(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        let file = Some(places.folder.join(&*value));
        match name {
            "sslmode" => mode = value.into(),
            "sslrootcert" => (tls.authorities, tls.checks_chain) = (file.filter(|_| value != "system"), true),
            "sslcert" => tls.certificate = file,
            "sslkey" => tls.key = file,
            _ => rest.push(pair),
        }
    }
    if !base.starts_with("postgres://") && !base.starts_with("postgresql://") {
        return Err(format!("it is no URL of PostgreSQL. {SHAPE}"));
    }
    let mut config: Config = format!("{base}?{}", rest.join("&"))
        .parse()
        .map_err(|error| format!("{}. {SHAPE}", causes(&error)))?;
    config.ssl_mode(match mode.as_str() {
        "disable" => SslMode::Disable,
        "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(
                "its `sslmode` is `disable`, `prefer`, `require`, `verify-ca` or `verify-full`.".to_owned()
            );
        }
    });
    (tls.checks_chain, tls.checks_host) =
        (mode.starts_with("verify") || tls.checks_chain, mode == "verify-full");
    Ok((config, tls))
}

impl Tls {
    fn connector(&self) -> Result<MakeTlsConnector, openssl::error::ErrorStack> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_verify(if self.checks_chain { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
        if let Some(file) = &self.authorities {
            // As in libpq, they replace the system's.
            builder.set_cert_store(X509StoreBuilder::new()?.build());
            builder.set_ca_file(file)?;
        }
        if let Some(file) = &self.certificate {
            builder.set_certificate_chain_file(file)?;
            builder.set_private_key_file(self.key.as_ref().unwrap_or(file), SslFiletype::PEM)?;
        }
        let (mut connector, checks_host) = (MakeTlsConnector::new(builder.build()), self.checks_host);
        connector.set_callback(move |connection, _| {
            connection.set_verify_hostname(checks_host);
            Ok(())
        });
        Ok(connector)
    }
}
