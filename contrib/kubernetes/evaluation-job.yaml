# Runs each program of an evaluation set in a sandboxed Pod of its own: index N runs N.py.
# The Job's completedIndexes and failedIndexes are the score, and each Pod's log has the output.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evaluation-set
data:
  0.py: |
    def mean(numbers):
        return sum(numbers) / len(numbers)

    assert mean([1, 2, 6]) == 3
    print("mean: passed")
  1.py: |
    def is_palindrome(text):
        return text == text[::-1]

    assert is_palindrome("level") and not is_palindrome("lever")
    print("is_palindrome: passed")
---
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluation
spec:
  completionMode: Indexed
  completions: 2 # the number of programs
  parallelism: 32
  backoffLimitPerIndex: 0 # do not retry a failed program; the other indexes continue
  template:
    metadata:
      annotations:
        sbx.timeout: 5m
        sbx.pids: "64"
    spec:
      runtimeClassName: sbx
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: program
          image: python:3.13-slim
          command: [python3, /set/$(JOB_COMPLETION_INDEX).py]
          workingDir: /tmp
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            runAsUser: 65532
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: set, mountPath: /set, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: set
          configMap: { name: evaluation-set }
        - name: scratch
          emptyDir: { medium: Memory, sizeLimit: 64Mi }
