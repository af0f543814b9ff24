{{/* The options of a component, as YAML. They are in the environment, so `kubectl exec ... kubefold status` has them too. */}}
{{- define "kubefold.options" -}}
{{- $values := .root.Values -}}
KUBEFOLD_BROKER: {{ required "set kafka.broker to Kafka's HOST:PORT" $values.kafka.broker | quote }}
KUBEFOLD_TOPIC_PREFIX: {{ quote $values.kafka.topicPrefix }}
KUBEFOLD_LISTEN: "[::]:6066"
KUBEFOLD_LOG_FORMAT: {{ $values.logFormat }}
KUBEFOLD_LOCAL_QUEUE_METRICS: {{ $values.localQueueMetrics }}
KUBEFOLD_PRESET: {{ join "," $values.presets | quote }}
KUBEFOLD_KUEUE_LABEL: {{ join "," $values.kueueLabels | quote }}
KUBEFOLD_KAFKA_TLS: {{ $values.kafka.tls.enabled }}
{{- with $values.kafka.sasl }}
{{- if .passwordSecret }}
KUBEFOLD_KAFKA_SASL_MECHANISM: {{ .mechanism }}
KUBEFOLD_KAFKA_USERNAME: {{ .username | default .passwordSecret | quote }}
{{- if eq .mechanism "OAUTHBEARER" }}
KUBEFOLD_KAFKA_OAUTH_TOKEN_URL: {{ required "set kafka.sasl.tokenUrl for OAUTHBEARER" .tokenUrl | quote }}
KUBEFOLD_KAFKA_OAUTH_SCOPE: {{ quote .scope }}
{{- end }}
{{- else if .username }}
{{- fail "kafka.sasl.username needs kafka.sasl.passwordSecret" }}
{{- else if .tokenFile }}
KUBEFOLD_KAFKA_SASL_MECHANISM: OAUTHBEARER
KUBEFOLD_KAFKA_OAUTH_TOKEN_FILE: {{ quote .tokenFile }}
{{- else if eq .mechanism "OAUTHBEARER" }}
{{- fail "OAUTHBEARER needs kafka.sasl.passwordSecret or kafka.sasl.tokenFile" }}
{{- end }}
{{- end }}
{{- range $option, $_ := include "kubefold.secrets" . | fromYaml }}
KUBEFOLD_{{ $option | upper | replace "-" "_" }}_FILE: /etc/kubefold/secrets/{{ $option }}
{{- end }}
{{- $files := list }}
{{- range $name, $_ := $values.config }}
{{- $files = append $files (print "/etc/kubefold/config/" $name) }}
{{- end }}
KUBEFOLD_CONFIG: {{ join ":" $files | quote }}
{{- if eq .component "watcher" }}
KUBEFOLD_CLUSTER: {{ quote $values.watcher.cluster }}
KUBEFOLD_SYSTEMS: {{ join "," $values.watcher.systems | quote }}
KUBEFOLD_NAMESPACES: {{ join "," $values.watcher.namespaces | quote }}
{{- else }}
KUBEFOLD_PREFIX: {{ include "kubefold.prefix" .root | quote }}
KUBEFOLD_JOBS: 1
{{- end }}
{{- if eq .component "archiver" }}
KUBEFOLD_STORE: {{ $values.archiver.bucket | default "/var/lib/kubefold/store" | quote }}
KUBEFOLD_KEEP_IN_KAFKA: {{ quote $values.archiver.keepInKafka }}
KUBEFOLD_KEEP: {{ quote $values.archiver.keep }}
KUBEFOLD_WORKER_URL: {{ empty $values.web.tlsSecret | ternary "http" "https" }}://{{ include "kubefold.host" .root }}:6066
{{- if include "kubefold.hasTenants" .root }}
KUBEFOLD_AUTH: kubernetes
KUBEFOLD_CLUSTER: {{ quote $values.watcher.cluster }}
{{- end }}
{{- if $values.page.prices }}
KUBEFOLD_PRICES: /etc/kubefold/prices/prices.yaml
{{- end }}
{{- end }}
{{- end }}

{{/* For each --OPTION-file, the Secret and the key that hold it, as YAML. */}}
{{- define "kubefold.secrets" -}}
{{- $values := .root.Values -}}
web-token: {{ list (include "kubefold.tokenSecret" .root) $values.web.tokenKey | toJson }}
{{- if eq .component "archiver" }}
{{- with $values.web.tlsSecret }}
worker-ca: {{ list . "ca.crt" | toJson }}
{{- end }}
{{- with $values.page.proxyTokenSecret }}
auth-proxy-token: {{ list . "token" | toJson }}
{{- end }}
{{- end }}
{{- with $values.web.tlsSecret }}
web-cert: {{ list . "tls.crt" | toJson }}
web-key: {{ list . "tls.key" | toJson }}
{{- end }}
{{- $kafka := $values.kafka }}
{{- with $kafka.tls.caSecret }}
kafka-ca: {{ list . $kafka.tls.caKey | toJson }}
{{- end }}
{{- with $kafka.tls.clientSecret }}
kafka-cert: {{ list . $kafka.tls.clientCertKey | toJson }}
kafka-key: {{ list . $kafka.tls.clientKeyKey | toJson }}
{{- end }}
{{- with $kafka.sasl.passwordSecret }}
kafka-password: {{ list . $kafka.sasl.passwordKey | toJson }}
{{- end }}
{{- end }}

