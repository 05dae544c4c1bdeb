image:
  # No image is published. Build one, push it, and name it here.
  repository: nearhop
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in nearhop's namespace.
  pullSecrets: []

# auto, always or never: applies where no nearhop.dev/policy annotation does.
defaultPolicy: auto
# Also manage Ingresses that are older than the install.
adoptExisting: false

# The only ConfigMaps that the server may read, in any namespace: those that your controllers' arguments name, and
# Cilium's. The settings in any other are unknown to it. Helm puts the release's name first, so add yours.
controllerConfigMaps:
  - cilium-config
  - haproxy-ingress
  - haproxy-kubernetes-ingress
  - ingress-nginx
  - ingress-nginx-controller
  - kubernetes-ingress
  - nginx-config
  - nginx-ingress
  - nginx-load-balancer-microk8s-conf
  - rke2-ingress-nginx-controller

sidecar:
  # namespace/name of the controllers' service accounts. Only their pods are injected, and they get read access.
  serviceAccounts: []
  # Names of Secrets in the controllers' namespaces.
  pullSecrets: []
  resources:
    requests:
      cpu: 25m
      memory: 96Mi
    limits:
      memory: 512Mi

webhook:
  timeoutSeconds: 3
  # nearhop's own namespace is always left out too. Empty this to inject a controller in kube-system, as on k3s.
  excludedNamespaces:
    - kube-system
  # For the MutatingWebhookConfiguration.
  annotations: {}

certificates:
  # self-managed or cert-manager.
  source: self-managed
  # For self-managed: the life of each replica's certificate, which is renewed half way.
  leafSeconds: 3600
  # For cert-manager: name, kind and group of an issuer that fills in ca.crt. Default: a CA of the chart's own.
  issuerRef: {}

admissionPolicy:
  # Confines the server's writes. Needs Kubernetes 1.30, and is left out before that.
  enabled: true

monitoring:
  # These three need the Prometheus Operator.
  serviceMonitor: false
  # For the sidecars.
  podMonitor: false
  alerts: false
  # Put on all three, for your Prometheus to select them by.
  labels: {}

replicas: 2
# The control plane must be able to reach the pods on it.
port: 8443
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi
priorityClassName: ""
# kubernetes.io/os is always linux.
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
