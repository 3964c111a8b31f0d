apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rlsd
resources: [namespace.yaml, deployment.yaml, state.yaml, service.yaml, scaling.yaml, network-policy.yaml]

configMapGenerator:
  - name: limits
    files: [limits.yaml]
    # A name that stays the same lets rlsd reload the files where a new one would replace the pods.
    options: {disableNameSuffixHash: true}
