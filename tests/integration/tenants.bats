# Keeping sandboxes apart, and making their runs repeatable.
# shellcheck disable=SC2016,SC2154
load helpers

# Leaves all that a neighbour might find, says where it is on the host, and waits for its input.
readonly OWNER='
import ctypes, os, socket, sys
open("/tmp/secret", "w"); open("/sandbox/secret", "w"); open("/dev/shm/secret", "w")
libc = ctypes.CDLL(None)
assert libc.shmget(42, 4096, 0o1666) >= 0 and libc.mq_open(b"/secret", os.O_CREAT, 0o666, 0) >= 0
servers = [socket.create_server(("127.0.0.1", 4242)), socket.socket(socket.AF_UNIX)]
servers[1].bind("\0secret"); servers[1].listen()
print(open("/proc/self/uid_map").read().split()[1], flush=True)
os.system(sys.argv[1]) if sys.argv[1:] else sys.stdin.read()
'
readonly SEEKER='
import ctypes, glob, os, socket
libc = ctypes.CDLL(None)
def reaches(family, address):
    return socket.socket(family).connect_ex(address) == 0
found = {
    "file": any(os.path.exists(f"{top}/secret") for top in ("/tmp", "/sandbox", "/dev/shm")),
    "shm": libc.shmget(42, 0, 0) >= 0,
    "queue": libc.mq_open(b"/secret", 0) >= 0,
    "port": reaches(socket.AF_INET, ("127.0.0.1", 4242)),
    "socket": reaches(socket.AF_UNIX, "\0secret"),
    "process": len(glob.glob("/proc/[0-9]*")) > 1,
    "signal": libc.kill(-1, 0) == 0,
    "key": libc.syscall(KEYCTL, 0, -4, 1) >= 0,
}
print(*[name for name in found if found[name]], "end")
'

seeker() {
	echo "KEYCTL = $([[ $HOSTTYPE == x86_64 ]] && echo 250 || echo 219)$SEEKER"
}

@test "two sandboxes share no process, file, key, IPC object, socket or user id" {
	mkfifo "$T/hold"
	exec 8<>"$T/hold"
	rt sandbox /usr/bin/python3 -c "$OWNER" <"$T/hold" >"$T/first" 8>&- 3>&- &
	eventually test -s "$T/first"
	prints end rt sandbox /usr/bin/python3 -c "$(seeker)"
	exits 0 rt sandbox /usr/bin/python3 -c "$OWNER" true
	differ "$output" "$(<"$T/first")"
	((output >= 0x70000000))
	exec 8>&-
	wait "$!"

	# The control: in one sandbox, with no filter, the seeker finds them all.
	PROFILE=oci exits 0 rt sandbox --env "SEEKER=$(seeker)" /usr/bin/python3 -c "$OWNER" \
		'python3 -c "$SEEKER"'
	contains "$output" "file shm queue port socket process signal key end"
}

@test "a hog in one sandbox leaves another its own limits" {
	local limits=(--rootfs "$ROOTFS" --memory 64m --pids 20 --disk 8m)
	background rt sandbox "${limits[@]}" sh -c \
		'head -c 9000000 /dev/zero >big; probe hog 100; probe fork 100; echo full
		for i in $(seq 17); do sleep 1000 & done; while :; do :; done' >"$T/hog" 2>&1
	eventually grep -q full "$T/hog"
	exits 0 rt sandbox --json "${limits[@]}" sh -c 'head -c 7000000 /dev/zero >big; probe hog 30; probe fork 15'
	holds '.stdout == "ok\n15 ok\n" and .limits_hit == []'
	delete_all
}

@test "files in a bind keep their owner" {
	install -d -o 1234 -g 4321 -m 700 "$T/work"
	prints "65532:65532" rt sandbox --rootfs "$ROOTFS" --bind "$T/work:/work" \
		sh -c 'touch /work/new; stat -c %u:%g /work'
	prints "1234:4321" stat -c %u:%g "$T/work/new"
}

@test "a sandbox does not learn the host's uptime" {
	exits 0 rt sandbox --rootfs "$ROOTFS" cut -d. -f1 /proc/uptime
	local inside=$output
	exits 0 inside 'cut -d. -f1 /proc/uptime'
	((inside < TIMEOUT_S && inside < output))
}

