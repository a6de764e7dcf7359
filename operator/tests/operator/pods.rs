use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use rillway_operator::{names, objects};
use serde_json::{Value, json};

use crate::world::World;

fn command(pod: &Value) -> String {
    let container = &pod["spec"]["containers"][0];
    let words =
        [&container["command"], &container["args"]].into_iter().flat_map(|words| words.as_array().unwrap());
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn pods_run_the_engines_commands() {
    let world = World::running();
    let own_address = "--flight 0.0.0.0:7077 --advertise $(RILLWAY_POD_IP)";
    let driver =
        "/etc/rillway/.rillway-query.json --listen 0.0.0.0:4040 --termination-log /dev/termination-log";
    assert_eq!(command(&json!(world.pods[0])), format!("rillway driver {driver} {own_address}"));
    let executor = format!("--driver 10.0.0.5:7077 --slots 4 --name {}", world.created[1]);
    assert_eq!(command(&json!(world.pods[1])), format!("rillway executor {executor} {own_address}"));
}

#[test]
fn the_driver_gets_the_users_text_unchanged_and_the_kubelet_never_sees_it() {
    let mut world = World::new();
    world.edit("sql", json!("SELECT '$(A) $$(B) \"\\\n\u{2028}😀'"));
    world.bring_up();
    let manifest = world.manifest();
    assert_eq!(json!(manifest.spec), world.resource["spec"]);
    assert_eq!(json!(manifest.metadata), world.resource["metadata"]);
    assert!(!json!(world.pods[0].spec).to_string().contains("$(A)"));
}

#[test]
fn pods_are_restricted_and_owned() {
    for pod in World::running().pods {
        assert_eq!(pod.labels()["rillway.dev/query"], "totals");
        assert_eq!(
            (&*pod.owner_references()[0].uid, pod.owner_references()[0].controller),
            ("uid-1", Some(true))
        );
        let spec = json!(pod.spec);
        for (pointer, value) in [
            ("/restartPolicy", json!("Never")),
            ("/automountServiceAccountToken", json!(false)),
            ("/enableServiceLinks", json!(false)),
            ("/securityContext/runAsNonRoot", json!(true)),
            ("/securityContext/runAsUser", json!(65532)),
            ("/securityContext/seccompProfile/type", json!("RuntimeDefault")),
            ("/containers/0/securityContext/allowPrivilegeEscalation", json!(false)),
            ("/containers/0/securityContext/readOnlyRootFilesystem", json!(true)),
            ("/containers/0/securityContext/capabilities", json!({"drop": ["ALL"]})),
            ("/containers/0/volumeMounts/0", json!({"name": "tmp", "mountPath": "/tmp"})),
            ("/volumes/0", json!({"name": "tmp", "emptyDir": {}})),
        ] {
            assert_eq!(spec.pointer(pointer), Some(&value), "{pointer}");
        }
    }
}

#[test]
fn every_pod_gets_the_account_the_environment_and_the_token() {
    let mut world = World::new();
    world.config.image_pull_policy = Some("Never".to_owned());
    world.config.allowed.service_accounts = vec!["payments".to_owned()];
    world.edit("serviceAccountName", json!("payments"));
    world.edit("env", json!([{"name": "A", "value": "a"}]));
    world.edit("envFrom", json!([{"secretRef": {"name": "s3"}}]));
    world.bring_up();
    let secret = objects::token_secret(&serde_json::from_value(world.resource.clone()).unwrap(), [0xab; 32]);
    assert_eq!(secret.string_data.as_ref().unwrap()["token"], "ab".repeat(32));
    let token = json!({"name": "RILLWAY_TOKEN", "valueFrom": {"secretKeyRef": {"name": secret.name_any(), "key": "token"}}});
    for pod in &world.pods {
        let spec = json!(pod.spec);
        let container = &spec["containers"][0];
        assert_eq!(
            (&spec["serviceAccountName"], &container["imagePullPolicy"]),
            (&json!("payments"), &json!("Never"))
        );
        assert_eq!(
            container["env"].as_array().unwrap()[..2],
            [world.resource["spec"]["env"][0].clone(), token.clone()]
        );
        assert_eq!(container["envFrom"], world.resource["spec"]["envFrom"]);
        assert_eq!(secret.owner_references(), pod.owner_references());
    }
}

#[test]
fn any_name_gives_valid_and_distinct_names() {
    let long = "x".repeat(252);
    let dotted = "a.".repeat(100) + "a";
    let mut taken = Vec::new();
    for name in ["a", "1st", "a.b", "a-b", &long[..63], &format!("{long}1"), &format!("{long}2"), &dotted] {
        let mut world = World::new();
        world.resource["metadata"]["name"] = json!(name);
        world.resource["metadata"]["uid"] = json!(format!("uid-{}", taken.len()));
        world.bring_up();
        let query = serde_json::from_value(world.resource.clone()).unwrap();
        let label = names::label_value(&query);
        assert!(label.len() <= 63 && (label == name || name.len() > 63), "{label}");
        let pod = names::executor(&query, 999_999, u32::MAX);
        assert!(pod.len() <= 63 && pod.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'), "{pod}");
        assert!(!taken.contains(&label) && !taken.contains(&pod));
        taken.extend([label, pod]);
    }
}

#[test]
fn pods_of_other_owners_are_left_alone() {
    let stranger = World::running().pods.remove(0);
    let mut strangers = vec![stranger; 3];
    strangers[0].metadata.owner_references = None;
    strangers[1].owner_references_mut()[0].name = "another".to_owned();
    strangers[2].metadata.namespace = Some("another".to_owned());
    let mut world = World::new();
    world.pods = strangers;
    world.edit("suspend", json!(true));
    world.drain();
    assert_eq!(world.pods.len(), 3);
}

#[test]
fn a_resource_that_the_query_does_not_name_gets_its_default() {
    let resources = |field: &str, value| {
        let mut world = World::new();
        world.edit(field, value);
        world.bring_up();
        [0, 1].map(|pod: usize| json!(world.pods[pod].spec)["containers"][0]["resources"].clone())
    };
    assert_eq!(
        resources("driver", json!({"resources": {"limits": {"cpu": 2}}})),
        [
            json!({"requests": {"memory": "1024Mi"}, "limits": {"cpu": "2", "memory": "1024Mi"}}),
            json!({"requests": {"cpu": "2000m", "memory": "4096Mi"}, "limits": {"memory": "4096Mi"}}),
        ]
    );
    assert_eq!(
        resources("executor", json!({"resources": {"requests": {"cpu": 0.5}, "limits": {"memory": "1Gi"}}}))
            [1],
        json!({"requests": {"cpu": "0.5"}, "limits": {"memory": "1Gi"}})
    );
}

#[test]
fn the_operators_variables_reach_all_pods_and_yield_to_the_querys() {
    let mut world = World::new();
    world.config.query_env =
        [("A", "common"), ("B", "common")].map(|(name, value)| (name.into(), value.into())).into();
    world.edit("env", json!([{"name": "B", "value": "own"}]));
    world.bring_up();
    for pod in &world.pods {
        assert_eq!([variable(pod, "A"), variable(pod, "B")], [["common"], ["own"]]);
    }
}

#[test]
fn a_new_driver_learns_the_last_failure_and_the_kubelet_expands_nothing_in_it() {
    let mut world = World::new();
    let failure = json!({"time": "2025-01-31T08:00:00Z", "reason": "BadData", "message": "$(PASSWORD) $$"});
    world.resource["status"] = json!({"lastFailure": failure});
    world.bring_up();
    let told = variable(&world.pods[0], "RILLWAY_LAST_FAILURE").concat();
    assert!(!told.contains('$'));
    assert_eq!(serde_json::from_str::<Value>(&told).unwrap(), failure);
}

fn variable(pod: &Pod, name: &str) -> Vec<String> {
    let all = pod.spec.iter().flat_map(|spec| spec.containers[0].env.iter().flatten());
    all.filter(|own| own.name == name).filter_map(|own| own.value.clone()).collect()
}
