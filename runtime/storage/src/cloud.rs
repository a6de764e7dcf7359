//! Configures the client of each cloud's store, from a store's options and the usual variables.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::ClientConfigKey::AllowHttp;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::azure::{AzureConfigKey as AzureKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as GoogleKey};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use rillway_crds::suggest;

/// These lists are only for suggestions: each client itself says whether a name exists.
const COMMON_OPTIONS: &[&str] = &["allow_http", "skip_signature", "timeout", "connect_timeout"];
const S3_OPTIONS: &[&str] = &[
    "access_key_id",
    "secret_access_key",
    "session_token",
    "region",
    "endpoint",
    "virtual_hosted_style_request",
    "request_payer",
    "server_side_encryption",
    "sse_kms_key_id",
];
const AZURE_OPTIONS: &[&str] = &[
    "account_key",
    "sas_token",
    "client_id",
    "client_secret",
    "tenant_id",
    "federated_token_file",
    "bearer_token",
    "endpoint",
];
const GOOGLE_OPTIONS: &[&str] =
    &["service_account", "service_account_key", "application_credentials", "bearer_token", "base_url"];

/// The client's own, within each request that a location sends again.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(2),
        base: 2.0,
    },
    max_retries: 6,
    retry_timeout: Duration::from_secs(15),
};

#[derive(Clone, Copy)]
pub enum Cloud {
    S3,
    Azure,
    Google,
}

pub enum Bucket<'a> {
    S3(&'a str),
    /// The host is `account.dfs.domain` or `account.blob.domain`.
    Azure {
        container: &'a str,
        account: &'a str,
        domain: &'a str,
    },
    Google(&'a str),
}

impl Cloud {
    pub fn of(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" | "s3a" => Some(Self::S3),
            "abfs" | "abfss" | "wasb" | "wasbs" => Some(Self::Azure),
            "gs" => Some(Self::Google),
            _ => None,
        }
    }

    pub fn example(self) -> &'static str {
        match self {
            Self::S3 => "s3://bucket/folder",
            Self::Azure => "abfss://container@account.dfs.core.windows.net/folder",
            Self::Google => "gs://bucket/folder",
        }
    }

    pub fn bucket(self, authority: &str) -> Option<Bucket<'_>> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        match self {
            Self::S3 => is_name(authority).then_some(Bucket::S3(authority)),
            Self::Google => is_name(authority).then_some(Bucket::Google(authority)),
            Self::Azure => {
                let (container, host) = authority.split_once('@')?;
                let (account, domain) = host.split_once(".dfs.").or_else(|| host.split_once(".blob."))?;
                [container, account, domain].into_iter().all(is_name).then_some(Bucket::Azure {
                    container,
                    account,
                    domain,
                })
            }
        }
    }
}

impl Bucket<'_> {
    pub fn open(&self, url: &str, options: &Options) -> Result<Arc<dyn ObjectStore>> {
        let unusable = |error| Error::invalid(format!("cannot use `{url}`: {error}"));
        Ok(match *self {
            Self::S3(name) => Arc::new(s3(name, options)?.build().map_err(unusable)?),
            Self::Azure { container, account, domain } => {
                Arc::new(azure(container, account, domain, options)?.build().map_err(unusable)?)
            }
            Self::Google(name) => Arc::new(google(name, options)?.build().map_err(unusable)?),
        })
    }
}

fn s3(bucket: &str, options: &Options) -> Result<AmazonS3Builder> {
    let given = settings(options, &["aws_"], S3_OPTIONS)?;
    let credentials = [S3Key::AccessKeyId, S3Key::SecretAccessKey, S3Key::Token];
    // An id may well be written in the manifest, and its secret come from a variable.
    let all = with_inherited("AWS_", given, &[S3Key::SecretAccessKey], &[S3Key::Token]);
    let builder = all.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let get = |key: &S3Key| builder.get_config_value(key);
    check_endpoint("S3", "AWS", get(&S3Key::Endpoint), get(&S3Key::Client(AllowHttp)))?;
    check_header_values(&[&credentials[..], &[S3Key::Region, S3Key::DefaultRegion]].concat(), get)?;
    Ok(builder.with_bucket_name(bucket).with_retry(RETRIES))
}

