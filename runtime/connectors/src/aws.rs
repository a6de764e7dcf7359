//! Credentials for Amazon's services: those in options, or else the SDK's usual chain.

use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use rillway_core::Result;
use rillway_core::options::{Options, process_environment};

const REQUEST_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Account {
    pub region: String,
    pub keys: Option<Credentials>,
    pub role: Option<Role>,
}

#[derive(Clone, Default)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
    pub session: Option<String>,
    pub endpoint: Option<String>,
}

impl Account {
    pub const OPTIONS: &[&str] = &[
        "region",
        "awsAccessKey",
        "awsSecretKey",
        "awsSessionToken",
        "roleArn",
        "roleExternalId",
        "roleSessionName",
        "stsEndpoint",
    ];

    /// From Databricks' options.
    pub fn new(options: &Options) -> Result<Self> {
        let text = |name| options.get(name).map(|text| text.trim().to_owned());
        let region = text("region").or_else(region_in_environment);
        let region = region
            .ok_or_else(|| options.refuse("region", "set this option, or the variable `AWS_REGION`."))?;
        let keys = match (text("awsAccessKey"), text("awsSecretKey"), text("awsSessionToken")) {
            (Some(id), Some(secret), token) => Some(Credentials::new(id, secret, token, None, "options")),
            (None, None, None) => None,
            _ => return Err(options.refuse("awsSecretKey", "set both this and `awsAccessKey`, or neither.")),
        };
        let role = Role {
            arn: String::new(),
            external_id: text("roleExternalId"),
            session: text("roleSessionName"),
            endpoint: text("stsEndpoint"),
        };
        if text("roleArn").is_none()
            && [&role.external_id, &role.session, &role.endpoint].iter().any(|text| text.is_some())
        {
            return Err(options.refuse("roleArn", "the other options of a role need this one."));
        }
        Ok(Self { region, keys, role: text("roleArn").map(|arn| Role { arn, ..role }) })
    }

    /// Credentials are fetched when they are first used.
    pub async fn config(&self) -> SdkConfig {
        let config = self.loader().load().await;
        let Some(Role { arn, external_id, session, endpoint }) = &self.role else { return config };
        // Only an endpoint that a loader was given comes before `AWS_ENDPOINT_URL`.
        let of_sts = endpoint.iter().fold(self.loader(), ConfigLoader::endpoint_url).load().await;
        let mut role = AssumeRoleProvider::builder(arn)
            .configure(&of_sts)
            .session_name(session.as_deref().unwrap_or("rillway"));
        if let Some(id) = external_id {
            role = role.external_id(id);
        }
        config.into_builder().credentials_provider(SharedCredentialsProvider::new(role.build().await)).build()
    }

    fn loader(&self) -> ConfigLoader {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(REQUEST_TIMEOUT).build();
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(self.region.clone()))
            .timeout_config(timeouts);
        self.keys.iter().cloned().fold(loader, ConfigLoader::credentials_provider)
    }
}

pub fn region_in_environment() -> Option<String> {
    process_environment("AWS_REGION").or_else(|| process_environment("AWS_DEFAULT_REGION"))
}
