# For clients.
apiVersion: v1
kind: Service
metadata:
  name: cordon
  labels: {app.kubernetes.io/name: cordon}
spec:
  selector: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 7420, targetPort: http}
---
# How the replicas find each other, also while one starts or drains.
apiVersion: v1
kind: Service
metadata:
  name: cordon-replicas
  labels: {app.kubernetes.io/name: cordon}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
  ports:
    - {name: peers, port: 7421, targetPort: peers}
