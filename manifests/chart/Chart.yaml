apiVersion: v2
name: nearhop
description: Makes a Kubernetes Service's topology apply to ingress traffic
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.22.0-0"
