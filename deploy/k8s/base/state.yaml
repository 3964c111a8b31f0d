# Where the single replica keeps its counters, bans and overrides. Either Redis part removes it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rlsd-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
