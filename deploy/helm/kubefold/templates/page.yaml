{{- if include "kubefold.hasArchiver" . }}
{{- if and .Values.rbac.create (include "kubefold.hasTenants" .) }}
{{- $name := print (include "kubefold.name" .) "-archiver" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ include "kubefold.labels" . | fromYaml | toJson }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To know which ones to review, and when each was created.
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ include "kubefold.labels" . | fromYaml | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- if and .Values.page.proxyTokenSecret (not (include "kubefold.hasTenants" .)) }}
{{- fail "page.proxyTokenSecret needs page.tenants, and without a watcher this cluster's name in watcher.cluster" }}
{{- end }}
{{- with .Values.page.prices }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubefold.metadata" (list $ "-prices") | nindent 2 }}
data:
  prices.yaml: {{ toJson . }}
{{- end }}
{{- end }}
