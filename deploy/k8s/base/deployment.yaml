apiVersion: apps/v1
kind: Deployment
metadata:
  name: rlsd
  labels: {app.kubernetes.io/name: rlsd}
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: rlsd}
  # One pod at a time can have the state file.
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rlsd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than --drain and the 5 s that calls in flight then get.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rlsd}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rlsd}
      containers:
        - name: rlsd
          image: rlsd
          command: [/bin/rlsd]
          args:
            - serve
            - --limits=/etc/rlsd/limits
            - --grpc=:8081
            - --http=:8080
            - --metrics=:9090
            - --admin=127.0.0.1:6070 # for kubectl port-forward and kubectl exec
            - --drain=10s
            - --max-connection-age=5m
          env:
            - {name: RLSD_STATE, value: /var/lib/rlsd/state.db}
          ports:
            - {name: grpc, containerPort: 8081}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # The metrics port stays plain when the others demand client certificates.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthcheck, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: a throttled replica would delay every request.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole directory, because Kubernetes never updates a subPath.
            - {name: limits, mountPath: /etc/rlsd/limits, readOnly: true}
            - {name: state, mountPath: /var/lib/rlsd}
      volumes:
        - name: limits
          configMap: {name: limits}
        - name: state
          persistentVolumeClaim: {claimName: rlsd-state}
