# The ceiling of the hardened profiles, with oci as the control.
# shellcheck disable=SC2016,SC2154
load helpers

NONE=0000000000000000
FIVE=00000000000000cb
CREDENTIALS=$(status_fields CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp)

ask_for_everything() {
	config 'every_capability | .process.capabilities |= . + {inheritable: .bounding, ambient: .bounding}
		| .process.noNewPrivileges = false | .linux.namespaces = [{type: "mount"}]
		| unmount("/sys") | mount("sysfs"; "/sys"; "rw")
		| .linux.devices = [{path: "/dev/extra", type: "c", major: 10, minor: 229}]
		| .linux.resources = {devices: [{allow: true, access: "rwm"}], pids: {limit: -1},
			memory: {limit: -1, swap: -1}, cpu: {quota: -1}}'
}

# A script that prints a word for each thing of the host's that it has.
reach() {
	local name
	for name in cgroup ipc mnt net pid uts; do
		echo "[ \$(readlink /proc/self/ns/$name) = '$(readlink "/proc/self/ns/$name")' ] && echo $name"
	done
	echo '[ -e /dev/extra ] && echo device
		(echo 64 >/proc/sys/net/ipv4/ip_default_ttl) 2>/dev/null && echo sysctl
		grep -q " /sys rw" /proc/self/mountinfo && echo sysfs
		[ -n "$(head -c 1 /proc/cmdline)" ] && echo cmdline; true'
}

@test "control: under oci, a bundle that asks for everything gets it" {
	ask_for_everything
	PROFILE=oci prints "cgroup ipc net pid uts device sysctl sysfs cmdline" inside "$(reach)"
	PROFILE=oci exits 0 inside "$CREDENTIALS"
	lacks "$output" "$NONE"
	contains "$output" $'\n0\n'
}

@test "with no flags it gets none of it, from run, create or exec" {
	local look wanted="$NONE $NONE $NONE $NONE $NONE 1 2"
	look="$(reach); $CREDENTIALS"
	ask_for_everything
	prints "$wanted" inside "$look"

	script "$look; touch /done; exec sleep 1000"
	create
	prints "$wanted" rt exec c sh -c "$look"
	rt start c
	eventually test -e "$ROOTFS/done"
	prints "$wanted" cat c.out
	prints "$wanted" rt exec --cap CAP_SYS_ADMIN c sh -c "$look"
	prints "536870912 512 100000" eval 'limit_of memory; limit_of pids; limit_of cpu'
}

@test "exec --process gets the container's profile, whatever it and the caller ask" {
	ask_for_everything
	jq '.process | .args = ["sh", "-c", $look]' --arg look "$CREDENTIALS; ulimit -n" "$B/config.json" >process.json
	start
	PROFILE=oci prints "$NONE $NONE $NONE $NONE $NONE 1 2 4096" rt exec --process process.json c
}

@test "build keeps five capabilities, and only those that were asked for" {
	ask_for_everything
	PROFILE=build prints "$FIVE $FIVE $FIVE $FIVE $FIVE 1 2" inside "$(reach); $CREDENTIALS"
	config 'capabilities("CHOWN SYS_ADMIN")'
	PROFILE=build prints "0000000000000001 5" inside "$(status_fields CapEff); chown 5 /tmp; stat -c %u /tmp"
	refuses "not permitted" inside 'chown 6 /tmp'
}

@test "update cannot lift the limits or pass max_limits" {
	profile '{"max_limits": {"memory": "600M", "pids": 600, "cpus": 1.5}}'
	start
	local all='limit_of memory; limit_of pids; limit_of cpu'
	policy '{}'
	PROFILE=oci rt update --memory -1 --pids-limit -1 --cpu-quota -1 c
	prints "536870912 512 100000" eval "$all"
	PROFILE=oci rt update --memory 2g --pids-limit 9999 --cpu-quota 900000 c
	prints "629145600 600 150000" eval "$all"
	PROFILE=oci rt update -r - c <<<'{"unified": {"memory.max": "9G", "pids.max": "9999", "cpu.max": "9000 1000"}}'
	prints "629145600 600 150000" eval "$all"
}

@test "the host's namespaces are not joined by path either" {
	config 'reduce (["network", "net"], ["pid", "pid"], ["ipc", "ipc"], ["uts", "uts"], ["cgroup", "cgroup"])
		as [$type, $file] (.; join_namespace($type; "/proc/1/ns/" + $file))'
	prints "" inside "$(reach)"
	PROFILE=oci exits 0 inside "$(reach)"
	contains "$output" "cgroup?ipc?net?pid?uts"
}

