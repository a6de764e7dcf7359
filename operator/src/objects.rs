//! Builds the pods, the Secret and the ConfigMaps of a query.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    ConfigMap, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector, Pod,
    PodSecurityContext, PodSpec, PodTemplateSpec, Probe, SeccompProfile, Secret, SecretKeySelector, Volume,
    VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::Resource;
use rillway_crds::driver::{API_PORT, FLIGHT_PORT, LAST_FAILURE_VARIABLE, POD_IP_VARIABLE, TOKEN_VARIABLE};
use rillway_crds::status::Attempt;
use rillway_crds::{StreamingQuery, StreamingQuerySpec};
use serde_json::json;

use crate::config_map::Contents;
use crate::query::Query;
pub use crate::volumes::MANIFEST_ANNOTATION;
use crate::volumes::{self, MANIFEST_FILE, WORKING_FOLDER};
use crate::{Config, names, sizes};

const TERMINATION_LOG: &str = "/dev/termination-log";
const SCRATCH_VOLUME: &str = "tmp";
const TOKEN_KEY: &str = "token";
/// The Dockerfile's user.
const USER: i64 = 65532;
/// A driver takes up to 20 seconds to stop at a checkpoint.
const GRACE_SECONDS: i64 = 30;

/// Makes the pods of one attempt.
pub struct Pods<'a> {
    pub query: &'a Query,
    pub attempt: &'a Attempt,
    pub spec: &'a StreamingQuerySpec,
    pub config: &'a Config,
}

impl Pods<'_> {
    /// In a handover, it comes `after` another driver, which has an address if it runs.
    pub fn driver(&self, after: Option<Option<IpAddr>>) -> Pod {
        let (manifest, listen) = (format!("{WORKING_FOLDER}/{MANIFEST_FILE}"), format!("0.0.0.0:{API_PORT}"));
        let mut container = self
            .container(names::DRIVER, [&manifest, "--listen", &listen, "--termination-log", TERMINATION_LOG]);
        container.args.get_or_insert_default().extend(after.map(|ip| {
            ip.map_or("--after".to_owned(), |ip| format!("--after={}", SocketAddr::new(ip, FLIGHT_PORT)))
        }));
        let last_failure = self.query.status.last_failure.as_ref();
        // The kubelet would put a variable's value where the message has `$(NAME)`.
        let told = last_failure.map(|failure| json!(failure).to_string().replace('$', "\\u0024"));
        container.env.get_or_insert_default().extend(told.map(|json| variable(LAST_FAILURE_VARIABLE, json)));
        container.ports.get_or_insert_default().push(port("http", API_PORT));
        container.readiness_probe = Some(Probe {
            http_get: Some(HTTPGetAction {
                path: Some("/readyz".to_owned()),
                port: IntOrString::Int(API_PORT.into()),
                ..Default::default()
            }),
            period_seconds: Some(5),
            timeout_seconds: Some(3),
            ..Default::default()
        });
        let mut pod = self.pod(names::driver(self.query, self.attempt.number), container);
        pod.metadata
            .annotations
            .get_or_insert_default()
            .insert(MANIFEST_ANNOTATION.to_owned(), self.manifest());
        pod
    }

    pub fn executor(&self, number: u32, driver: IpAddr) -> Pod {
        let name = names::executor(self.query, self.attempt.number, number);
        let driver = SocketAddr::new(driver, FLIGHT_PORT).to_string();
        let slots = self.spec.executor_slots().to_string();
        let container =
            self.container(names::EXECUTOR, ["--driver", &driver, "--slots", &slots, "--name", &name]);
        let mut pod = self.pod(name, container);
        pod.metadata
            .labels
            .get_or_insert_default()
            .insert(names::EXECUTOR_LABEL.to_owned(), number.to_string());
        pod
    }

    fn manifest(&self) -> String {
        let mut spec = self.spec.clone();
        spec.checkpoint.get_or_insert_default().location = Some(self.attempt.location.clone());
        let metadata = ObjectMeta {
            name: self.query.metadata.name.clone(),
            namespace: self.query.metadata.namespace.clone(),
            uid: self.query.metadata.uid.clone(),
            generation: Some(self.attempt.generation),
            ..Default::default()
        };
        json!(StreamingQuery { metadata, spec, status: None }).to_string()
    }

    fn pod(&self, name: String, mut container: Container) -> Pod {
        let mut metadata = owned_by(self.query, name);
        metadata.labels.get_or_insert_default().extend([
            (names::ROLE_LABEL.to_owned(), container.name.clone()),
            (names::ATTEMPT_LABEL.to_owned(), self.attempt.number.to_string()),
        ]);
        let template = self.template(&container.name);
        // A template's own scratch volume may be of another kind, so the two are not merged.
        let mut own_volumes = template.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let scratch = own_volumes.all(|volume| volume.name != SCRATCH_VOLUME).then(|| Volume {
            name: SCRATCH_VOLUME.to_owned(),
            empty_dir: Some(Default::default()),
            ..Default::default()
        });
        let is_driver = container.name == names::DRIVER;
        let (volumes, mounts): (Vec<_>, Vec<_>) =
            volumes::working_folder(&self.spec.files, &self.attempt.copies, is_driver).into_iter().unzip();
        container.volume_mounts.get_or_insert_default().extend(mounts);
        let spec = PodSpec {
            containers: vec![container],
            volumes: Some(scratch.into_iter().chain(volumes).collect()),
            restart_policy: Some("Never".to_owned()),
            termination_grace_period_seconds: Some(GRACE_SECONDS),
            service_account_name: self.spec.service_account_name.clone(),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user: Some(USER),
                run_as_group: Some(USER),
                fs_group: Some(USER),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".to_owned(),
                    ..Default::default()
                }),
                ..Default::default()
            }),
            ..Default::default()
        };
        let mut pod = Pod { metadata, spec: Some(spec), status: None };
        pod.merge_from(Pod {
            metadata: template.metadata.unwrap_or_default(),
            spec: template.spec,
            status: None,
        });
        pod.spec.iter_mut().for_each(confine);
        pod
    }

    /// It was checked when the spec was accepted.
    fn template(&self, role: &str) -> PodTemplateSpec {
        self.spec.pod_settings(role).1.and_then(|template| template.read(role).ok()).unwrap_or_default()
    }

    fn container<const N: usize>(&self, role: &str, arguments: [&str; N]) -> Container {
        let (flight, own_ip) = (format!("0.0.0.0:{FLIGHT_PORT}"), format!("$({POD_IP_VARIABLE})"));
        let arguments =
            [role].into_iter().chain(arguments).chain(["--flight", &flight, "--advertise", &own_ip]);
        Container {
            name: role.to_owned(),
            image: Some(self.attempt.image.clone()),
            image_pull_policy: self.config.image_pull_policy.clone().filter(|_| self.spec.image.is_none()),
            command: Some(vec!["rillway".to_owned()]),
            args: Some(arguments.map(str::to_owned).collect()),
            working_dir: Some(WORKING_FOLDER.to_owned()),
            env: Some(
                self.spec.env.iter().cloned().chain(self.own_variables()).chain(self.defaults()).collect(),
            ),
            env_from: Some(self.spec.env_from.clone()).filter(|sources| !sources.is_empty()),
            ports: Some(vec![port("flight", FLIGHT_PORT)]),
            volume_mounts: Some(vec![mount(SCRATCH_VOLUME, "/tmp")]),
            termination_message_path: Some(TERMINATION_LOG.to_owned()),
            termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
            resources: Some(sizes::resources(self.spec, role, &self.config.sizes)),
            ..Default::default()
        }
    }

    fn defaults(&self) -> impl Iterator<Item = EnvVar> {
        let is_free = |(name, _): &&(String, String)| self.spec.env.iter().all(|own| own.name != *name);
        self.config.query_env.iter().filter(is_free).map(|(name, value)| variable(name, value.clone()))
    }

    fn own_variables(&self) -> [EnvVar; 2] {
        let token = SecretKeySelector {
            name: names::token_secret(self.query),
            key: TOKEN_KEY.to_owned(),
            optional: None,
        };
        [
            (TOKEN_VARIABLE, EnvVarSource { secret_key_ref: Some(token), ..Default::default() }),
            (POD_IP_VARIABLE, EnvVarSource { field_ref: Some(field("status.podIP")), ..Default::default() }),
        ]
        .map(|(name, source)| EnvVar {
            name: name.to_owned(),
            value: None,
            value_from: Some(source),
        })
    }
}

