#!/usr/bin/env bats
# Pods, without a cluster.

load ../../lib/guest

teardown() {
	common_teardown
	ip -all netns delete
}

# As CRI-O makes them: no container is in the namespace that they all name.
@test "pods: containers that name one pinned namespace share a sealed one, and no other pod's" {
	ip netns add pod
	ip netns add other
	ip -netns pod link add wired type dummy
	config 'join_namespace("network"; "/run/netns/pod")'
	config 'args("probe serve 8080")'
	create
	config 'args("sh /script")'

	# The first has not been started yet, and then it has.
	local shared
	shared=$(inside 'readlink /proc/self/ns/net')
	rt start c
	prints "$shared" within 'readlink /proc/self/ns/net'
	eventually prints 'ok lo' inside 'probe connect 127.0.0.1 8080; ls /sys/class/net'

	config 'join_namespace("network"; "/run/netns/other")'
	prints ECONNREFUSED inside 'probe connect 127.0.0.1 8080; true'
}

@test "pods: the pause container outlasts the pod's timeout, and no other passes for it" {
	config '.annotations = {"sbx.timeout": "1", "io.kubernetes.cri.container-type": "sandbox",
		"io.kubernetes.cri.sandbox-id": "pause"}'
	start pause
	start other
	eventually has_status stopped other
	has_status running pause
}
