# Ships the logs of Spark's driver and executor containers from each node. Build and push the image first.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sparktail-ship
spec:
  selector:
    matchLabels: { app: sparktail-ship }
  template:
    metadata:
      labels: { app: sparktail-ship }
    spec:
      automountServiceAccountToken: false
      tolerations:
        - { operator: Exists }
      containers:
        - name: ship
          image: sparktail:0.1.0
          args:
            - ship
            - /var/log/pods/*/spark-kubernetes-{driver,executor}
            - --follow
            - --timezone=UTC
            # The kubelet's probe comes from outside the pod.
            - --metrics=0.0.0.0:9464
          env:
            - { name: SPARKTAIL_KAFKA, value: "kafka:9092" }
          # For SPARKTAIL_KAFKA_USERNAME, SPARKTAIL_KAFKA_PASSWORD and SPARKTAIL_KAFKA_TLS.
          envFrom:
            - secretRef: { name: sparktail-kafka, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 384Mi }
          securityContext:
            # The kubelet's logs are root's.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: logs, mountPath: /var/log/pods, readOnly: true }
            - { name: state, mountPath: /data }
      volumes:
        - name: logs
          hostPath: { path: /var/log/pods }
        # On the node, so that a new pod goes on from the old one's checkpoints.
        - name: state
          hostPath: { path: /var/lib/sparktail, type: DirectoryOrCreate }
