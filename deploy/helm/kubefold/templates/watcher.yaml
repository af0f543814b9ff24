{{- if .Values.watcher.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubefold.metadata" (list . "-watcher") | nindent 2 }}
---
{{ include "kubefold.deployment" (dict "root" . "component" "watcher" "command" "watch") }}
{{- end }}