@test "what describes the host's kernel is masked, and what tools need is not" {
	local look='cd /proc; for f in kallsyms cmdline slabinfo diskstats modules timer_list keys interrupts \
		cpuinfo meminfo; do [ -n "$(head -c 1 $f 2>/dev/null)" ] && echo $f; done
		find /sys/firmware /sys/class/hwmon /sys/devices/virtual/dmi -mindepth 1 2>/dev/null; true'
	prints "cpuinfo meminfo" inside "$look"
	PROFILE=oci exits 0 inside "$look"
	contains "$output" "cmdline*diskstats"
}

@test "a set-user-id program gains nothing" {
	cp "$ROOTFS/bin/probe" "$ROOTFS/tmp/probe"
	chown 5 "$ROOTFS/tmp/probe"
	chmod 4755 "$ROOTFS/tmp/probe"
	config 'user(1000) | .process.noNewPrivileges = false'
	local look='/tmp/probe serve 8000 | { read -r _; awk "/^Uid/ { print \$3 }" /proc/$(pidof probe)/status; killall probe; }'
	prints 1000 inside "$look"
	PROFILE=oci prints 5 inside "$look"
}

@test "no priority over the host is granted" {
	config '.process += {scheduler: {policy: "SCHED_FIFO", priority: 1}, oomScoreAdj: -1000,
		ioPriority: {class: "IOPRIO_CLASS_RT", priority: 0}}'
	exits 0 inside 'probe tuning; cat /proc/self/oom_score_adj'
	contains "$output" "policy=0 "
	lacks "$output" "io=1"
	equal "${output##*$'\n'}" 0
}

# bind_fails SOURCE REASON: as explain finds under oci, only the profile stands in the way.
bind_fails() {
	config "unmount(\"/x\") | bind(\"$1\"; \"/x\"; \"ro\")"
	create_fails "$1 is $2*strict"
	PROFILE=oci exits 0 rt explain -b "$B"
}

@test "a bind of the host's root, /proc or /dev is refused, under any name" {
	ln -s / link
	bind_fails / "the host's root"
	bind_fails "$T/link" "the host's root"
	bind_fails /usr/.. "the host's root"
	bind_fails /proc "the host's /proc"
	bind_fails /proc/sys "the host's /proc"
	bind_fails /dev "the host's /dev"
	host_mount --bind / alias
	bind_fails "$T/alias" "the host's root"
}

@test "a bind of an engine's socket or of our state is refused" {
	python3 -IS -c 'import socket; socket.socket(socket.AF_UNIX).bind("docker.sock")'
	ln -s docker.sock harmless
	bind_fails "$T/docker.sock" "a container engine's socket"
	bind_fails "$T/harmless" "a container engine's socket"
	bind_fails /run "where a container engine's socket is kept"
	bind_fails "$STATE" "where the runtime's own state"
	bind_fails "$T" "where the runtime's own state"
}

@test "what is mounted below a bound directory or the image is held to the same rules" {
	host_mount -t proc proc folder/proc
	config 'bind(own("folder"); "/x"; "ro")'
	PROFILE=oci prints "/x/proc/1" inside 'ls -d /x/proc/1'
	create_fails "$T/folder/proc is the host's /proc"

	host_mount -t sysfs sysfs other/sys
	config 'unmount("/x") | bind(own("other"); "/x")'
	local look='grep -o " /x/sys r[ow]" /proc/self/mountinfo'
	PROFILE=oci prints "/x/sys rw" inside "$look"
	prints "/x/sys ro" inside "$look"

	host_mount -t proc proc $'odd/a b\tc\\040\nd'
	config 'unmount("/x") | bind(own("odd"); "/x")'
	create_fails "$T/odd/a b*d is the host's /proc"

	host_mount -t proc proc "$ROOTFS/stray"
	create_fails "root.path*stray is the host's /proc"
}

@test "the host's root cannot be the container's" {
	config '.root = {path: "/", readonly: true} | .mounts = [] | args("true")'
	create_fails "root.path*the host's root"
}

@test "other filesystems, and a second proc without the masks, are refused" {
	config 'mount("proc"; "/x"; "")'
	create_fails "proc only on /proc"
	config 'unmount("/x") | mount("devtmpfs"; "/x"; "ro")'
	create_fails 'refuses filesystems of type "devtmpfs"'
}

@test "a bind of the host's /dev/shm becomes a new one, and one of a device is dropped" {
	host_mount -t tmpfs shm /dev/shm
	touch /dev/shm/hosts
	mknod node c 10 229
	config 'bind("/dev/shm"; "/dev/shm") | bind(own("node"); "/dev/node")'
	prints "" inside 'ls /dev/shm; ls /dev/node 2>/dev/null; true'
	PROFILE=oci prints "hosts /dev/node" inside 'ls /dev/shm; ls /dev/node'
}