/// Gives every container, a template's too, the restricted settings that it does not set itself.
fn confine(spec: &mut PodSpec) {
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        let context = container.security_context.get_or_insert_default();
        // Kubernetes refuses a privileged container that may not escalate.
        context.allow_privilege_escalation.get_or_insert(context.privileged == Some(true));
        context.read_only_root_filesystem.get_or_insert(true);
        context.capabilities.get_or_insert_default().drop.get_or_insert_with(|| vec!["ALL".to_owned()]);
    }
}

/// The Secret by which a query's pods know each other.
pub fn token_secret(query: &Query, random: [u8; 32]) -> Secret {
    Secret {
        metadata: owned_by(query, names::token_secret(query)),
        immutable: Some(true),
        string_data: Some([(TOKEN_KEY.to_owned(), names::hex(&random))].into()),
        ..Default::default()
    }
}

/// A copy that stays as it is while pods come and go.
pub fn copy(query: &Query, original: ConfigMap) -> ConfigMap {
    let metadata = owned_by(query, names::copy(query, &Contents::of(&original).digest));
    ConfigMap { metadata, immutable: Some(true), ..original }
}

/// Kubernetes deletes such an object with its query, so deletion needs neither a finalizer nor the operator.
fn owned_by(query: &Query, name: String) -> ObjectMeta {
    let owner = query.controller_owner_ref(&());
    ObjectMeta {
        name: Some(name),
        namespace: query.metadata.namespace.clone(),
        labels: Some(BTreeMap::from([(names::QUERY_LABEL.to_owned(), names::label_value(query))])),
        owner_references: owner
            .map(|owner| vec![OwnerReference { block_owner_deletion: Some(true), ..owner }]),
        ..Default::default()
    }
}

fn variable(name: &str, value: String) -> EnvVar {
    EnvVar { name: name.to_owned(), value: Some(value), value_from: None }
}

fn field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { field_path: path.to_owned(), api_version: None }
}

fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.to_owned(), mount_path: path.to_owned(), ..Default::default() }
}

fn port(name: &str, number: u16) -> ContainerPort {
    ContainerPort { name: Some(name.to_owned()), container_port: number.into(), ..Default::default() }
}
