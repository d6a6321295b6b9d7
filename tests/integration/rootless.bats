# Without root.
# shellcheck disable=SC2034,SC2016,SC2154
load helpers

NOBODY=(setpriv --reuid 54321 --regid 54321 --clear-groups)
NO_LIMITS='{"limits": {"memory": "none", "cpus": "none", "pids": "none"}}'

setup() {
	common_setup
	chown 54321:54321 "$T" "$B" "$ROOTFS"
	export XDG_RUNTIME_DIR=$T
	RT=("${NOBODY[@]}" "${RT[@]}")
}

use_rootless_spec() {
	rm "$B/config.json"
	rt spec --rootless --bundle "$B"
	config '.process.terminal = false | args("sh /script")'
}

@test "with no cgroup delegated, the error says how to get one or to do without" {
	exits 125 rt sandbox true
	contains "$stderr" "systemd-run*--memory none --cpus none --pids none"
	use_rootless_spec
	create_fails "delegated cgroup"
	exits 1 rt doctor
	contains "$output" "memory-limit *MISSING*systemd-run*set memory, cpus and pids to \"none\"*process *ok"
}

@test "a sandbox without limits is hardened all the same" {
	prints "sandbox 0000000000000000 1 2 lo" rt sandbox --memory none --cpus none --pids none \
		sh -c "id -un; $(status_fields CapBnd NoNewPrivs Seccomp); ls /sys/class/net"
	profile "$NO_LIMITS"
	prints "mount EPERM ptrace EPERM" rt sandbox --rootfs "$ROOTFS" probe refused mount ptrace
	exits 0 rt doctor
}

@test "a sandbox reads the caller's file on stdin, and cannot change it" {
	profile "$NO_LIMITS"
	seq 100000 >input
	chown 54321:54321 input
	prints 100000 rt sandbox --rootfs "$ROOTFS" \
		sh -c 'tail -1 /dev/stdin; chmod 4755 /dev/stdin; echo changed >/dev/stdin; true' <input
	prints "" rt sandbox --rootfs "$ROOTFS" true <input
	seq 100000 | cmp - input
	[[ ! -u input ]]
}

@test "its binds are written as the caller, and its timeout holds" {
	profile "$NO_LIMITS"
	install -d -o 54321 -g 54321 -m 700 shared
	rt sandbox --bind shared:/sandbox/shared touch shared/file
	prints 54321:54321 stat -c %u:%g shared/file
	exits 124 rt sandbox --timeout 0.2 sh -c 'sleep 1000 & wait'
}

@test "spec --rootless gives a bundle for the whole lifecycle" {
	profile "$NO_LIMITS"
	use_rootless_spec
	create
	rt start c
	has_status running
	prints 54321 stat -c %u "/proc/$(state_of pid)"
	prints "0 54321 1 sandbox lo" rt exec c sh -c 'cat /proc/self/uid_map; hostname; ls /sys/class/net'
	refuses "cgroup" rt pause c
	rt kill c KILL
	eventually has_status stopped
	rt delete c
}

@test "a bundle with no user namespace is refused with the fix" {
	PROFILE=oci create_fails "spec --rootless"
}

@test "the user's own policy file is read" {
	mkdir -p config/sbx-runtime
	echo "{\"default_profile\": \"mine\", \"profiles\": {\"mine\": $NO_LIMITS}}" >config/sbx-runtime/policy.json
	XDG_CONFIG_HOME=$T/config prints ran "${NOBODY[@]}" "$RUNTIME" sandbox echo ran
	prints "" ls "$T/sbx-runtime"
}

@test "a state directory that is someone else's is refused" {
	profile "$NO_LIMITS"
	install -d -o 54322 -m 777 "$STATE"
	refuses "$STATE" rt sandbox true
}

@test "CVE-2023-25809: with the host's /sys bound, nothing below it is writable" {
	use_rootless_spec
	config 'host_namespace("cgroup") | unmount("/sys") | unmount("/sys/fs/cgroup") | bind("/sys"; "/sys"; "ro")'
	local look='awk '\''$5 ~ "^/sys" { print substr($6, 1, 2) }'\'' /proc/self/mountinfo | sort -u'
	PROFILE=oci prints ro inside "$look; ls -d /sys/fs/cgroup/* | grep -q ."
	config 'unmount("/sys") | bind("/sys"; "/sys")'
	PROFILE=oci exits 0 inside "$look"
	contains "$output" rw
}

# Prints "closed" for each way in which pid 1 could be read.
PRY='for file in mem environ maps exe ns/mnt fd/0; do
	(: </proc/1/$file) 2>/dev/null && echo $file || echo closed
done | uniq'

@test "exec enters a container that is only created, and cannot read its init" {
	profile "$NO_LIMITS"
	use_rootless_spec
	for PROFILE in test oci; do
		create
		prints "sandbox lo closed" rt exec c sh -c "hostname; ls /sys/class/net | grep -x lo; $PRY"
		exits 0 rt exec c readlink /proc/self/ns/net
		rt start c
		equal "$(readlink "/proc/$(state_of pid)/ns/net")" "$output"
		exits 0 rt exec c sh -c "$PRY" # the control: init is the workload by now
		contains "$output" "environ*maps*exe*ns/mnt"
		rt delete --force c
	done
	create c --no-pivot
	prints closed rt exec c sh -c "test -e /script && $PRY"
}

@test "exec enters a sandbox, and neither it nor the command can read pid 1" {
	profile "$NO_LIMITS"
	background rt sandbox --rootfs "$ROOTFS" sh -c "$PRY >/tmp/seen; until [ -e /tmp/stop ]; do sleep 0.02; done"
	local sandbox=$! id
	eventually sh -c '"$@" list | grep -q running' - "${RT[@]}"
	id=$(rt list -q)
	eventually prints closed rt exec "$id" cat /tmp/seen
	prints closed rt exec "$id" sh -c "$PRY"
	capture rt exec "$id" touch /tmp/stop
	wait "$sandbox"
}
