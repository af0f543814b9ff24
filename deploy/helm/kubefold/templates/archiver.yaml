{{- if include "kubefold.hasArchiver" . }}
{{- $archiver := dict "root" . "component" "archiver" "command" "archive" }}
{{- $own := .Values.archiver }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubefold.metadata" (list . "-archiver") | nindent 2 }}
  {{- with $own.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubefold.metadata" (list . "-archiver") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "kubefold.componentSelector" $archiver | nindent 4 }}
  ports:
    - {name: web, port: 6066, targetPort: web}
{{- if not (or $own.bucket $own.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "kubefold.metadata" (list . "-store") | nindent 2 }}
  annotations:
    # It may hold the only copy of the past.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $own.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $own.volume.size }}}
{{- end }}
---
{{ include "kubefold.deployment" $archiver }}
{{- end }}
