{{- if and .Values.hostNetwork (has (int .Values.port) (list 10248 10249 10250 10255 10256)) }}
{{- fail (printf "port %d belongs to the kubelet or kube-proxy, so it cannot be used with hostNetwork. Set another, such as 9443." (int .Values.port)) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nearhop
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nearhop.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas | int }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # A new pod may need the old one's node, and so its port.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "nearhop.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "nearhop.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: nearhop
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (.Values.hostNetwork | default false | ternary "ClusterFirstWithHostNet" "") }}
      dnsPolicy: {{ . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nearhop.selector" $ | nindent 14 }}
          {{- if semverCompare ">=1.27.0-0" $.Capabilities.KubeVersion.Version }}
          matchLabelKeys: [pod-template-hash]
          {{- end }}
        {{- end }}
      # No runAsUser: the image has one, and some platforms assign their own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nearhop
          image: {{ include "nearhop.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --port={{ .Values.port | int }}
            - --server-namespace={{ .Release.Namespace }}
            - --default-policy={{ .Values.defaultPolicy }}
            {{- range include "nearhop.excludedNamespaces" . | fromJsonArray }}
            - --exclude-namespace={{ . }}
            {{- end }}
            {{- if .Values.adoptExisting }}
            - --adopt-existing
            {{- end }}
            {{- if include "nearhop.isSelfManaged" . }}
            - --manage-certificates
            - --leaf-seconds={{ .Values.certificates.leafSeconds | int }}
            {{- else }}
            - --tls-cert=/etc/nearhop/tls/tls.crt
            - --tls-key=/etc/nearhop/tls/tls.key
            {{- end }}
            {{- if include "nearhop.sidecarAccounts" . }}
            - --sidecar-image={{ include "nearhop.image" . }}
            - --sidecar-pull-policy={{ .Values.image.pullPolicy }}
            - {{ print "--sidecar-resources=" (.Values.sidecar.resources | default dict | toJson) | quote }}
            - {{ print "--sidecar-proxy-resources=" (include "nearhop.proxyResources" .) | quote }}
            {{- range .Values.sidecar.serviceAccounts }}
            - --sidecar-service-account={{ . }}
            {{- end }}
            {{- range .Values.sidecar.inject }}
            - --sidecar-inject={{ . }}
            {{- end }}
            {{- range .Values.sidecar.pullSecrets }}
            - --sidecar-pull-secret={{ . }}
            {{- end }}
            {{- end }}
          ports:
            - name: https
              containerPort: {{ .Values.port | int }}
              protocol: TCP
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /readyz }
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, since the first read of a large cluster keeps the process busy.
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if not (include "nearhop.isSelfManaged" .) }}
          volumeMounts:
            - name: tls
              mountPath: /etc/nearhop/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: nearhop-tls
      {{- end }}
