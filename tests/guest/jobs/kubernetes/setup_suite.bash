# The cluster, with the runtime installed as docs/kubernetes.md says.

setup_suite() {
	command -v kubelet >/dev/null || return 0
	# shellcheck source=tests/guest/lib/kubernetes.bash
	. /opt/sbx/tests/guest/lib/kubernetes.bash
	T=$BATS_SUITE_TMPDIR
	if ! start_cluster 3>&-; then
		describe_cluster
		return 1
	fi
}

start_cluster() {
	/opt/sbx/tests/guest/jobs/kubernetes/cluster &&
		kubectl create --validate=false --filename /opt/sbx/tests/guest/jobs/kubernetes/policy.yaml \
			--filename "$MANIFESTS/runtimeclass.yaml" --filename "$MANIFESTS/daemonset.yaml" &&
		await sbx-runtime-installer '"numberReady": ?1' \
			/apis/apps/v1/namespaces/kube-system/daemonsets/sbx-runtime-installer
}
