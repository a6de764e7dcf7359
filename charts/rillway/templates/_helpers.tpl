{{- define "rillway.name" -}}
{{- $base := contains "rillway" .Release.Name | ternary .Release.Name (printf "%s-rillway" .Release.Name) -}}
{{ $base | trunc 54 | trimSuffix "-" }}-operator
{{- end }}

{{- define "rillway.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "rillway.selector" -}}
app.kubernetes.io/name: rillway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "rillway.labels" -}}
{{ include "rillway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* Of an object in the release's namespace. It takes a list: the root, a name, and further labels. */}}
{{- define "rillway.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{ merge (include "rillway.labels" $root | fromYaml) (index . 2 | default dict) | toJson }}
{{- end }}

{{- /* Binds the operator to a role in a namespace, or with none in the cluster. The role's rules must follow. */}}
{{- define "rillway.role" -}}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" -}}
{{- $metadata := dict "name" .name "labels" (include "rillway.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rillway.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{- end }}
