# For the tests of the job kubernetes.  They watch through curl, since kubectl is slow to start.
# shellcheck disable=SC2034

# shellcheck source=tests/guest/lib/guest.bash
. /opt/sbx/tests/guest/lib/guest.bash

CLUSTER=/run/cluster MANIFESTS=/opt/sbx/contrib/kubernetes
API=https://127.0.0.1:6443 NODE=192.0.2.1
PATIENCE=900 POLL=4
export KUBECONFIG=$CLUSTER/kubeconfig HOME=/root

setup() {
	T=$BATS_TEST_TMPDIR captures=0
}

teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || describe_cluster
}

describe_cluster() {
	api /api/v1/events | jq -r '.items[] | select(.type != "Normal")
		| "\(.involvedObject.name): \(.message)"' | tail --lines 20
	tail --lines 5 "$CLUSTER"/*.log | cut -c -300
}

# api PATH [CURL-OPTION...]
api() {
	curl --silent --show-error --fail-with-body --max-time 120 --cacert "$CLUSTER/cert.pem" \
		--header "@$CLUSTER/header" "$API$1" "${@:2}"
}

pod() {
	api "/api/v1/namespaces/default/pods/$1"
}

# has PATTERN COMMAND...: its output matches the regular expression.
has() {
	[[ $("${@:2}") =~ $1 ]]
}

# await_phase POD PHASE: fails as soon as it has ended otherwise.
await_phase() {
	eventually has "\"phase\": ?\"($2|Succeeded|Failed)\"" pod "$1"
	exits 0 pod "$1"
	holds ".status.phase == \"$2\""
}
