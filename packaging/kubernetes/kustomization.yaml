# Replicas of `cordon serve` behind one Service. Each node needs the seccomp profile, which nodes/
# installs, and the namespace needs the Secret cordon-keys: see docs/run-on-kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, services.yaml, network-policy.yaml, scaling.yaml]
configMapGenerator:
  - {name: cordon-profile, files: [profile.yaml]}
images:
  - {name: localhost/cordon, newTag: 0.1.0}
