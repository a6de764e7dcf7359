//! Secures a connection: the Java client's TLS settings become librdkafka's, and `sasl` does the rest.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use openssl::pkcs12::Pkcs12;
use rdkafka::ClientConfig;
use rillway_core::options::Options;
use rillway_core::{Error, Result};

use super::Given;
use super::sasl::translate_sasl;
use super::tokens::TokenSource;

const TRUSTSTORE: &str = "ssl.truststore.location";
const KEYSTORE: &str = "ssl.keystore.location";
const FILES: [&str; 6] = [
    TRUSTSTORE,
    KEYSTORE,
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.crl.location",
];
const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const FROM_JKS: &str = "Java's JKS format cannot be read. Convert it: `keytool -importkeystore -srckeystore in.jks -destkeystore out.p12 -deststoretype PKCS12`.";

/// What librdkafka cannot be given as a setting.
#[derive(Clone, Default)]
pub struct Security {
    pub tokens: Option<Arc<TokenSource>>,
    /// With its password. It is read when a client is made, since planning needs no files.
    truststore: Option<(PathBuf, String)>,
}

impl Security {
    /// Takes its own settings out of `given`, and puts librdkafka's in.
    pub fn new(given: &mut Given, options: &Options, folder: &Path) -> Result<Self> {
        for name in FILES {
            // `probe` stands for the system's authorities.
            if let Some(path) = given.get_mut(name).filter(|path| *path != "probe") {
                *path = folder.join(&path).to_string_lossy().into();
            }
        }
        let (truststore, tokens) =
            (translate_tls(given, options)?, translate_sasl(given, options, folder)?.map(Arc::new));
        let protocol =
            given.get("security.protocol").map_or("plaintext".to_owned(), |name| name.to_lowercase());
        let stray = |start: &str, needed: &str| {
            options
                .iter()
                .find(|(name, _)| name.to_lowercase().starts_with(start) && !protocol.contains(needed))
        };
        // An authority may be the token endpoint's.
        match stray("sasl.", "sasl").or_else(|| stray("ssl.", "ssl").filter(|_| tokens.is_none())) {
            Some((name, _)) => Err(options.refuse(name, "it has no effect under this `kafka.security.protocol`. Set that to `SSL`, `SASL_SSL` or `SASL_PLAINTEXT`.")),
            None => Ok(Self { tokens, truststore }),
        }
    }

    pub fn complete(&self, config: &mut ClientConfig) -> Result<()> {
        if let Some(path) = config.get(KEYSTORE) {
            read_store(Path::new(path), KEYSTORE)?;
        }
        if let Some((path, password)) = &self.truststore {
            config.set("ssl.ca.pem", authorities_in(path, password)?);
        }
        Ok(())
    }
}

fn translate_tls(given: &mut Given, options: &Options) -> Result<Option<(PathBuf, String)>> {
    let mut is_pem = |name: &str| match given.remove(name).map(|kind| kind.to_uppercase()).as_deref() {
        // Java reads PKCS12 under the name JKS too, so the file's own bytes decide.
        None | Some("JKS" | "PKCS12") => Ok(false),
        Some("PEM") => Ok(true),
        Some(_) => Err(options.refuse(name, "it is `PEM` or `PKCS12`.")),
    };
    is_pem("ssl.truststore.type")?;
    if is_pem("ssl.keystore.type")?
        && let Some(both) = given.remove(KEYSTORE)
    {
        given.extend(
            ["ssl.certificate.location", "ssl.key.location"].map(|name| (name.to_owned(), both.clone())),
        );
    }
    if let Some(check) =
        given.get_mut("ssl.endpoint.identification.algorithm").filter(|check| check.is_empty())
    {
        *check = "none".to_owned();
    }
    let password = given.remove("ssl.truststore.password").unwrap_or_default();
    Ok(given.remove(TRUSTSTORE).map(|path| (path.into(), password)))
}

fn read_store(path: &Path, name: &str) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Ok(bytes) if bytes.starts_with(&JKS_MAGIC) => Err(unusable(path, name, FROM_JKS)),
        read => read.map_err(|error| unusable(path, name, error)),
    }
}

fn unusable(path: &Path, name: &str, why: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("cannot use `{}` as `kafka.{name}`: {why}", path.display()))
}

fn authorities_in(path: &Path, password: &str) -> Result<String> {
    let bytes = read_store(path, TRUSTSTORE)?;
    if let Ok(pem) = str::from_utf8(&bytes)
        && pem.contains("-----BEGIN")
    {
        return Ok(pem.to_owned());
    }
    let store = Pkcs12::from_der(&bytes).and_then(|store| store.parse2(password));
    let store = store.map_err(|_| {
        unusable(
            path,
            TRUSTSTORE,
            "it is neither PEM nor PKCS12, or `kafka.ssl.truststore.password` is wrong.",
        )
    })?;
    let pems =
        store.cert.into_iter().chain(store.ca.into_iter().flatten()).map(|certificate| certificate.to_pem());
    Ok(String::from_utf8_lossy(&pems.collect::<Result<Vec<_>, _>>().map_err(Error::internal)?.concat())
        .into())
}
