# kubectl apply -k deploy/k8s
#
# docs/deploying.md describes each part.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]

components:
  # One store. With neither, a single replica counts in memory and saves to a volume.
  # - redis-cluster
  # - external-redis

  # - istio-gateway
  # - istio-sidecar
  # - service-monitor

images:
  - {name: rlsd, newName: registry.example.com/rlsd, newTag: dev}
