# `runtimeClassName: sbx` gives a Pod the node's default profile, and `sbx-build` the profile build.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sbx
handler: sbx
scheduling:
  nodeSelector:
    sbx-runtime: enabled
  # Taint nodes with sbx-runtime=only:NoSchedule to keep every other Pod off them.
  tolerations:
    - { key: sbx-runtime, operator: Exists }
# The overhead covers the runtime's own processes: a monitor for each container, and a sleeping
# sbx-holder for each systemd scope.
overhead:
  podFixed: { cpu: 10m, memory: 8Mi }
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sbx-build
handler: sbx-build
scheduling:
  nodeSelector:
    sbx-runtime: enabled
  tolerations:
    - { key: sbx-runtime, operator: Exists }
overhead:
  podFixed: { cpu: 10m, memory: 8Mi }
