#!/usr/bin/env bats
# Pods under a real kubelet, scheduler and controller manager.  They are all made at the start.
# shellcheck disable=SC2016

load ../../lib/kubernetes

setup_file() {
	command -v kubelet >/dev/null || skip "install micromamba, to get Kubernetes from conda-forge"
	sed "s/\$(HOST)/$(readlink /proc/self/ns/{pid,ipc,net} | xargs)/" "$BATS_TEST_DIRNAME/pods.yaml" |
		kubectl create --validate=false --filename - --filename "$MANIFESTS/evaluation-job.yaml"
}

# report_of POD: of its first container.
report_of() {
	sbx-runtime report "$(pod "$1" | jq -r '.status.containerStatuses[0].containerID | split("/")[-1]')"
}

@test "the DaemonSet has installed the runtime, the policy and the handlers of containerd.toml" {
	grep -q selectable_profiles /etc/sbx-runtime/policy.json
	python3 - "$MANIFESTS/containerd.toml" /etc/containerd/config.toml <<-'PYTHON'
		import sys, tomllib
		plugins = (tomllib.load(open(path, "rb"))["plugins"] for path in sys.argv[1:])
		shipped, node = (each["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"] for each in plugins)
		assert node.pop("runc") and shipped == node, node
	PYTHON
}

@test "a default Pod is hardened, and is given its class's node and overhead" {
	await_phase default Succeeded
	holds '.spec | .nodeSelector == {"sbx-runtime": "enabled"} and .overhead.memory == "8Mi"'
	prints 'open: nothing cri-containerd.apparmor.d (enforce)' kubectl logs default
}

@test "a restricted Pod is hardened" {
	await_phase restricted Succeeded
	prints 'open: nothing cri-containerd.apparmor.d (enforce)' pod restricted/log
}

@test "a privileged Pod in the node's namespaces is hardened, under our AppArmor profile" {
	await_phase privileged Succeeded
	prints 'open: nothing sbx-default (enforce)' pod privileged/log
}

@test "two containers talk over localhost and reach nothing else, unlike a Pod of runc's" {
	local installer
	await_phase pair Running
	systemd-run --quiet --unit outside /opt/sbx/probe serve 8081
	installer=$(api /api/v1/namespaces/kube-system/pods | jq -r '.items[0].metadata.name')
	eventually prints ok kubectl exec --namespace kube-system "$installer" -- probe connect "$NODE" 8081

	eventually prints 'ok ENETUNREACH lo' kubectl exec pair --container client -- \
		sh -c "probe connect 127.0.0.1 8080; probe connect $NODE 8081; ls /sys/class/net"
	capture /opt/sbx/probe connect "$(pod pair | jq -r .status.podIP)" 8080
	equal "$output" ECONNREFUSED
}

@test "annotations pick a selectable profile and tighten a limit, as kubectl exec finds" {
	await_phase pair Running
	exits 7 kubectl exec --stdin pair --container client -- \
		sh -c 'cat - /sys/fs/cgroup/pids.max; grep CapEff /proc/self/status; exit 7' <<<typed
	equal "$output" $'typed\n40\nCapEff:\t00000000000000cb'
}

@test "a memory hog shows as OOMKilled" {
	await_phase hog Failed
	holds '.status.containerStatuses[0].state.terminated.reason == "OOMKilled"'
	exits 0 report_of hog
	holds '.verdict == "memory_limit"'
}

@test "a timeout ends a Pod's container" {
	await_phase ended Failed
	exits 0 report_of ended
	holds '.verdict == "timeout"'
}

@test "the Indexed Job completes" {
	await evaluation '"type": ?"(Complete|Failed)"' /apis/batch/v1/namespaces/default/jobs/evaluation
	holds '.status.completedIndexes == "0,1"'
	exits 0 kubectl logs --selector job-name=evaluation
	equal "$(sort <<<"$output")" $'is_palindrome: passed\nmean: passed'
}
