{{- /* The same rights as `kubefold config rbac` prints. A resource is written GROUP/PLURAL here. */}}

{{- define "kubefold.resourcesBySystem" -}}
katib: [kubeflow.org/experiments, kubeflow.org/trials, /namespaces]
capsule:
  [capsule.clastix.io/resourcepools, capsule.clastix.io/resourcepoolclaims, capsule.clastix.io/tenants, /resourcequotas,
   /namespaces]
kueue:
  [kueue.x-k8s.io/workloads, kueue.x-k8s.io/clusterqueues, kueue.x-k8s.io/localqueues, kueue.x-k8s.io/cohorts,
   /namespaces]
nfd: [nfd.k8s-sigs.io/nodefeatures, nfd.k8s-sigs.io/nodefeaturerules, nfd.k8s-sigs.io/nodefeaturegroups, /nodes]
scheduler: [/pods, /namespaces]
custom: []
{{- end }}

{{- define "kubefold.resourcesByPreset" -}}
argo-workflows: [argoproj.io/workflows]
dra: [resource.k8s.io/resourceclaims, resource.k8s.io/resourceslices]
jobs: [batch/jobs]
jobset: [jobset.x-k8s.io/jobsets]
kubeflow-trainer: [trainer.kubeflow.org/trainjobs]
kuberay: [ray.io/rayclusters, ray.io/rayjobs, ray.io/rayservices]
pods: [/pods]
volcano: [batch.volcano.sh/jobs, scheduling.volcano.sh/podgroups, scheduling.volcano.sh/queues]
{{- end }}

{{- define "kubefold.clusterScoped" -}}
[/namespaces, /nodes, /persistentvolumes, capsule.clastix.io/resourcepools, capsule.clastix.io/tenants,
 kueue.x-k8s.io/clusterqueues, kueue.x-k8s.io/cohorts, nfd.k8s-sigs.io/nodefeaturerules,
 resource.k8s.io/resourceslices, scheduling.volcano.sh/queues]
{{- end }}

{{- /* Takes an entry of `resources` in a configuration file. */}}
{{- define "kubefold.resourceOf" -}}
{{- $kind := .groupVersionKind.kind | default "*" | lower -}}
{{- $plural := print $kind "s" -}}
{{- if eq $kind "*" }}{{ $plural = "*" }}
{{- else if .resourcePlural }}{{ $plural = .resourcePlural }}
{{- else if regexMatch "[^aeou]y$" $kind }}{{ $plural = print (trimSuffix "y" $kind) "ies" }}
{{- else if regexMatch "([suia]s|x|z|ch|sh)$" $kind }}{{ $plural = print $kind "es" }}
{{- else if hasSuffix "s" $kind }}{{ $plural = $kind }}
{{- end -}}
{{- $resource := print (.groupVersionKind.group | default "") "/" $plural -}}
{{- if has $resource (list "/secrets" "/*") }}
{{- fail (print "config names " $resource ", which would let the watcher read Secrets: `kubefold config check` says where") }}
{{- end -}}
{{ $resource }}
{{- end }}

{{- /* Takes a list of resources. */}}
{{- define "kubefold.watchRules" -}}
{{- $groups := dict }}
{{- range uniq . | sortAlpha }}
{{- $parts := splitList "/" . }}
{{- $_ := set $groups (first $parts) (append (get $groups (first $parts) | default list) (last $parts)) }}
{{- end }}
{{- range $group, $plurals := $groups }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ has "*" $plurals | ternary (list "*") $plurals | toJson }}
    verbs: [list, watch]
{{- end }}
{{- end }}

{{- /* Takes the root, the kind of role, and the namespace if it has one. */}}
{{- define "kubefold.roleAndBinding" -}}
{{- $name := print (include "kubefold.name" .root) "-watcher" }}
{{- $metadata := dict "name" $name "labels" (include "kubefold.labels" .root | fromYaml) | merge (pick . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .root.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include "kubefold.watchRules" .resources }}
{{- end }}

{{- if and .Values.rbac.create .Values.watcher.enabled }}
{{- $wide := list }}
{{- $narrow := list }}
{{- $samplesWithOwnToken := false }}
{{- range .Values.watcher.systems }}
{{- $builtIn := include "kubefold.resourcesBySystem" $ | fromYaml }}
{{- if not (or (hasKey $builtIn .) (hasKey $.Values.rbac.plugins .)) }}
{{- fail (print "watcher.systems has " . ", which is not built in: for a plug-in, list its resources in rbac.plugins") }}
{{- end }}
{{- $wide = concat $wide (get $builtIn . | default list) }}
{{- range get $.Values.rbac.plugins . | default list }}
{{- $parts := splitn "." 2 . }}
{{- $wide = append $wide (print ($parts._1 | default "") "/" $parts._0) }}
{{- end }}
{{- end }}
{{- range .Values.presets }}
{{- $wide = concat $wide (get (include "kubefold.resourcesByPreset" $ | fromYaml) .) }}
{{- end }}
{{- range $name, $text := .Values.config }}
{{- range regexSplit `(?m)^---` $text -1 }}
{{- $document := fromYaml . }}
{{- with $document.Error }}
{{- fail (print "config." $name " is not a YAML map: `kubefold config check` says where") }}
{{- end }}
{{- range ($document.spec).resources }}
{{- /* kubefold leaves out an entry for every group. */}}
{{- if ne (toString .groupVersionKind.group) "*" }}
{{- $wide = append $wide (include "kubefold.resourceOf" .) }}
{{- end }}
{{- end }}
{{- range $document.sampling }}
{{- if contains "/run/secrets/kubernetes.io/serviceaccount/" (.bearerTokenFile | default "") }}
{{- $samplesWithOwnToken = true }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A CRD's group has a dot. */}}
{{- $crds := list }}
{{- range $wide }}
{{- if contains "." (dir .) }}
{{- $crds = append $crds (print (base .) "." (dir .)) }}
{{- end }}
{{- end }}

{{- if .Values.watcher.namespaces }}
{{- $narrow = $wide }}
{{- $wanted := $wide }}
{{- $wide = list }}
{{- $clusterScoped := include "kubefold.clusterScoped" . | fromYamlArray }}
{{- range .Values.rbac.clusterScoped }}
{{- $parts := splitn "." 2 . }}
{{- $clusterScoped = append $clusterScoped (print ($parts._1 | default "") "/" $parts._0) }}
{{- end }}
{{- range $clusterScoped }}
{{- if or (has . $wanted) (has (regexReplaceAll "/.*" . "/*") $wanted) }}
{{- $wide = append $wide . }}
{{- $narrow = without $narrow . }}
{{- end }}
{{- end }}
{{- end }}

{{- include "kubefold.roleAndBinding" (dict "root" . "kind" "ClusterRole" "resources" $wide) }}
  {{- if $crds }}
  # Only its CRD tells a kind that has been removed from one that serves no version.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    {{- /* RBAC has no patterns for names. */}}
    {{- if not (contains "*" (join " " $crds)) }}
    resourceNames: {{ uniq $crds | sortAlpha | toJson }}
    {{- end }}
    verbs: [get]
  {{- end }}
  # The uid of kube-system tells one cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- if $samplesWithOwnToken }}
  - nonResourceURLs: [/metrics]
    verbs: [get]
  {{- end }}
{{- if $narrow }}
{{- range .Values.watcher.namespaces }}
{{- include "kubefold.roleAndBinding" (dict "root" $ "kind" "Role" "namespace" . "resources" $narrow) }}
{{- end }}
{{- end }}
{{- end }}
