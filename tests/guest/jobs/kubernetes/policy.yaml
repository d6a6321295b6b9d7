# The nodes' policy file.
apiVersion: v1
kind: ConfigMap
metadata: { name: sbx-runtime-policy, namespace: kube-system }
data:
  policy.json: '{ "selectable_profiles": ["build"] }'
