apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cordon-seccomp
  labels: {app.kubernetes.io/name: cordon}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: seccomp}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: seccomp}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      # It copies one file and ends. The folder is root's.
      initContainers:
        - name: copy
          image: localhost/cordon
          command: [install, -m, "644", /opt/cordon/share/doc/cordon/packaging/container/seccomp.json, /profiles]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: &little
            limits: {cpu: 100m, memory: 32Mi}
          volumeMounts:
            - {name: profiles, mountPath: /profiles}
      containers:
        - name: wait
          image: localhost/cordon
          command: [sleep, infinity]
          securityContext:
            runAsUser: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: *little
      volumes:
        - name: profiles
          hostPath: {path: /var/lib/kubelet/seccomp/cordon, type: DirectoryOrCreate}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cordon-seccomp
  labels: {app.kubernetes.io/name: cordon}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: cordon, app.kubernetes.io/component: seccomp}
  policyTypes: [Ingress, Egress]
