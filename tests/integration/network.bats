# The sealed network.  The tests play the engine, and the only server is theirs, at 192.0.2.1.
# shellcheck disable=SC2016,SC2154
load helpers

TRY='probe connect 192.0.2.1 8000'

setup() {
	common_setup
	background "$ROOTFS/bin/probe" serve 8000 >server.out
	eventually grep -q listening server.out
}

teardown() {
	ip link delete outer 2>/dev/null || true
	common_teardown
}

# wire PID: as an engine does it.
wire() {
	ip link add outer type veth peer name eth0 netns "$1"
	ip address add 192.0.2.1/24 dev outer
	ip link set outer up
	nsenter --net="/proc/$1/ns/net" sh -ec 'ip address add 192.0.2.2/24 dev eth0; ip link set eth0 up'
}

# What init finds, once it is started.
started_output() {
	rt start c
	eventually has_status stopped
	cat c.out
}

@test "a network wired between create and start does not reach init" {
	script "$TRY; ls /sys/class/net; ip -o link | wc -l"
	create
	wire "$(state_of pid)"
	prints "ENETUNREACH lo 1" started_output
}

@test "control: with \"network\": \"engine\" it does" {
	profile '{"network": "engine"}'
	script "$TRY"
	create
	wire "$(state_of pid)"
	prints ok rt exec c sh -c "$TRY"
	prints ok started_output
}

@test "exec is sealed before and after start, and shares init's loopback" {
	script 'exec probe serve 9000'
	create
	wire "$(state_of pid)"
	prints ENETUNREACH rt exec c sh -c "$TRY"
	local early
	early=$(rt exec c readlink /proc/self/ns/net)
	rt start c
	eventually grep -q listening c.out
	prints "ENETUNREACH ok $early" rt exec c sh -c "$TRY; probe connect 127.0.0.1 9000; readlink /proc/1/ns/net"
}

@test "a network wired by a hook does not reach init either" {
	config '.hooks.prestart = [{path: "/bin/bash", args: ["bash", "-ec", $wire + "; wire $(jq .pid)"],
		env: ["PATH=" + env.PATH]}]' --arg wire "$(declare -f wire)"
	profile '{"network": "engine"}'
	prints ok inside "$TRY"
	eventually eval '! ip link show outer 2>/dev/null'
	PROFILE=strict prints ENETUNREACH inside "$TRY"
}

@test "a namespace that the engine made ready is not joined" {
	background unshare --net sleep 1000
	eventually test ! "/proc/$!/ns/net" -ef /proc/self/ns/net
	wire $!
	config "join_namespace(\"network\"; \"/proc/$!/ns/net\")"
	prints ENETUNREACH inside "$TRY"
	PROFILE=oci prints ok inside "$TRY"
}

@test "asking for the host's network gives a loopback of the container's own" {
	config 'host_namespace("network")'
	prints ECONNREFUSED inside 'probe connect 127.0.0.1 8000'
	PROFILE=oci prints ok inside 'probe connect 127.0.0.1 8000'
}

@test "containers of a pod share their loopback, and others do not" {
	script 'exec probe serve 9000'
	create pod
	wire "$(state_of pid pod)"
	rt start pod
	eventually grep -q listening pod.out
	prints ECONNREFUSED inside 'probe connect 127.0.0.1 9000'

	config "join_namespace(\"network\"; \"/proc/$(state_of pid pod)/ns/net\")"
	script "probe connect 127.0.0.1 9000; $TRY"
	create
	prints "ok ENETUNREACH" started_output
}

@test "the container reaches itself at the address that the engine gave its name" {
	printf '127.0.0.1 localhost\n192.0.2.1 other\n192.0.2.2\tbox.example box # ours\n' >"$ROOTFS/etc/hosts"
	config '.hostname = "box"'
	script "probe serve 9000 sh -c 'probe connect 192.0.2.2 9000; $TRY'"
	create
	wire "$(state_of pid)"
	prints "listening ok ENETUNREACH" started_output
}

@test "network sysctls apply in the sealed namespace" {
	script 'probe serve 80 true'
	create
	prints EACCES started_output
	rt delete c
	config '.linux.sysctl["net.ipv4.ip_unprivileged_port_start"] = "0"'
	create
	prints listening started_output
}

@test "a user namespace is sealed in the same way" {
	config user_namespace
	script "$TRY"
	create
	wire "$(state_of pid)"
	prints ENETUNREACH rt exec c sh -c "$TRY"
	prints ENETUNREACH started_output
}

@test "a sandbox has only its own loopback" {
	prints "ECONNREFUSED ENETUNREACH lo" \
		rt sandbox --rootfs "$ROOTFS" sh -c "probe connect 127.0.0.1 8000; $TRY; ls /sys/class/net"
}
