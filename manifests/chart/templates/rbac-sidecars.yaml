{{- if include "nearhop.sidecarAccounts" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearhop-sidecar
  labels:
    {{- include "nearhop.labels" . | nindent 4 }}
rules:
  {{- include "nearhop.routeRules" . | nindent 2 }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nearhop-sidecar
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nearhop.labels" . | nindent 4 }}
rules:
  {{- include "nearhop.pauseRule" . | nindent 2 }}
{{- include "nearhop.bindings" (dict "root" . "name" "nearhop-sidecar" "accounts" (include "nearhop.sidecarAccounts" . | fromJsonArray)) }}
---
# For the server, which sizes each sidecar so that the API accepts its pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nearhop-limits
  labels:
    {{- include "nearhop.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nearhop-limits
  labels:
    {{- include "nearhop.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nearhop-limits
subjects:
  - kind: ServiceAccount
    namespace: {{ .Release.Namespace | quote }}
    name: nearhop
{{- end }}
