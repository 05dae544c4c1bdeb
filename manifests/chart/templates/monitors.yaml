{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: nearhop
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nearhop.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nearhop.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # A scrape carries no credentials, and must go on working when the certificate is what broke.
      tlsConfig:
        insecureSkipVerify: true
{{- end }}
{{- if and .Values.monitoring.podMonitor (include "nearhop.sidecarAccounts" .) }}
{{- $namespaces := list }}
{{- range include "nearhop.sidecarAccounts" . | fromJsonArray }}{{ $namespaces = append $namespaces (dir .) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nearhop-sidecar
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nearhop.monitoringLabels" . | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: {{ uniq $namespaces | toJson }}
  # A sidecar needs no label, and only a sidecar has this port.
  selector: {}
  podMetricsEndpoints:
    - port: nearhop-metrics
      # The label namespace of a Service's series is the Service's, and not the pod's.
      honorLabels: true
{{- end }}
