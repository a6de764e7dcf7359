apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rillway.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rillway.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "rillway.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rillway.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rillway.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rillway.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "rillway.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [rillway-operator]
          args:
            - run
            - {{ printf "--image=%s" (include "rillway.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --lease={{ include "rillway.name" . }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $owner, $size := .Values.defaults }}
            {{- range $resource, $amount := $size }}
            - --{{ $owner }}-{{ $resource }}={{ $amount }}
            {{- end }}
            {{- end }}
            {{- range $name, $interval := .Values.deadlines }}
            - --{{ $name }}-deadline={{ $interval }}
            {{- end }}
            {{- range .Values.allow.serviceAccounts }}
            - {{ printf "--allow-service-account=%s" . | quote }}
            {{- end }}
            {{- range .Values.allow.hostPaths }}
            - {{ printf "--allow-host-path=%s" . | quote }}
            {{- end }}
            {{- if .Values.allow.privilege }}
            - --allow-privilege
            {{- end }}
            {{- with .Values.checkpointRoot }}
            - {{ printf "--checkpoint-root=%s" . | quote }}
            {{- end }}
            {{- range $name, $value := .Values.commonEnv }}
            - {{ printf "--query-env=%s=%s" $name $value | quote }}
            {{- end }}
          env:
            {{- $own := dict "RILLWAY_LOG" (printf "warn,rillway=%s" .Values.logLevel) }}
            {{- range $name, $value := merge $own .Values.commonEnv }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
