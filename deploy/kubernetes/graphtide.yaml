# Set the image, the addresses and the storage class, then: kubectl apply -f deploy/kubernetes/
apiVersion: v1
kind: ConfigMap
metadata:
  name: graphtide
data:
  graphtide.toml: |
    input = ["kafka://kafka:9092/edges"]
    out = "kafka://kafka:9092/graph-events"
    dead-letters = "kafka://kafka:9092/dead-letters"
    window = "1m"
    state = "/var/lib/graphtide/state"
    metrics = "0.0.0.0:9464"
    log-format = "json"
    seed-file = "/etc/graphtide/seeds.txt"
    # The second replica stands by. If records are keyed by graph, the replicas can share the work:
    # scale-out = true
  # One seed a line. Edits take effect without a restart.
  seeds.txt: ""
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: graphtide-state
spec:
  accessModes: [ReadWriteMany] # a worker that takes over reads the checkpoints of the one before
  resources:
    requests: { storage: 10Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graphtide
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: graphtide }
  template:
    metadata:
      labels: { app.kubernetes.io/name: graphtide }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their GRAPHTIDE_* variables would be read as options
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: graphtide }
      containers:
        - name: graphtide
          image: graphtide:0.1.1
          args: [run, --config=/etc/graphtide/graphtide.toml]
          envFrom:
            # For GRAPHTIDE_KAFKA_SASL_PLAIN_PASSWORD and the like.
            - secretRef: { name: graphtide, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/graphtide, readOnly: true }
            - { name: state, mountPath: /var/lib/graphtide }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: graphtide } }
        - { name: state, persistentVolumeClaim: { claimName: graphtide-state } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: graphtide
  labels: { app.kubernetes.io/name: graphtide }
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a worker that is not ready is the one most worth scraping
  selector: { app.kubernetes.io/name: graphtide }
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: graphtide
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: graphtide }
