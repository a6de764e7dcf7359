{{- $monitoring := .Values.monitoring }}
{{- $name := include "rillway.name" . }}
{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "rillway.metadata" (list . (printf "%s-drivers" $name) $monitoring.podMonitor.labels) | nindent 2 }}
spec:
  namespaceSelector: {{ .Values.namespaces | empty | ternary (dict "any" true) (dict "matchNames" .Values.namespaces) | toJson }}
  selector:
    matchLabels: {rillway.dev/role: driver}
  podMetricsEndpoints:
    - port: http
      interval: {{ $monitoring.podMonitor.interval }}
      # The pod's own namespace counts, whatever a tenant's image says.
      metricRelabelings: [{action: labeldrop, regex: exported_namespace}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "rillway.metadata" (list . $name $monitoring.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rillway.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ $monitoring.podMonitor.interval }}
      # A query's series keep the query's namespace.
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rillway.metadata" (list . $name $monitoring.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rillway.metadata" (list . (printf "%s-dashboard" $name) $monitoring.dashboard.labels) | nindent 2 }}
data:
  rillway.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
