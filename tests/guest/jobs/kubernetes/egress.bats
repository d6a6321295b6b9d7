#!/usr/bin/env bats
# A Pod behind an allow-list.  The listed host is a server in a network namespace of its own.
# shellcheck disable=SC2016

load ../../lib/kubernetes

setup_file() {
	local policy=/etc/sbx-runtime/policy.json edited
	command -v kubelet >/dev/null || skip "install micromamba, to get Kubernetes from conda-forge"
	edited=$(jq '.profiles.listed.network.allow = ["www.example.test"] |
		.selectable_profiles += ["listed"]' "$policy")
	echo "$edited" >"$policy"

	ip netns add far
	ip link add world type veth peer name far netns far
	ip address add 203.0.113.1/24 dev world
	ip link set world up
	ip -netns far address add 203.0.113.10/24 dev far
	ip -netns far link set far up
	echo 203.0.113.10 www.example.test unlisted.example.test >>/etc/hosts
	echo outside >"$BATS_FILE_TMPDIR/index.html"
	systemd-run --quiet --unit far ip netns exec far busybox httpd -f -h "$BATS_FILE_TMPDIR"
}

@test "a Pod reaches its profile's listed host and no other, with a cluster's resolv.conf" {
	api /api/v1/namespaces/default/pods --header 'Content-Type: application/yaml' \
		--output /dev/null --data-binary @- <<-'YAML'
			apiVersion: v1
			kind: Pod
			metadata: { name: listed, annotations: { sbx.profile: listed } }
			spec:
			  runtimeClassName: sbx
			  restartPolicy: Never
			  automountServiceAccountToken: false
			  dnsPolicy: None
			  dnsConfig:
			    nameservers: [198.51.100.53]
			    searches: [default.svc.cluster.test, svc.cluster.test]
			    options: [{ name: ndots, value: "5" }]
			  containers:
			    - name: client
			      image: busybox:test
			      command:
			        - sh
			        - -c
			        - for host in www.example.test unlisted.example.test 203.0.113.10; do
			          wget -q -O - http://$host/ 2>/dev/null || echo refused; done
		YAML
	await_phase listed Succeeded
	prints 'outside refused refused' pod listed/log
	prints outside curl --silent http://unlisted.example.test/
}
