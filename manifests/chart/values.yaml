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
# the service proxy's. It sets no switch for a controller whose ConfigMap is not listed. Helm puts the release's name first, so add yours.
# "*" allows every ConfigMap.
controllerConfigMaps:
  - antrea-config
  - cilium-config
  - envoy-gateway-config
  - haproxy-ingress
  - haproxy-kubernetes-ingress
  - ingress-nginx
  - ingress-nginx-controller
  - kube-proxy
  - kube-proxy-config
  - kubernetes-ingress
  - nginx-config
  - nginx-ingress
  - nginx-load-balancer-microk8s-conf
  - rke2-ingress-nginx-controller

sidecar:
  # namespace/name of the controllers' service accounts. Once restarted, their pods have the filter, with its rights and
  # the setting that it needs, and their routes get no switch. For Contour list Envoy's account, which gets the xds sidecar.
  inject: []
  # The same for accounts whose pods get a sidecar only if they have the label nearhop.dev/sidecar.
  serviceAccounts: []
  # Names of Secrets in the controllers' namespaces.
  pullSecrets: []
  # Adjusted where a quota, a LimitRange or the pod's QoS class demands it.
  resources:
    requests:
      cpu: 75m
      memory: 192Mi
    limits:
      memory: 512Mi
  # Laid over resources for the proxy, which carries requests. It asks for 200m of CPU while neither value changes the CPU.
  proxyResources: {}

webhook:
  timeoutSeconds: 3
  # The server edits nothing in these, nor in its own namespace. sidecar.inject works there all the same.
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
# For a control plane that cannot reach pods, as on EKS with an overlay network. Each replica then needs a node of its own.
hostNetwork: false
# Default: ClusterFirstWithHostNet on the host network, and otherwise ClusterFirst.
dnsPolicy: ""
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
