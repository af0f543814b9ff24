{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $own := dict "podSelector" (dict "matchLabels" (include "kubefold.selector" $ | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubefold.metadata" (list $ "") | nindent 2 }}
spec:
  podSelector: {{ toJson $own.podSelector }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - from: {{ prepend .from $own | toJson }}
      ports: [{port: web, protocol: TCP}]
  {{- with .egress }}
  egress: {{ prepend . (dict "to" (list $own)) | toJson }}
  {{- end }}
{{- end }}
{{- end }}
