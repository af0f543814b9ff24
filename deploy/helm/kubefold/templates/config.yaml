{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubefold.metadata" (list $ "-config") | nindent 2 }}
data: {{ toJson . }}
{{- end }}
