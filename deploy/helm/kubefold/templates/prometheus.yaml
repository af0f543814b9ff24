{{- /* What both kinds of scrape have in common. Takes the root and the name of the job. */}}
{{- define "kubefold.scrape" -}}
{{- $root := first . -}}
# Keeps the labels `namespace` and `cluster` as kubefold serves them.
honorLabels: true
scrapeTimeout: {{ $root.Values.prometheusOperator.scrapeTimeout }}
authorization:
  credentials: {name: {{ include "kubefold.tokenSecret" $root | quote }}, key: {{ quote $root.Values.web.tokenKey }}}
relabelings:
  - {action: replace, targetLabel: job, replacement: {{ last . | quote }}}
{{- with $root.Values.web.tlsSecret }}
tlsConfig:
  serverName: {{ include "kubefold.host" $root }}
  ca:
    secret: {name: {{ quote . }}, key: ca.crt}
{{- end }}
{{- end }}

{{- if include "kubefold.hasOperator" . }}
{{- $operator := .Values.prometheusOperator }}
{{- $name := include "kubefold.name" . }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kubefold.metadata" (list . "-telemetry" $operator.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubefold.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: web
      path: /telemetry
      interval: {{ $operator.interval }}
      {{- if .Values.web.tlsSecret }}
      scheme: https
      {{- end }}
      {{- include "kubefold.scrape" (list . (print $name "-telemetry")) | nindent 6 }}
{{- if .Values.worker.enabled }}
---
# Every worker serves the whole answer. A ServiceMonitor would scrape each of them, and multiply every sum.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  {{- include "kubefold.metadata" (list . "" $operator.labels) | nindent 2 }}
spec:
  staticConfigs:
    - targets: ["{{ include "kubefold.host" . }}:6066"]
  metricsPath: /metrics
  scrapeInterval: {{ $operator.interval }}
  {{- if .Values.web.tlsSecret }}
  scheme: HTTPS
  {{- end }}
  {{- include "kubefold.scrape" (list . $name) | nindent 2 }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubefold.metadata" (list . "" $operator.labels) | nindent 2 }}
spec:
  groups:
    {{- range (include "kubefold.adapted" (list . "rules/alerts.yaml") | fromYaml).groups }}
    {{- $rules := list }}
    {{- range .rules }}
    {{- if not (has .alert $operator.disabledAlerts) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    - name: {{ .name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
