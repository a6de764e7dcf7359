//! What a user adds to the pods that the operator makes.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::driver::OPERATORS_VARIABLES;
use crate::{Refusal, shape};

/// The value of a pod's role label, and the name of its container.
pub const DRIVER: &str = "driver";
pub const EXECUTOR: &str = "executor";
/// The start of the names of the volumes that hold `spec.files`.
pub const FILES_VOLUME: &str = "files-";
const OWN_PREFIX: &str = "rillway.dev/";

/// The fields that a template may not set, each with the field of the spec that does, if any.
const OWN_OF_POD: [(&str, Option<&str>); 4] = [
    ("serviceAccountName", Some("serviceAccountName")),
    ("serviceAccount", Some("serviceAccountName")),
    ("restartPolicy", Some("restart")),
    ("ephemeralContainers", None),
];
const OWN_OF_CONTAINER: [(&str, Option<&str>); 10] = [
    ("image", Some("image")),
    ("envFrom", Some("envFrom")),
    ("resources", Some("{role}.resources")),
    ("restartPolicy", Some("restart")),
    ("command", None),
    ("args", None),
    ("workingDir", None),
    ("readinessProbe", None),
    ("terminationMessagePath", None),
    ("terminationMessagePolicy", None),
];

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<PodTemplateSpec>().to_value();
    // The operator brings the one container that a pod needs.
    schema["properties"]["spec"]["required"] = json!([]);
    schema
});

/// A pod's `metadata` and `spec`, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodTemplate(pub Value);

impl PodTemplate {
    /// `role` is [`DRIVER`] or [`EXECUTOR`].
    pub fn read(&self, role: &str) -> Result<PodTemplateSpec, Refusal> {
        let (place, mut template) = (format!("spec.{role}.podTemplate"), self.0.clone());
        shape::conform(&place, &mut template, &SCHEMA)?;
        check_metadata(&format!("{place}.metadata"), &template["metadata"])?;
        check_spec(&format!("{place}.spec"), &template["spec"], role)?;
        shape::deserialize(&place, template)
    }
}

fn check_metadata(place: &str, metadata: &Value) -> Result<(), Refusal> {
    let Some(fields) = metadata.as_object() else { return Ok(()) };
    shape::check_known(place, fields, &["labels", "annotations"])?;
    for (field, entries) in fields {
        if let Some(name) =
            entries.as_object().and_then(|all| all.keys().find(|name| name.starts_with(OWN_PREFIX)))
        {
            let problem =
                format!("`{name}` starts with the operator's own `{OWN_PREFIX}`. Choose another name.");
            return Err(Refusal::new(format!("{place}.{field}"), problem));
        }
    }
    Ok(())
}

fn check_spec(place: &str, spec: &Value, role: &str) -> Result<(), Refusal> {
    check_not_set(place, spec, &OWN_OF_POD, role)?;
    for (place, volume) in items(place, spec, "volumes") {
        if volume["name"].as_str().is_some_and(|name| name.starts_with(FILES_VOLUME)) {
            return Err(Refusal::new(
                place,
                format!("names that start with `{FILES_VOLUME}` are the operator's."),
            ));
        }
    }
    for (place, container) in items(place, spec, "containers") {
        if container["name"] == role {
            check_own_container(&place, container, role)?;
        } else if container["image"].is_null() {
            let problem = format!(
                "a sidecar needs an `image`. To add to the engine's own container, name it `{role}`."
            );
            return Err(Refusal::new(place, problem));
        }
    }
    Ok(())
}

fn check_own_container(place: &str, container: &Value, role: &str) -> Result<(), Refusal> {
    let is_own = |variable: &Value| OPERATORS_VARIABLES.iter().any(|own| variable["name"] == *own);
    match items(place, container, "env").find(|(_, variable)| is_own(variable)) {
        Some((place, _)) => {
            Err(Refusal::new(place, "the operator sets this variable itself. Choose another name."))
        }
        None => check_not_set(place, container, &OWN_OF_CONTAINER, role),
    }
}

fn check_not_set(
    place: &str,
    object: &Value,
    own: &[(&str, Option<&str>)],
    role: &str,
) -> Result<(), Refusal> {
    let Some((field, other)) = own.iter().find(|(field, _)| !object[field].is_null()) else { return Ok(()) };
    let cure = other
        .map_or("Leave it out.".to_owned(), |other| format!("Use `spec.{}`.", other.replace("{role}", role)));
    Err(Refusal::new(format!("{place}.{field}"), format!("a template cannot set it. {cure}")))
}

/// Each item of a list, with its place.
fn items<'a>(place: &'a str, object: &'a Value, list: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    let items = object[list].as_array().into_iter().flatten().enumerate();
    items.map(move |(index, item)| (format!("{place}.{list}[{index}]"), item))
}

impl JsonSchema for PodTemplate {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "PodTemplate".into()
    }

    // Two pod schemas would make the CRD too large for `kubectl apply`, so `read` checks the fields.
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
