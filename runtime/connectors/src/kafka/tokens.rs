//! Tokens for SASL's OAUTHBEARER: from an OAuth endpoint, or signed for Amazon MSK.

use std::time::{Duration, SystemTime};

use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use rillway_core::{Error, Result};
use serde_json::Value;

use crate::aws::Account;
use crate::web::{Service, causes};

const IAM_LIFETIME: Duration = Duration::from_secs(900);
/// Of a token that does not say.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(300);
const ASKING: &str = "get a token for Kafka";

pub enum TokenSource {
    /// `extensions` holds names and values in turn.
    ClientCredentials {
        service: Box<Service>,
        id: String,
        secret: String,
        scope: Option<String>,
        extensions: Vec<String>,
    },
    Iam(Account),
}

pub struct Token {
    pub value: String,
    pub expires: SystemTime,
    pub extensions: Vec<String>,
}

impl TokenSource {
    pub async fn fetch(&self) -> Result<Token> {
        let (service, id, secret, scope, extensions) = match self {
            Self::Iam(account) => return sign_for_msk(account).await,
            Self::ClientCredentials { service, id, secret, scope, extensions } => {
                (service, id, secret, scope, extensions)
            }
        };
        let form = [("grant_type", "client_credentials")]
            .into_iter()
            .chain(scope.as_deref().map(|scope| ("scope", scope)));
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let asked = SystemTime::now();
        let request = |client: &reqwest::Client| {
            let request = client.post(service.url.clone()).basic_auth(id, Some(secret));
            request.header("content-type", "application/x-www-form-urlencoded").body(form.clone())
        };
        let reply = service.send(ASKING, request).await?;
        if !reply.status.is_success() {
            return Err(service.failed(
                ASKING,
                format_args!("{}. Check the client's id, secret and scope", reply.describe()),
            ));
        }
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let value = body["access_token"]
            .as_str()
            .ok_or_else(|| service.failed(ASKING, "its answer has no `access_token`"))?;
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.map_or(ASSUMED_LIFETIME, |seconds| Duration::from_secs(seconds.min(86_400)));
        Ok(Token { value: value.to_owned(), expires: asked + lifetime, extensions: extensions.clone() })
    }
}

/// The token is a presigned URL of the action `kafka-cluster:Connect`. Nothing is ever sent to that URL.
async fn sign_for_msk(account: &Account) -> Result<Token> {
    let failed = |error: &dyn std::error::Error| {
        Error::unavailable(format_args!("cannot sign in to Amazon MSK: {}", causes(error)))
    };
    let provider =
        account.config().await.credentials_provider().ok_or_else(|| Error::internal("no credentials"))?;
    let credentials = provider.provide_credentials().await.map_err(|error| failed(&error))?;
    let (now, mut settings) = (SystemTime::now(), SigningSettings::default());
    let expires = credentials.expiry().into_iter().fold(now + IAM_LIFETIME, SystemTime::min);
    (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(IAM_LIFETIME));
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(&account.region)
        .name("kafka-cluster")
        .time(now)
        .settings(settings);
    let parameters = parameters.build().map_err(|error| failed(&error))?;
    let url = format!("https://kafka.{}.amazonaws.com/?Action=kafka-cluster%3AConnect", account.region);
    let request = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::Bytes(&[]))
        .map_err(|error| failed(&error))?;
    let (signature, _) = sign(request, &parameters.into()).map_err(|error| failed(&error))?.into_parts();
    let mut url = Url::parse(&url).map_err(|error| failed(&error))?;
    url.query_pairs_mut().extend_pairs(signature.params()).append_pair("User-Agent", "rillway");
    Ok(Token { value: URL_SAFE_NO_PAD.encode(url.as_str()), expires, extensions: Vec::new() })
}
