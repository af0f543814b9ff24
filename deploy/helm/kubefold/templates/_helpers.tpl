{{- define "kubefold.name" -}}
{{- $name := contains "kubefold" .Release.Name | ternary .Release.Name (print .Release.Name "-kubefold") -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "kubefold.selector" -}}
app.kubernetes.io/name: kubefold
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* commonLabels may replace any label but those that select pods. */}}
{{- define "kubefold.labels" -}}
{{- $chart := print .Chart.Name "-" .Chart.Version | replace "+" "_" -}}
{{- $standard := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" $chart -}}
{{ merge (include "kubefold.selector" . | fromYaml) .Values.commonLabels $standard | toYaml }}
{{- end }}

{{/* Takes the root, a suffix for the name, and optionally more labels. */}}
{{- define "kubefold.metadata" -}}
{{- $root := first . -}}
name: {{ include "kubefold.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
{{- $labels := include "kubefold.labels" $root | fromYaml }}
{{- range slice . 2 }}
{{- $labels = mergeOverwrite $labels . }}
{{- end }}
labels:
  {{- range $key, $value := $labels }}
  {{ $key }}: {{ toString $value | quote }}
  {{- end }}
{{- end }}

{{- define "kubefold.host" -}}
{{ include "kubefold.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "kubefold.tokenSecret" -}}
{{ .Values.web.tokenSecret | default (print (include "kubefold.name" .) "-token") }}
{{- end }}

{{/* In base64. The one that the cluster has, or else a new one, which is remembered for the rest of this rendering. */}}
{{- define "kubefold.token" -}}
{{- if not (hasKey .Values "_token") -}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "kubefold.tokenSecret" .) | dig "data" .Values.web.tokenKey "" -}}
{{- $_ := set .Values "_token" ($kept | default (randAlphaNum 40 | b64enc)) -}}
{{- end -}}
{{ get .Values "_token" }}
{{- end }}

{{- define "kubefold.prefix" -}}
{{ if not .Values.replaceControllerMetrics }}kubefold_{{ end }}
{{- end }}

{{/* A cluster that only sends to the topics of another has neither workers nor a store. */}}
{{- define "kubefold.hasArchiver" -}}
{{ if and .Values.archiver.enabled .Values.worker.enabled }}true{{ end }}
{{- end }}

{{/* Without a watcher or a name, nothing says which of the log's clusters is this one. */}}
{{- define "kubefold.hasTenants" -}}
{{ if and .Values.page.tenants (or .Values.watcher.enabled .Values.watcher.cluster) }}true{{ end }}
{{- end }}

{{- define "kubefold.hasOperator" -}}
{{- $wanted := toString .Values.prometheusOperator.enabled -}}
{{- $installed := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1alpha1/ScrapeConfig" -}}
{{ if or (eq $wanted "true") (and (eq $wanted "auto") $installed) }}true{{ end }}
{{- end }}

{{/* Takes the root and a file. Dashboards and rules are written for Compose: no prefix, and jobs named kubefold. */}}
{{- define "kubefold.adapted" -}}
{{- $root := first . -}}
{{- $text := regexReplaceAll `\b((kueue|capsule|katib)_)` ($root.Files.Get (last .)) (print (include "kubefold.prefix" $root) "${1}") -}}
{{ regexReplaceAll `(job=\\?")kubefold` $text (print "${1}" (include "kubefold.name" $root)) }}
{{- end }}
