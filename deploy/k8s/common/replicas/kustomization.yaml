# Several replicas, for the parts that give them one store.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: HorizontalPodAutoscaler, name: rlsd}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 3}
      - {op: replace, path: /spec/maxReplicas, value: 12}
  # Without a state file, pods can overlap during a rollout.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: rlsd, namespace: rlsd}
      spec:
        strategy:
          type: RollingUpdate
          rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
        template:
          spec:
            containers:
              - name: rlsd
                env:
                  - {name: RLSD_STATE, $patch: delete}
                volumeMounts:
                  - {mountPath: /var/lib/rlsd, $patch: delete}
            volumes:
              - {name: state, $patch: delete}
  - patch: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: rlsd-state, namespace: rlsd}
      $patch: delete
