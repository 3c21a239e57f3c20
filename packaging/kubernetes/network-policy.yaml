# Clients are the pods of this namespace, and of any that has the label cordon-client: "true".
# A replica reaches the other replicas and the cluster's DNS, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cordon
  labels: {app.kubernetes.io/name: cordon}
spec:
  podSelector: &replicas
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: server}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {cordon-client: "true"}
      ports: [{port: 7420}]
    - from: [{podSelector: *replicas}]
      ports: [{port: 7421}]
  egress:
    - to: [{podSelector: *replicas}]
      ports: [{port: 7421}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
