{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not $.Values.worker.enabled }}
{{- fail "ingress.enabled needs worker.enabled: a watcher serves no page" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "kubefold.metadata" (list $ "") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ required "set ingress.host to the name that the page is reached by" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "kubefold.name" $ }}{{ if include "kubefold.hasArchiver" $ }}-archiver{{ end }}, port: {name: web}}
{{- end }}
{{- end }}
