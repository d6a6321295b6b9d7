# The eight namespaces, new and joined, and what belongs to them.
# shellcheck disable=SC2016,SC2154
load helpers

PROFILE=oci
declare -gA FILES=([mount]=mnt [pid]=pid [network]=net [ipc]=ipc [uts]=uts [cgroup]=cgroup
	[time]=time [user]=user)

# The names of the namespaces that two processes share.
shared_between() {
	local name
	for name in cgroup ipc mnt net pid time user uts; do
		[[ ! /proc/$1/ns/$name -ef /proc/$2/ns/$name ]] || echo "$name"
	done
}

@test "all eight can be new" {
	config 'user_namespace | new_namespace("time") | new_namespace("cgroup")'
	start
	prints "" shared_between $$ "$(state_of pid)"
}

@test "those that are left out are the host's" {
	config '.linux.namespaces = [{type: "mount"}]'
	start
	prints "cgroup ipc net pid time user uts" shared_between $$ "$(state_of pid)"
}

@test "each can be joined by its path" {
	config 'new_namespace("time") | new_namespace("cgroup")'
	start first
	local first
	first=$(state_of pid first)
	cp "$B/config.json" new.json
	for type in pid network ipc uts cgroup time; do
		cp new.json "$B/config.json"
		config "join_namespace(\"$type\"; \"/proc/$first/ns/${FILES[$type]}\")"
		start "$type"
		equal "$(shared_between "$first" "$(state_of pid "$type")" | grep -v user)" "${FILES[$type]}"
	done
}

@test "a mount namespace can be joined, and its other users keep their root" {
	background unshare --mount sleep 1000
	local holder=$!
	eventually test ! "/proc/$holder/ns/mnt" -ef /proc/self/ns/mnt
	config "join_namespace(\"mount\"; \"/proc/$holder/ns/mnt\")"
	prints "$(readlink "/proc/$holder/ns/mnt") /script" inside 'readlink /proc/self/ns/mnt; ls /script'
	[[ /proc/$holder/root -ef / ]]
}

@test "without a mount namespace, delete takes the mounts away again" {
	config 'host_namespace("mount")'
	prints "$(readlink /proc/self/ns/mnt) /script" inside 'readlink /proc/self/ns/mnt; ls /script'
	nothing_left
}

@test "a user namespace can be joined together with those that it owns" {
	config user_namespace
	start first
	local first
	first=$(state_of pid first)
	config "del(.linux.uidMappings, .linux.gidMappings) | \"/proc/$first/ns\" as \$ns
		| join_namespace(\"user\"; \$ns + \"/user\") | join_namespace(\"network\"; \$ns + \"/net\")
		| join_namespace(\"pid\"; \$ns + \"/pid\")"
	start second
	prints "cgroup net pid time user" shared_between "$first" "$(state_of pid second)"
}

@test "a path that is no namespace of that type is refused" {
	config 'join_namespace("network"; "/proc/self/ns/ipc")'
	create_fails /proc/self/ns/ipc
	mkfifo fifo
	config 'join_namespace("network"; own("fifo"))'
	create_fails "$T/fifo"
	config 'join_namespace("network"; "/nosuch")'
	create_fails "/nosuch*no such file"
}

@test "id maps decide who the container's users are on the host" {
	mkdir -m 777 shared
	mkdir "$ROOTFS/shared"
	config 'user_namespace | user(1000) | bind(own("shared"); "/shared")
		| .linux.uidMappings = id_map(0; 100000; 10) + id_map(1000; 300000; 1)'
	for PROFILE in oci strict; do
		prints "0 100000 10 1000 300000 1 0 200000 65536 1000" \
			inside "cat /proc/self/uid_map /proc/self/gid_map; id -u; touch /shared/$PROFILE"
		prints 300000:201000 stat -c %u:%g "shared/$PROFILE"
	done
}

@test "a user namespace needs maps that hold the user" {
	config 'user_namespace | user(70000)'
	create_fails "70000"
	config 'del(.linux.uidMappings)'
	create_fails "uidMappings"
}

@test "time offsets move the container's clocks" {
	config 'new_namespace("time")
		| .linux.timeOffsets = {boottime: {secs: 1000000000}, monotonic: {secs: 7, nanosecs: 8}}'
	prints "monotonic 7 8 boottime 1000000000 0 moved" inside 'cat /proc/self/timens_offsets
		[ $(cut -d. -f1 /proc/uptime) -ge 1000000000 ] && echo moved'
	config 'host_namespace("time")'
	create_fails timeOffsets
}

@test "a cgroup namespace has the container's cgroup as its root" {
	differ "$(inside 'grep ^0:: /proc/self/cgroup')" 0::/
	config 'new_namespace("cgroup")'
	prints 0::/ inside 'grep ^0:: /proc/self/cgroup'
}

@test "hostname and domainname are the container's alone" {
	config '.hostname = "box" | .domainname = "example.test"'
	prints "box example.test" inside 'cat /proc/sys/kernel/hostname /proc/sys/kernel/domainname'
	config 'host_namespace("uts")'
	create_fails "would change the host"
	differ "$(</proc/sys/kernel/hostname)" box
}

@test "sysctls are set in the container's namespaces" {
	config '.linux.sysctl = {"net.ipv4.ip_default_ttl": "33", "kernel.msgmax": "4321",
		"fs/mqueue/msg_max": "11"}'
	for PROFILE in oci strict; do
		prints "33 4321 11" inside 'cd /proc/sys; cat net/ipv4/ip_default_ttl kernel/msgmax fs/mqueue/msg_max'
	done
	prints "64 8192" cat /proc/sys/net/ipv4/ip_default_ttl /proc/sys/kernel/msgmax
}

@test "a sysctl that would reach the host is refused" {
	config '.linux.sysctl = {"vm.nosuch": "1"}'
	create_fails "belongs to no namespace"
	config '.linux.sysctl = {"net/../vm/nosuch": "1"}'
	create_fails "belongs to no namespace"
	config '.linux.sysctl = {"net.ipv4.ip_default_ttl": "33"} | host_namespace("network")'
	create_fails "would change the host"
}

@test "netDevices move an interface in, with its address and a new name" {
	ip link add inner type veth peer name outer
	ip address add 192.0.2.2/24 dev inner
	config '.linux.netDevices = {inner: {name: "eth7"}}'
	PROFILE=strict prints lo inside 'ls /sys/class/net'
	ip link show inner
	exits 0 inside 'ip -o address show eth7; ip -o link show eth7'
	contains "$output" "192.0.2.2/24*[<,]UP[,>]"
	refuses "does not exist" ip link show inner
	create_fails "inner"
}
