//! The operator's settings, which the chart fills in.

use std::time::Duration;

use rillway_crds::{interval, resources};

#[derive(Clone, Debug, clap::Parser)]
pub struct Config {
    /// The image of queries that name none.
    #[arg(long)]
    pub image: String,
    /// The pull policy for that image.
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: Option<String>,
    /// A query with no `checkpoint.location` uses <CHECKPOINT_ROOT>/<namespace>/<name>.
    #[arg(long)]
    pub checkpoint_root: Option<String>,
    /// A variable of every query's pods, such as an `OTEL_*` one, unless the query's `env` names it.
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub query_env: Vec<(String, String)>,
    #[command(flatten)]
    pub sizes: Sizes,
    #[command(flatten)]
    pub allowed: Allowed,
    #[command(flatten)]
    pub deadlines: Deadlines,
}

// In cores and bytes, for a query that does not name the resource.
#[derive(Clone, Debug, clap::Args)]
pub struct Sizes {
    /// The CPU that a driver requests.
    #[arg(long, default_value = "100m", value_parser = quantity)]
    pub driver_cpu: f64,
    /// A driver's memory, as request and limit.
    #[arg(long, default_value = "1Gi", value_parser = quantity)]
    pub driver_memory: f64,
    /// The CPU that an executor requests for each slot.
    #[arg(long, default_value = "500m", value_parser = quantity)]
    pub slot_cpu: f64,
    /// An executor's memory for each slot, as request and limit.
    #[arg(long, default_value = "1Gi", value_parser = quantity)]
    pub slot_memory: f64,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Allowed {
    /// A service account that queries may use beside `default`: NAME or NAMESPACE/NAME, where either may be `*`.
    #[arg(long = "allow-service-account", value_name = "ACCOUNT")]
    pub service_accounts: Vec<String>,
    /// A folder of the nodes that a `podTemplate` may mount, with all below it.
    #[arg(long = "allow-host-path", value_name = "PATH")]
    pub host_paths: Vec<String>,
    /// Let a `podTemplate` leave the `restricted` Pod Security level.
    #[arg(long = "allow-privilege")]
    pub privilege: bool,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Deadlines {
    /// How long an edit's executors wait for room beside the old run, before that is stopped for them.
    #[arg(long = "overlap-deadline", default_value = "1m", value_parser = interval::parse)]
    pub overlap: Duration,
    /// How long a query holds some of its pods while it and others wait for room.
    #[arg(long = "room-deadline", default_value = "2m", value_parser = interval::parse)]
    pub room: Duration,
    /// How long a driver may leave the operator and the kubelet without an answer, or an executor its driver.
    #[arg(long = "silence-deadline", default_value = "30s", value_parser = interval::parse)]
    pub silence: Duration,
}

fn quantity(text: &str) -> Result<f64, &'static str> {
    resources::amount(text).ok_or("write it like `2`, `500m` or `512Mi`")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it like `NAME=value`")?;
    Ok((name.to_owned(), value.to_owned()))
}
