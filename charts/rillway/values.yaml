# The operator's image, and that of every query that names none.
image:
  repository: rillway
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pods. Query pods take theirs from their service account.
imagePullSecrets: []

# A query with no checkpoint.location uses <checkpointRoot>/<namespace>/<name>, as in s3://streams/checkpoints.
# If this is empty, such a query is refused.
checkpointRoot: ""

# The namespaces whose queries it runs, and the only ones in which it has rights. All if empty.
namespaces: []

# What a query's author may have.
allow:
  # Beside `default`: NAME or NAMESPACE/NAME, where either may be "*".
  serviceAccounts: []
  # Folders of the nodes, each with all below it.
  hostPaths: []
  # Anything else beyond the `restricted` Pod Security level.
  privilege: false

# For a query that does not name the resource. CPU is a request, and memory is a limit too. 0 sets none.
defaults:
  driver: {cpu: 100m, memory: 1Gi}
  slot: {cpu: 500m, memory: 1Gi}

deadlines:
  # How long an edit's executors wait for room beside the old run, before that is stopped for them.
  overlap: 1m
  # How long a query holds some of its pods while it and others wait for room.
  room: 2m
  # How long a driver or an executor may be silent.
  silence: 30s

networkPolicy:
  # Lets only the operator and other query pods reach query pods, in `namespaces` and in these.
  enabled: false
  namespaces: []
  # Further peers that may reach a driver's HTTP API, such as Prometheus.
  apiFrom: []

# Variables of the operator and of every query's pods, such as OTEL_EXPORTER_OTLP_ENDPOINT or RILLWAY_LOG_FORMAT.
# Whoever can read a query's pod can read them, so a collector's key belongs in envFrom, here and in each query.
commonEnv: {}

monitoring:
  # These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
  podMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

crds:
  # False if something else applies crds/streamingqueries.yaml. Uninstalling never removes it.
  install: true

# The rest is about the operator's own pods, of which one leads.
replicas: 2
logLevel: info
envFrom: []
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