{{- define "kubefold.componentSelector" -}}
{{ include "kubefold.selector" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* Takes root, component and command. */}}
{{- define "kubefold.deployment" -}}
{{- $root := .root -}}
{{- $values := $root.Values -}}
{{- $own := get $values .component -}}
{{- $isWatcher := eq .component "watcher" -}}
{{- $isArchiver := eq .component "archiver" -}}
{{- $hasStoreVolume := and $isArchiver (not $values.archiver.bucket) -}}
{{- $hasPrices := and $isArchiver $values.page.prices -}}
{{- $scheme := empty $values.web.tlsSecret | ternary "HTTP" "HTTPS" -}}
{{- $hasOwnTmp := contains `"mountPath":"/tmp"` (toJson $own.volumeMounts) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubefold.metadata" (list $root (print "-" .component)) | nindent 2 }}
spec:
  {{- if $isArchiver }}
  # A second one could not mount the volume, and would only stand by. Kafka keeps what comes in between.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $own.replicas }}
  # An old pod goes only when a new one is ready. After a change of rules, that is once the log has been folded again.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  progressDeadlineSeconds: 3600
  selector:
    matchLabels:
      {{- include "kubefold.componentSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector := include "kubefold.componentSelector" . | fromYaml }}
        {{- merge $selector $own.podLabels (include "kubefold.labels" $root | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ toJson $values.config | sha256sum | quote }}
        {{- if $hasPrices }}
        checksum/prices: {{ sha256sum $values.page.prices | quote }}
        {{- end }}
        {{- if not $values.web.tokenSecret }}
        checksum/token: {{ include "kubefold.token" $root | sha256sum | quote }}
        {{- end }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- if or $isWatcher $isArchiver }}
      serviceAccountName: {{ include "kubefold.name" $root }}-{{ .component }}
      {{- end }}
      automountServiceAccountToken: {{ or $isWatcher (and $isArchiver (not (empty (include "kubefold.hasTenants" $root)))) }}
      # The variables for our own Service would start with KUBEFOLD_, like the options.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kubefold.componentSelector" . | nindent 14 }}
      containers:
        - name: {{ .component }}
          {{- $repository := required "set image.repository to where you pushed the image" $values.image.repository }}
          image: "{{ $repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}{{ with $values.image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: [{{ .command }}]
          env:
            {{- range $name, $value := mergeOverwrite (include "kubefold.options" . | fromYaml) $own.env }}
            {{- if $value }}
            - name: {{ $name }}
              {{- /* Helm would print a large number with an exponent, and Kubernetes would read $$ as $. */}}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
          {{- with $own.bucketSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: web, containerPort: 6066}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          {{- if not $isWatcher }}
          lifecycle:
            # Go on serving until the Service has dropped this pod.
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: secrets, mountPath: /etc/kubefold/secrets, readOnly: true}
            {{- if not $hasOwnTmp }}
            - {name: kubefold-tmp, mountPath: /tmp}
            {{- end }}
            {{- if $hasStoreVolume }}
            - {name: kubefold-store, mountPath: /var/lib/kubefold}
            {{- end }}
            {{- if $values.config }}
            - {name: config, mountPath: /etc/kubefold/config, readOnly: true}
            {{- end }}
            {{- if $hasPrices }}
            - {name: kubefold-prices, mountPath: /etc/kubefold/prices, readOnly: true}
            {{- end }}
            {{- range $own.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              {{- range $option, $source := include "kubefold.secrets" . | fromYaml }}
              - secret:
                  name: {{ first $source | quote }}
                  items: [{key: {{ last $source | quote }}, path: {{ $option }}}]
              {{- end }}
        {{- if not $hasOwnTmp }}
        - {name: kubefold-tmp, emptyDir: {}}
        {{- end }}
        {{- if $hasStoreVolume }}
        - name: kubefold-store
          persistentVolumeClaim:
            claimName: {{ $own.volume.existingClaim | default (print (include "kubefold.name" $root) "-store") | quote }}
        {{- end }}
        {{- if $values.config }}
        - name: config
          configMap: {name: {{ include "kubefold.name" $root }}-config}
        {{- end }}
        {{- if $hasPrices }}
        - name: kubefold-prices
          configMap: {name: {{ include "kubefold.name" $root }}-prices}
        {{- end }}
        {{- range $own.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubefold.metadata" (list $root (print "-" .component)) | nindent 2 }}
spec:
  maxUnavailable: 1
  # Without Kafka no pod is ready, and that must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kubefold.componentSelector" . | nindent 6 }}
{{- end }}
{{- end }}
