# A bad release of web: a pod that Kubernetes calls ready and that refuses every connection. Put in a node's name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sick
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: { app: web, release: sick }
  template:
    metadata:
      labels: { app: web, release: sick }
    spec:
      terminationGracePeriodSeconds: 1
      nodeName: NODE
      containers:
        - name: app
          image: docker.io/library/busybox:1.37.0
          command: [sh, -c, busybox sleep 86400]
          ports:
            - { name: http, containerPort: 8080 }
