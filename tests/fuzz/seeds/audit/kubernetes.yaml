apiVersion: batch/v1
kind: Job
metadata: {name: job, namespace: lab}
spec:
  template:
    metadata:
      labels: {role: job}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: main
          image: example.org/job@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
          resources: {limits: {memory: 512Mi, cpu: 500m}}
          volumeMounts: [{name: scratch, mountPath: /tmp}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: lab}
spec:
  podSelector:
    matchExpressions: [{key: role, operator: In, values: [job]}]
  policyTypes: [Egress]
