# Puts cordon's seccomp profile on every node, since Kubernetes takes one only from the node's disk.
# Skip it if you provision packaging/container/seccomp.json there by other means.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [daemon-set.yaml]
images:
  - {name: localhost/cordon, newTag: 0.1.0}
