apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: cordon
  labels: {app.kubernetes.io/name: cordon}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cordon}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
    - type: Resource
      resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}
  behavior:
    # A replica that leaves may drain for an hour.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cordon
  labels: {app.kubernetes.io/name: cordon}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
