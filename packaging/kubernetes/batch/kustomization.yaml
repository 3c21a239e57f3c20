# The pods of `cordon batch --engine kubernetes`. Change the claim and its mountPath to your shared
# volume, at the path where the machine that submits has it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [pod-template.yaml]
images:
  - {name: localhost/cordon, newTag: 0.1.0}
