# The kernel's resources that docs/security.md lists: one container cannot take them all.
#
# No test draws on a quota of this machine beyond a small part.  Quotas of a user are made small in
# a user namespace that stands for the host, and every attempt stops at a count of its own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers

boxed() {
	rt sandbox --rootfs "$ROOTFS" "$@"
}

is_in_new_user_namespace() {
	[[ $(readlink "/proc/$1/ns/user") != "$(readlink /proc/self/ns/user)" ]]
}

# Makes $RT, and commands that start with $HOST, run on a host whose quotas for each user are 16
# inotify instances, 40 watches, 64 pending signals and 16 KiB of message queues.
use_small_host() {
	background unshare --user --mount --ipc sleep 1000
	eventually is_in_new_user_namespace $!
	echo '0 0 4294967295' | tee "/proc/$!/uid_map" >"/proc/$!/gid_map"
	HOST=(nsenter --target $! --user --mount --ipc prlimit --sigpending=64 --msgqueue=16384)
	"${HOST[@]}" sysctl -q user.max_inotify_instances=16 user.max_inotify_watches=40
	"${HOST[@]}" mount -t tmpfs shm /dev/shm
	RT=("${HOST[@]}" "${RT[@]}")
}

# holder COMMAND...: starts a container that keeps what it takes, and leaves its line in $held.
holder() {
	rm -f held
	background "${RT[@]}" "$@" >held
	eventually test -s held
	held=$(<held)
}

stop_holder() {
	kill "${helpers[-1]}"
	wait "${helpers[-1]}" || true
}

# others_get KIND [SANDBOX-OPTION...]: asserts that a second sandbox and the host each get some.
others_get() {
	exits 0 boxed "${@:2}" probe hold "$1" 2
	contains "$output" "[1-9]* ok"
	exits 0 "${HOST[@]}" "$ROOTFS/bin/probe" hold "$1" 2
	contains "$output" "[1-9]* ok"
}

@test "a sandbox that holds all it can of a user's quota leaves the others theirs" {
	use_small_host
	local kind wanted
	while read -r kind wanted; do
		holder sandbox --rootfs "$ROOTFS" probe hold "$kind" 200 stay </dev/null
		contains "$held" "$wanted"
		others_get "$kind" </dev/null
		stop_holder
	done <<-EOF
		inotify 4 EMFILE
		watches 10 ENOSPC
		signals 32 EAGAIN
		timers 32 EAGAIN
		queues 7 EMFILE
	EOF
}

@test "control: on the small host, one process does use up a user's quota" {
	use_small_host
	local kind
	RT=("${HOST[@]}")
	for kind in inotify watches signals timers queues; do
		holder "$ROOTFS/bin/probe" hold "$kind" 200 stay
		exits 0 "${HOST[@]}" "$ROOTFS/bin/probe" hold "$kind" 1
		contains "$output" "0 E"
		stop_holder
	done
}

# On the small host the runtime has no range of ids to give out, so this needs the real one.
@test "a sandbox with its own ids is charged to its first id, and not to root" {
	holder sandbox --rootfs "$ROOTFS" probe hold signals 37 stay
	equal "$held" "37 ok"
	local first_id
	read -r _ first_id _ <"/proc/$(state_of pid "$(rt list -q)")/uid_map"
	exits 0 setpriv --reuid "$first_id" grep SigQ /proc/self/status
	contains "$output" $'\t37/'
	others_get inotify
	stop_holder
}

@test "a sandbox without root gets a part of its user's quotas" {
	use_small_host
	chown 54321:54321 "$T"
	export XDG_RUNTIME_DIR=$T
	HOST+=(setpriv --reuid 54321 --regid 54321 --clear-groups)
	RT=("${HOST[@]}" "$RUNTIME" --root "$STATE" --policy "$POLICY")
	local kind wanted options=(--memory none --cpus none --pids none)
	while read -r kind wanted; do
		holder sandbox --rootfs "$ROOTFS" "${options[@]}" probe hold "$kind" 200 stay </dev/null
		contains "$held" "$wanted"
		others_get "$kind" "${options[@]}" </dev/null
		stop_holder
	done <<-EOF
		inotify 4 EMFILE
		watches 10 ENOSPC
		signals 32 EAGAIN
		queues 7 EMFILE
	EOF
}

@test "a hardened bundle gets a part of root's quotas, unless it sets its own" {
	use_small_host
	prints "32 EAGAIN 7 EMFILE" inside 'probe hold signals 200; probe hold queues 200'
	PROFILE=oci prints "64 EAGAIN" inside 'probe hold signals 200'
	config '.process.rlimits = [{type: "RLIMIT_SIGPENDING", soft: 50, hard: 50}]'
	prints "50 EAGAIN" inside 'probe hold signals 200'

	config '.linux.namespaces += [{type: "user"}] | .linux.uidMappings = $map | .linux.gidMappings = $map' \
		--argjson map '[{"containerID": 0, "hostID": 0, "size": 1000}]'
	prints "4 EMFILE 10 ENOSPC" inside 'probe hold inotify 200; probe hold watches 200'
	config '.linux.sysctl["user.max_inotify_instances"] = "9"'
	prints "9 EMFILE" inside 'probe hold inotify 200'
}

