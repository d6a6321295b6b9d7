# For the tests of the job kubernetes.  They watch through curl, since kubectl is slow to start.
# shellcheck disable=SC2034

# shellcheck source=tests/guest/lib/guest.bash
. /opt/sbx/tests/guest/lib/guest.bash

CLUSTER=/run/cluster MANIFESTS=/opt/sbx/contrib/kubernetes
API=https://127.0.0.1:6443 NODE=192.0.2.1
POLL=1
export KUBECONFIG=$CLUSTER/kubeconfig HOME=/root

setup() {
	T=$BATS_TEST_TMPDIR captures=0
}

teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || describe_cluster
}

warnings() {
	api '/api/v1/events?fieldSelector=type=Warning'
}

describe_cluster() {
	{
		tail --lines 5 "$CLUSTER"/*.log /var/log/pods/*/*/*.log
		warnings | jq -r '.items[-20:][] | "\(.involvedObject.name): \(.reason): \(.message)"'
	} | cut -c -500
}

# api PATH [CURL-OPTION...]: sends a request to the API server.
api() {
	curl --silent --show-error --fail-with-body --max-time 120 --cacert "$CLUSTER/cert.pem" \
		--header "@$CLUSTER/header" "$API$1" "${@:2}"
}

pod() {
	api "/api/v1/namespaces/default/pods/$1"
}

# has PATTERN COMMAND...: succeeds if COMMAND's output matches the regular expression.
has() {
	[[ $("${@:2}") =~ $1 ]]
}

# is_stuck NAME: succeeds if the kubelet, which never gives up, has failed three times to start a
# Pod whose name begins with NAME.  One or two failures may come from a restart of containerd.
is_stuck() {
	warnings | jq --exit-status --arg name "$1" '[.items[]
		| select(.involvedObject.name | startswith($name))
		| select(.reason | IN("FailedCreatePodSandBox", "Failed", "BackOff")).count] | add >= 3' >/dev/null
}

is_settled() {
	has "$2" api "$3" || is_stuck "$1"
}

# await NAME PATTERN PATH: waits until the object at PATH matches, or the Pods called NAME are stuck.
await() {
	eventually is_settled "$@" && exits 0 api "$3" || return
	[[ $output =~ $2 ]] || fail "$1 cannot be started"
}

# await_phase POD PHASE: waits for the phase, and fails as soon as the Pod has ended in another.
# The Pod's object is left in $output.
await_phase() {
	await "$1" "\"phase\": ?\"($2|Succeeded|Failed)\"" "/api/v1/namespaces/default/pods/$1"
	holds ".status.phase == \"$2\""
}
