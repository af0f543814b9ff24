{{- if and .Values.dashboards.enabled .Values.worker.enabled }}
{{- $name := include "kubefold.name" . }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $subject := base $path | trimSuffix ".json" }}
{{- $dashboard := include "kubefold.adapted" (list $ $path) | fromJson }}
{{- /* Two releases can then share a Grafana, which takes a uid of up to 40 characters. */}}
{{- $_ := set $dashboard "uid" (print (trunc 28 $name) "-" $subject) }}
{{- $_ := set $dashboard "title" (print $name (trimPrefix "kubefold" $dashboard.title)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubefold.metadata" (list $ (print "-dashboard-" $subject) $.Values.dashboards.labels) | nindent 2 }}
  {{- with $.Values.dashboards.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  {{ $name }}-{{ $subject }}.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
{{- end }}
