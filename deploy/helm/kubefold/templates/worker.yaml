{{- if .Values.worker.enabled }}
{{- $worker := dict "root" . "component" "worker" "command" "worker" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "kubefold.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "kubefold.componentSelector" $worker | nindent 4 }}
  ports:
    - {name: web, port: 6066, targetPort: web}
---
{{ include "kubefold.deployment" $worker }}
{{- end }}
