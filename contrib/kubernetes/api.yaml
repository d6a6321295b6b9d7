# Runs replicas of sbx-api.  See docs/http.md.  Build the image from Containerfile.api, put its full
# name in both `image` fields, and create the key first:
#   kubectl create secret generic sbx-api --from-literal=key=e2b_$(openssl rand -hex 20)

# For /v1/run and /run_code, which any replica can answer.
apiVersion: v1
kind: Service
metadata:
  name: sbx-api
spec:
  selector: { app: sbx-api }
  ports:
    - { name: http, port: 8700 }
---
# For E2B's API and /mcp, whose workspaces are in one replica: sbx-api-N.sbx-api-replicas:8700.
apiVersion: v1
kind: Service
metadata:
  name: sbx-api-replicas
spec:
  clusterIP: None
  selector: { app: sbx-api }
  ports:
    - { name: http, port: 8700 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sbx-api
spec:
  replicas: 2
  serviceName: sbx-api-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: sbx-api }
  template:
    metadata:
      labels: { app: sbx-api }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        # This container creates the sandboxes, and has no port and no key.
        - name: serve
          image: sbx-api:0.1.0
          command: [sbx-runtime, serve, --socket, /run/pool/socket]
          args: [--jobs=16, --idle-timeout=none, --template=*]
          securityContext: { privileged: true }
          resources:
            limits: { cpu: "4", memory: 8Gi }
          volumeMounts:
            - { name: socket, mountPath: /run/pool }
            - { name: data, mountPath: /var/lib/sbx-runtime }
        # This container has no capability.  Its uid is 0 only because that uid owns the socket.
        - name: api
          image: sbx-api:0.1.0
          command: [sbx-api, --socket, /run/pool/socket]
          args: [--jobs=16, "--listen=0.0.0.0:8700"]
          env:
            - name: SBX_API_KEY
              valueFrom:
                secretKeyRef: { name: sbx-api, key: key }
          ports:
            - { name: http, containerPort: 8700 }
          readinessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
            seccompProfile: { type: RuntimeDefault }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "1", memory: 1Gi }
          volumeMounts:
            - { name: socket, mountPath: /run/pool, readOnly: true }
      volumes:
        - { name: socket, emptyDir: { medium: Memory } }
        # Images, snapshots and disks.  To keep the first two, use a volumeClaimTemplate instead.
        - { name: data, emptyDir: {} }
