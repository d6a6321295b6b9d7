# Installs the runtime on every node that is labelled sbx-runtime=enabled, and registers it with
# containerd or CRI-O.  Build the image from Containerfile, and put its full name in both
# `image` fields.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sbx-runtime-installer
  namespace: kube-system
spec:
  selector:
    matchLabels: { app: sbx-runtime-installer }
  template:
    metadata:
      labels: { app: sbx-runtime-installer }
    spec:
      nodeSelector:
        sbx-runtime: enabled
      tolerations:
        - { key: sbx-runtime, operator: Exists }
      automountServiceAccountToken: false
      hostPID: true
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: install
          image: sbx-runtime-installer:0.1.0
          command: [/opt/sbx-runtime/contrib/kubernetes/install-node]
          securityContext: { privileged: true }
          volumeMounts:
            - { name: host, mountPath: /host }
            - { name: policy, mountPath: /policy, readOnly: true }
      # This container only sleeps, because a DaemonSet's Pod must keep running.  The Pod is Ready
      # once the node has the runtime.
      containers:
        - name: installed
          image: sbx-runtime-installer:0.1.0
          command: [sleep, infinity]
          resources:
            requests: { cpu: 1m, memory: 4Mi }
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: host
          hostPath: { path: /, type: Directory }
        - name: policy
          configMap: { name: sbx-runtime-policy, optional: true }
