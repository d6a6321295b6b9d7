# $(HOST) stands for the node's pid, ipc and network namespaces.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: { name: default }
    spec: &pod
      runtimeClassName: sbx
      restartPolicy: Never
      containers:
        - &container
          name: main
          image: busybox:test
          command: [sh, -c, "openings $(HOST); cat /proc/self/attr/apparmor/current"]

  - apiVersion: v1
    kind: Pod
    metadata: { name: restricted }
    spec:
      <<: *pod
      containers:
        - <<: *container
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }

  - apiVersion: v1
    kind: Pod
    metadata: { name: privileged }
    spec:
      <<: *pod
      hostPID: true
      hostIPC: true
      hostNetwork: true
      containers:
        - <<: *container
          securityContext: { privileged: true }

  - apiVersion: v1
    kind: Pod
    metadata:
      name: pair
      annotations: { sbx.profile: build, sbx.pids: "40" }
    spec:
      <<: *pod
      containers:
        - { name: server, image: busybox:test, command: [probe, serve, "8080"] }
        - { name: client, image: busybox:test, command: [sleep, infinity] }

  - apiVersion: v1
    kind: Pod
    metadata:
      name: ended
      annotations: { sbx.timeout: 3s }
    spec:
      <<: *pod
      containers:
        - { name: idler, image: busybox:test, command: [sleep, infinity] }

  - apiVersion: v1
    kind: Pod
    metadata: { name: hog }
    spec:
      <<: *pod
      containers:
        - name: hog
          image: busybox:test
          command: [probe, hog, "64"]
          resources: { limits: { memory: 32Mi } }
