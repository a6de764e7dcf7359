//! TLS and SASL. The Java client's settings become librdkafka's, and tokens are ours to fetch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openssl::pkcs12::Pkcs12;
use rdkafka::ClientConfig;
use rillway_core::options::Options;
use rillway_core::{Error, Result};

use super::jaas::{self, Login};
use super::tokens::TokenSource;
use crate::aws::{self, Account, Role};
use crate::web::Service;

/// By lower-case name, without `kafka.`.
pub type Given = BTreeMap<String, String>;

const JAAS: &str = "sasl.jaas.config";
const MECHANISM: &str = "sasl.mechanism";
const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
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

fn translate_sasl(given: &mut Given, options: &Options, folder: &Path) -> Result<Option<TokenSource>> {
    for name in ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"] {
        let known = [
            "OAuthBearerLoginCallbackHandler",
            "IAMClientCallbackHandler",
            "IAMOAuthBearerLoginCallbackHandler",
        ];
        match given.remove(name) {
            Some(class) if !known.iter().any(|known| class.trim().ends_with(known)) => {
                return Err(options.refuse(
                    name,
                    format_args!("no Java class can run here. For tokens, set `kafka.{ENDPOINT}`."),
                ));
            }
            Some(class) if class.contains("IAM") => {
                drop(given.insert(MECHANISM.to_owned(), "AWS_MSK_IAM".to_owned()))
            }
            _ => {}
        }
    }
    let login = given
        .remove(JAAS)
        .map(|text| jaas::parse(&text))
        .transpose()
        .map_err(|problem| options.refuse(JAAS, problem))?;
    let role = login
        .map(|login| take_login(login, given))
        .transpose()
        .map_err(|problem| options.refuse(JAAS, problem))?
        .flatten();
    let needs_sasl =
        given.get("security.protocol").is_some_and(|protocol| protocol.to_lowercase().contains("sasl"));
    let Some(mechanism) = given.get_mut(MECHANISM) else {
        return if needs_sasl {
            Err(options.refuse(MECHANISM, "SASL needs this option, such as `PLAIN` or `SCRAM-SHA-512`."))
        } else {
            Ok(None)
        };
    };
    *mechanism = mechanism.trim().to_uppercase();
    match mechanism.clone().as_str() {
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => Ok(None),
        "OAUTHBEARER" if given.contains_key("enable.sasl.oauthbearer.unsecure.jwt") => Ok(None),
        "OAUTHBEARER" => client_credentials(given, options, folder).map(Some),
        "AWS_MSK_IAM" => {
            given.insert(MECHANISM.to_owned(), "OAUTHBEARER".to_owned());
            let region = given.get("bootstrap.servers").and_then(|servers| region_of(servers)).or_else(aws::region_in_environment);
            let missing = || options.refuse(MECHANISM, "the brokers' names show no region. Set the variable `AWS_REGION`.");
            Ok(Some(TokenSource::Iam(Account { region: region.ok_or_else(missing)?, keys: None, role })))
        }
        _ => Err(options.refuse(MECHANISM, "it is `PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or `AWS_MSK_IAM`. Kerberos is not supported.")),
    }
}

/// Returns the role that it names, if any.
fn take_login(Login { module, options }: Login, given: &mut Given) -> Result<Option<Role>, String> {
    let mechanism = match module.as_str() {
        "PlainLoginModule" => Some("PLAIN"),
        "ScramLoginModule" => None,
        "OAuthBearerLoginModule" => Some("OAUTHBEARER"),
        "IAMLoginModule" => Some("AWS_MSK_IAM"),
        _ => return Err("its module must be `PlainLoginModule`, `ScramLoginModule`, `OAuthBearerLoginModule` or `IAMLoginModule`.".to_owned()),
    };
    if let Some(mechanism) = mechanism {
        given.entry(MECHANISM.to_owned()).or_insert(mechanism.to_owned());
    }
    let (mut role, mut extensions) = (Role::default(), Vec::new());
    for (name, value) in options {
        let setting = match name.as_str() {
            "username" => "sasl.username",
            "password" => "sasl.password",
            "clientId" => "sasl.oauthbearer.client.id",
            "clientSecret" => "sasl.oauthbearer.client.secret",
            "scope" => "sasl.oauthbearer.scope",
            _ => {
                match (name.as_str(), name.strip_prefix("extension_")) {
                    (_, Some(extension)) => extensions.push(format!("{extension}={value}")),
                    ("awsRoleArn", _) => role.arn = value,
                    ("awsRoleSessionName", _) => role.session = Some(value),
                    ("awsRoleExternalId", _) => role.external_id = Some(value),
                    _ => return Err(format!("Rillway does not support its option `{name}`. Remove it.")),
                }
                continue;
            }
        };
        if given.insert(setting.to_owned(), value).is_some() {
            return Err(format!("its `{name}` is also given as `kafka.{setting}`. Keep one."));
        }
    }
    if !extensions.is_empty() {
        given.insert("sasl.oauthbearer.extensions".to_owned(), extensions.join(","));
    }
    Ok(Some(role).filter(|role| !role.arn.is_empty()))
}

fn client_credentials(given: &mut Given, options: &Options, folder: &Path) -> Result<TokenSource> {
    let mut service = Service::new(options, ENDPOINT)?;
    let mut take = |name: &str| given.remove(&format!("sasl.oauthbearer.{name}"));
    let (Some(id), Some(secret)) = (take("client.id"), take("client.secret")) else {
        return Err(options.refuse(MECHANISM, "it needs `kafka.sasl.oauthbearer.client.id` and `.client.secret`, or `clientId` and `clientSecret` in `kafka.sasl.jaas.config`."));
    };
    let (scope, extensions) = (take("scope"), take("extensions").unwrap_or_default());
    let pair = |text: &str| {
        text.split_once('=').map(|(name, value)| [name.trim().to_owned(), value.trim().to_owned()])
    };
    let extensions: Option<Vec<_>> =
        extensions.split(',').filter(|text| !text.is_empty()).map(pair).collect();
    let extensions = extensions
        .ok_or_else(|| options.refuse("sasl.oauthbearer.extensions", "write it like `a=1,b=2`."))?;
    if take("method").is_some_and(|method| !method.eq_ignore_ascii_case("oidc")) {
        return Err(options.refuse("sasl.oauthbearer.method", "with a token endpoint it is `oidc`."));
    }
    given.remove(ENDPOINT);
    service.authorities = given.remove("https.ca.location").map(|file| folder.join(file));
    Ok(TokenSource::ClientCredentials {
        service: service.into(),
        id,
        secret,
        scope,
        extensions: extensions.concat(),
    })
}

/// Of `b-1.name.abc.c2.kafka.eu-west-1.amazonaws.com:9098`.
fn region_of(servers: &str) -> Option<String> {
    Some(servers.split_once(".amazonaws.com")?.0.rsplit('.').next()?.to_owned())
}
