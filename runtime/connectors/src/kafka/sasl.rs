//! Turns the Java client's SASL settings into librdkafka's, and into a source of tokens.

use std::path::Path;

use rillway_core::Result;
use rillway_core::options::Options;

use super::Given;
use super::jaas::{self, Login};
use super::tokens::TokenSource;
use crate::aws::{self, Account, Role};
use crate::web::Service;

const JAAS: &str = "sasl.jaas.config";
const MECHANISM: &str = "sasl.mechanism";
const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";

pub fn translate_sasl(given: &mut Given, options: &Options, folder: &Path) -> Result<Option<TokenSource>> {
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