@test "terminals stop at 128, in a sandbox and in a hardened bundle" {
	holder sandbox --rootfs "$ROOTFS" probe hold terminals 140 stay
	equal "$held" "128 ENOSPC"
	others_get terminals
	stop_holder
	prints "128 ENOSPC" inside 'probe hold terminals 140'
	PROFILE=oci prints "140 ok" inside 'probe hold terminals 140'
	config '(.mounts[] | select(.type == "devpts").options) += ["max=5"]'
	prints "5 ENOSPC" inside 'probe hold terminals 140'
}

@test "asynchronous I/O stops at an eighth of the host's quota, and what is freed can be used again" {
	local rings=$(($(</proc/sys/fs/aio-max-nr) / 8 / 512))
	local full="$((rings * 512)) EAGAIN" try="probe hold aio $((rings + 1))"
	# shellcheck disable=SC2086
	holder sandbox --rootfs "$ROOTFS" $try stay
	equal "$held" "$full"
	others_get aio
	stop_holder

	exits 0 boxed --json sh -c "$try; $try"
	holds '.stdout == "'"$full\\n$full\\n"'" and .denied == [{kind: "syscall", name: "io_setup", count: 2}]'
	PROFILE=oci prints "$((rings * 512 + 512)) ok" inside "$try"

	# An exec shares the container's bound.
	script "$try stay"
	start
	eventually grep -q "$full" c.out
	prints "0 EAGAIN" rt exec c probe hold aio 1
}

@test "the monitor lets no call through that the bundle's filter refuses" {
	config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW",
		syscalls: [{names: ["io_setup"], action: "SCMP_ACT_ERRNO", errnoRet: 13}]}'
	prints "0 EACCES" inside 'probe hold aio 1'
	config '.linux.seccomp.syscalls[0].names = ["acct"]'
	prints "512 ok" inside 'probe hold aio 1'
}

@test "kernel memory counts towards the memory limit" {
	local kind count
	while read -r kind count; do
		exits 0 boxed --json --memory 8m probe hold "$kind" "$count" </dev/null
		holds '.verdict == "memory_limit" or (.stdout | test("ENOMEM|ENOBUFS"))'
		exits 0 boxed --json probe hold "$kind" "$count" </dev/null
		holds '(.stdout | test(" ok")) and .usage.peak_memory_bytes > 8 * 1048576'
	done <<-EOF
		unix 100
		pipes 300
		messages 2000
		segments 300
		epoll 100
	EOF
}

@test "locked memory stops at the caller's rlimit" {
	RT=(prlimit --memlock=131072 "${RT[@]}")
	prints "131072 ENOMEM" boxed probe hold mlock 100
}

@test "TCP and UDP buffers count towards the memory limit, and towards the peak" {
	local bytes='(.stdout | split(" ")[0] | tonumber)' limit=$((24 << 20)) kind count
	while read -r kind count; do
		exits 0 boxed --json probe hold "$kind" "$count" </dev/null
		holds "$bytes > $limit and .usage.peak_memory_bytes > $bytes * 0.9"
		exits 0 boxed --json --memory "$limit" probe hold "$kind" "$count" </dev/null
		holds ".verdict == \"memory_limit\" or $bytes <= $limit"
	done <<-EOF
		tcp 20
		udp 200
	EOF

	holder sandbox --rootfs "$ROOTFS" --memory 64m probe hold tcp 20 stay
	others_get tcp
	stop_holder
}

@test "on cgroup v1, the limit on socket buffers follows an update, and holds for an exec" {
	is_hybrid || skip "cgroup v2 has no separate limit"
	start
	local file
	file=$(cgroup_of memory)/memory.kmem.tcp.limit_in_bytes
	equal "$(<"$file")" $((256 << 20))
	rt update --memory $((64 << 20)) --memory-swap $((64 << 20)) c
	equal "$(<"$file")" $((32 << 20))
	exits 0 rt exec --json --memory 24m c probe hold tcp 20
	holds '.verdict == "memory_limit" or (.stdout | split(" ")[0] | tonumber) <= 24 * 1048576'
}

@test "on cgroup v1, many sockets that each overdraw that limit end the run" {
	is_hybrid || skip "cgroup v2 has no separate limit"
	exits 0 boxed --json --memory 24m --timeout 50 probe hold tcp 1000 stay
	holds '.verdict == "memory_limit" and .usage.peak_memory_bytes > 24 * 1048576'
}
