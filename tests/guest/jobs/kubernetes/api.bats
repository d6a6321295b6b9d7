#!/usr/bin/env bats
# The replicas of api.yaml, behind a Service that kube-proxy implements.
# shellcheck disable=SC2016

load ../../lib/kubernetes

readonly KEY=e2b_0123456789abcdef

# Mounts the node's /usr, which has the runtime and Debian's Python libraries, in each container,
# and asks for no more than the guest has.
readonly FOR_GUEST='select(.kind == "StatefulSet").spec.template.spec |= (
	.volumes += [{name: "usr", hostPath: {path: "/usr"}}] |
	.containers[0].command += ["--warm", "0"] |
	.containers[] |= (del(.resources) |
		.volumeMounts += [{name: "usr", mountPath: "/usr", readOnly: true}]))'

setup_file() {
	command -v kubelet >/dev/null || skip "install micromamba, to get Kubernetes from conda-forge"
	ip route add 10.96.0.0/24 dev node
	systemd-run --quiet --unit cluster-kube-proxy -p "StandardOutput=append:$CLUSTER/kube-proxy.log" \
		kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode nftables --conntrack-max-per-core 0
	{
		jq -n --arg key $KEY '{apiVersion: "v1", kind: "Secret", metadata: {name: "sbx-api"},
			stringData: {key: $key}}'
		kubectl create --validate=false --dry-run=client --output json \
			--filename "$MANIFESTS/api.yaml" | jq "$FOR_GUEST"
	} | kubectl create --validate=false --filename -
}

teardown_file() {
	systemctl stop cluster-kube-proxy
	api /apis/apps/v1/namespaces/default/statefulsets/sbx-api --request PATCH \
		--header 'Content-Type: application/merge-patch+json' --data '{"spec": {"replicas": 0}}'
}

# ask ADDRESS PATH [CURL-OPTION...]
ask() {
	curl --silent --show-error --max-time 120 --connect-timeout 5 --user ":$KEY" \
		"http://$1:8700$2" "${@:3}"
}

has_run() {
	has 'sbx_runs_total\{' ask "$(pod "$1" | jq -r .status.podIP)" /metrics
}

# Sends one request to the Service, and succeeds once both replicas have run one.
both_have_answered() {
	ask "$1" /run_code --data '{"language": "bash", "code": "grep CapEff /proc/self/status"}' |
		jq .run_result.stdout >>"$T/answers"
	has_run sbx-api-0 && has_run sbx-api-1
}

@test "two replicas of sbx-api answer behind a Service, from hardened sandboxes" {
	local service
	await sbx-api '"readyReplicas": ?2' /apis/apps/v1/namespaces/default/statefulsets/sbx-api
	service=$(api /api/v1/namespaces/default/services/sbx-api | jq -r .spec.clusterIP)
	eventually has ok ask "$service" /health
	eventually both_have_answered "$service"
	equal "$(sort -u "$T/answers")" '"CapEff:\t0000000000000000\n"'
	has '"code": 401' ask "$service" /run_code --user :wrong --data '{}'
}
