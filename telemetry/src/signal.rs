//! Which signals leave the process.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Logs,
    Metrics,
    Traces,
}

impl Signal {
    /// The error is a sentence for the user.
    pub fn is_exported(self, variable: &dyn Fn(&str) -> Option<String>) -> Result<bool, String> {
        if !self.is_asked_for(variable)? {
            return Ok(false);
        }
        let own = format!("OTEL_EXPORTER_OTLP_{}_PROTOCOL", self.to_string().to_uppercase());
        let mut names = [own.as_str(), "OTEL_EXPORTER_OTLP_PROTOCOL"].into_iter();
        match names.find_map(|name| Some((name, variable(name)?))) {
            Some((name, other)) if !matches!(&*other.trim().to_lowercase(), "http/protobuf" | "grpc") => {
                Err(format!("{name} is `{other}`. Set it to `http/protobuf` or `grpc`."))
            }
            _ => Ok(true),
        }
    }

    /// The standard's default is a collector on this host. Here a variable must ask for one.
    fn is_asked_for(self, variable: &dyn Fn(&str) -> Option<String>) -> Result<bool, String> {
        let own = self.to_string().to_uppercase();
        let word = |name: &str| variable(name).map(|value| value.trim().to_lowercase());
        if word("OTEL_SDK_DISABLED").as_deref() == Some("true") {
            return Ok(false);
        }
        let name = format!("OTEL_{own}_EXPORTER");
        let Some(exporters) = word(&name) else {
            let endpoint = variable(&format!("OTEL_EXPORTER_OTLP_{own}_ENDPOINT"));
            return Ok(endpoint.or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT")).is_some());
        };
        match exporters.as_str() {
            list if list.split(',').any(|exporter| exporter.trim() == "otlp") => Ok(true),
            "none" => Ok(false),
            // `/metrics` is always served.
            "prometheus" if matches!(self, Self::Metrics) => Ok(false),
            other => Err(format!("{name} is `{other}`. Set it to `otlp` or `none`.")),
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Logs => "logs",
            Self::Metrics => "metrics",
            Self::Traces => "traces",
        })
    }
}
