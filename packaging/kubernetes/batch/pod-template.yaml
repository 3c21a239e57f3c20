# cordon sets the first container's arguments, folder, user and CPUs.
apiVersion: v1
kind: PodTemplate
metadata:
  name: cordon-batch
  labels: {app.kubernetes.io/name: cordon}
template:
  metadata:
    labels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: batch}
  spec:
    hostUsers: false
    automountServiceAccountToken: false
    enableServiceLinks: false
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
    containers:
      - name: cordon
        image: localhost/cordon
        env:
          - {name: CORDON_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          procMount: Unmasked
          appArmorProfile: {type: Unconfined}
          seccompProfile: {type: Localhost, localhostProfile: cordon/seccomp.json}
        resources:
          requests: {memory: 1Gi}
          limits: {cpu: "1", memory: 8Gi}
        volumeMounts:
          - {name: shared, mountPath: /shared}
          - {name: state, mountPath: /var/lib/cordon}
          - {name: tmp, mountPath: /tmp}
    volumes:
      - {name: shared, persistentVolumeClaim: {claimName: cordon-shared}}
      - {name: state, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
---
# A host that a batch's profile grants needs its rule here, and so does DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cordon-batch
  labels: {app.kubernetes.io/name: cordon}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: batch}
  policyTypes: [Ingress, Egress]
