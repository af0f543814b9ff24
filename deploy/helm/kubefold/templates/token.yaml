{{- if not .Values.web.tokenSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "kubefold.metadata" (list . "-token") | nindent 2 }}
data:
  {{ quote .Values.web.tokenKey }}: {{ include "kubefold.token" . | quote }}
{{- end }}