@test "a profile lends a bundle ids of its own, and its files keep their owners" {
	install -d -o 1234 "$T/work"
	config 'bind(own("work"); "/work")'
	profile '{"tenant_controls": ["user-namespace"]}'
	start a
	start b
	local first
	first=$(stat -c %u "/proc/$(state_of pid a)")
	((first >= 0x70000000))
	differ "$first" "$(stat -c %u "/proc/$(state_of pid b)")"
	prints "0 1234" rt exec a sh -c 'touch /made; stat -c %u /bin /work'
	prints 0 stat -c %u "$ROOTFS/made"
	delete_all
	equal "$(find /run/sbx-runtime.shared -name 'ids-*')" ""
}

@test "those ids work with an overlay root" {
	profile '{"tenant_controls": ["user-namespace", "time-namespace"], "root": "overlay"}'
	prints 0 inside 'touch /etc/made; stat -c %u /etc/made'
	[[ ! -e $ROOTFS/etc/made ]]
}

@test "the uptime is hidden from a bundle that asks for a bare time namespace" {
	config '.linux.namespaces += [{type: "time"}]'
	prints "monotonic 0 0 boottime 0 0" inside 'cat /proc/self/timens_offsets'
	profile '{"tenant_controls": ["time-namespace"]}'
	exits 0 inside 'cat /proc/self/timens_offsets'
	contains "$output" "boottime*-[1-9]"
}

@test "a profile turns speculation off, for exec too, or fails where the kernel cannot" {
	local look='grep -E "^Speculation_?(Store|Indirect)" /proc/self/status'
	profile '{"tenant_controls": ["speculation", "core-scheduling"]}'
	if grep -qE '^Speculation.*:\s(vulnerable|always enabled)$' /proc/self/status; then
		create_fails "turn speculation off*boot with"
	else
		start
		exits 0 rt exec c sh -c "$look"
		lacks "$output" "@(thread vulnerable|conditional enabled)"
	fi
	PROFILE=strict prints "$(sh -c "$look" | xargs)" inside "$look"
}

@test "twenty deterministic runs give the same bytes, and ordinary ones do not" {
	local program='
import os, sys, time
print(object(), id(sys), hash("text"), set("abcdefgh"), dict(os.environ), os.getpid())
print(os.uname().nodename, time.tzname, os.umask(0), os.cpu_count(), len(os.sched_getaffinity(0)))'
	local i
	for i in {1..20}; do
		(umask "0$((i % 8))7" && TZ=Asia/Tokyo rt sandbox --deterministic /usr/bin/python3 -c "$program")
	done >"$T/runs"
	equal "$(sort -u "$T/runs" | wc -l)" 2
	contains "$(<"$T/runs")" "sandbox ('UTC', 'UTC') 18 1 1"
	differ "$(rt sandbox /usr/bin/python3 -c "$program")" "$(rt sandbox /usr/bin/python3 -c "$program")"
}

@test "the digest changes with the configuration, and only with that" {
	digest() { rt sandbox --json --rootfs "$ROOTFS" "$@" | jq -r .config_digest; }
	local plain
	plain=$(digest --deterministic true)
	[[ $plain == sha256:* ]]
	equal "$(digest --deterministic --memory 512MiB true)" "$plain"
	differ "$(digest --deterministic --memory 100m true)" "$plain"
	differ "$(digest --deterministic --env A=1 true)" "$plain"
	differ "$(digest --deterministic false)" "$plain"
	differ "$(digest true)" "$plain"
}

@test "ids of its own need a read-only root where the root's filesystem has no idmapped mounts" {
	# ramfs has none in any kernel, as overlayfs has none up to Linux 7.2.
	host_mount -t ramfs plain "$T/plain"
	script 'echo ran'
	cp -a "$ROOTFS" plain/rootfs
	config '.root = {path: own("plain/rootfs")}'
	for root in as-asked overlay; do
		profile "{\"tenant_controls\": [\"user-namespace\"], \"root\": \"$root\"}"
		create_fails "supports idmapped mounts; or make the root read-only"
	done
	profile '{"tenant_controls": ["user-namespace"], "root": "read-only"}'
	prints ran rt run --bundle "$B" c
}