fn azure(container: &str, account: &str, domain: &str, options: &Options) -> Result<MicrosoftAzureBuilder> {
    let given = settings(options, &["azure_storage_", "azure_"], AZURE_OPTIONS)?;
    let secrets = [AzureKey::AccessKey, AzureKey::SasKey, AzureKey::Token, AzureKey::ClientSecret];
    let rivals = [&secrets[..], &[AzureKey::FederatedTokenFile]].concat();
    let builder = MicrosoftAzureBuilder::new().with_endpoint(format!("https://{account}.blob.{domain}"));
    let builder = with_inherited("AZURE_", given, &secrets, &rivals)
        .fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let get = |key: &AzureKey| builder.get_config_value(key);
    check_endpoint("Azure", "AZURE", get(&AzureKey::Endpoint), get(&AzureKey::Client(AllowHttp)))?;
    check_header_values(&secrets, get)?;
    Ok(builder.with_account(account).with_container_name(container).with_retry(RETRIES))
}

fn google(bucket: &str, options: &Options) -> Result<GoogleCloudStorageBuilder> {
    use GoogleKey::{ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey};
    let given = settings(options, &["google_"], GOOGLE_OPTIONS)?;
    let credentials = [ServiceAccount, ServiceAccountKey, ApplicationCredentials, BearerToken];
    let all = with_inherited("GOOGLE_", given, &credentials, &credentials);
    let builder =
        all.fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
    check_header_values(&[BearerToken], |key| builder.get_config_value(key))?;
    Ok(builder.with_bucket_name(bucket).with_retry(RETRIES))
}

/// The settings in variables, and then the given ones, which so win. Where one of `secrets` is given, `rivals` are not
/// inherited: a client would mix them in, or rank them higher.
fn with_inherited<Key: FromStr + PartialEq>(
    prefix: &str,
    given: Vec<(Key, &str)>,
    secrets: &[Key],
    rivals: &[Key],
) -> std::vec::IntoIter<(Key, String)> {
    let has_own = given.iter().any(|(key, _)| secrets.contains(key));
    let inherited = std::env::vars_os().filter_map(|(name, value)| {
        let key = name.to_str().filter(|name| name.starts_with(prefix))?.to_lowercase().parse().ok()?;
        Some((key, value.into_string().ok()?)).filter(|(key, _)| !(has_own && rivals.contains(key)))
    });
    let given = given.into_iter().map(|(key, value)| (key, value.to_owned()));
    inherited.chain(given).collect::<Vec<_>>().into_iter()
}

/// A name may leave out one of the client's `prefixes`.
fn settings<'a, Key: FromStr>(
    options: &'a Options,
    prefixes: &[&str],
    known: &[&str],
) -> Result<Vec<(Key, &'a str)>> {
    let setting = |(name, value): (&str, &'a str)| {
        let lower = name.to_lowercase();
        let key = [""].iter().chain(prefixes).find_map(|prefix| format!("{prefix}{lower}").parse().ok());
        key.map(|key| (key, value)).ok_or_else(|| {
            let hint = suggest::hint(name, known.iter().chain(COMMON_OPTIONS).copied());
            options.refuse(name, format_args!("unknown option. {hint}"))
        })
    };
    options.iter().map(setting).collect()
}

/// The client would accept a bad endpoint here and fail obscurely at its first request.
fn check_endpoint(
    cloud: &str,
    prefix: &str,
    endpoint: Option<String>,
    allow_http: Option<String>,
) -> Result<()> {
    let Some(endpoint) = endpoint else { return Ok(()) };
    let allows_http = allow_http
        .is_some_and(|text| ["1", "true", "on", "yes", "y"].contains(&text.to_lowercase().as_str()));
    match url::Url::parse(&endpoint).as_ref().map(url::Url::scheme) {
        Ok("https") if endpoint == endpoint.trim() => Ok(()),
        Ok("http") if endpoint == endpoint.trim() && allows_http => Ok(()),
        Ok("http") if !allows_http => Err(Error::invalid(format!(
            "the {cloud} endpoint `{endpoint}` is plain HTTP. Set the store's option `allow_http` or the variable `{prefix}_ALLOW_HTTP` to true."
        ))),
        _ => Err(Error::invalid(format!(
            "the {cloud} endpoint `{endpoint}` is not a URL. Write it like `https://host:9000`."
        ))),
    }
}

/// The client panics on these at its first request. A Secret that was made with `echo` ends in a newline.
fn check_header_values<Key: AsRef<str>>(keys: &[Key], get: impl Fn(&Key) -> Option<String>) -> Result<()> {
    match keys.iter().find(|key| get(key).is_some_and(|value| !value.chars().all(|c| c.is_ascii_graphic()))) {
        Some(key) => Err(Error::invalid(format!(
            "{} (or the store's option of that name) holds a space, a line break or a character that is not ASCII. Remove it.",
            key.as_ref().to_uppercase()
        ))),
        None => Ok(()),
    }
}
