# The fine print of the runtime specification and of the kernel's manuals.
# shellcheck disable=SC2016,SC2154
load helpers

# Sets $cgroup to a v2 cgroup that is not the runtime's, and makes it the container's.
given_cgroup() {
	for cgroup in $SBX_CGROUPS; do
		[[ ! -e $cgroup/cgroup.freeze ]] || break
	done
	cgroup+=/given
	mkdir "$cgroup"
	config '.linux.cgroupsPath = "given"'
}

@test "a createContainer hook does not make files that anyone can write" {
	config 'hook("createContainer"; "touch \(own("made"))")'
	exits 0 inside true
	equal "$(stat -c %a made)" 644
}

@test "an empty HOME counts as unset" {
	echo 'root:x:0:0::/root:/bin/sh' >"$ROOTFS/etc/passwd"
	config '.process.env += ["HOME="] | args("env")'
	prints "PATH=/bin HOME=/root" inside ""
}

@test "the root can be a read-only path, and cannot be a masked one" {
	exits 0 inside 'touch /a'
	config '.linux.readonlyPaths = ["/"]'
	refuses "Read-only" inside 'touch /b'
	config '.linux.maskedPaths = ["/"]'
	create_fails "root cannot be masked"
}

@test "what the host mounts later does not come writable into a hardened read-only bind" {
	host_mount -t tmpfs none "$T/source"
	mount --make-shared "$T/source"
	mkdir "$T/source/later"
	config 'bind(own("source"); "/a"; "ro")'
	start hardened
	PROFILE=oci start control
	host_mount -t tmpfs none "$T/source/later"
	exits 0 rt exec control touch /a/later/file
	refuses "Read-only" rt exec hardened touch /a/later/file
}

@test "options may hold a list of memory nodes, and more layers than one call takes" {
	local layer
	layer=$T/$(printf '%0150d' 0)
	mkdir "$layer"{1,2}
	echo one >"${layer}1/a"
	echo two >"${layer}2/b"
	config "mount(\"overlay\"; \"/o\"; \"lowerdir=${layer}1:${layer}2\")"
	[[ ! -e /sys/devices/system/node ]] || config 'mount("tmpfs"; "/t"; "mpol=bind:0,0")'
	PROFILE=oci prints "one two" inside 'cat /o/a /o/b'
}

@test "a quoted size cannot take a tmpfs past the disk limit" {
	profile '{"root": "read-only", "max_limits": {"disk": "2M"}}'
	config 'mount("tmpfs"; "/tmp"; "size=1m si\"ze=9g")'
	prints $((2 << 20)) inside 'echo $(($(stat -f -c "%b * %S" /tmp)))'
}

@test "an update that is refused leaves no more CPU than before" {
	local folder
	is_hybrid || skip "cgroup v2 takes quota and period in one write"
	profile '{"max_limits": {"cpus": 1}}'
	start
	folder=$(cgroup_of cpu)
	refuses "at least 1000" rt update --cpu-period 1000 --cpu-quota 1 c
	refuses "cpu.cpus" rt update --cpu-period 1000 --cpu-quota 1000 --cpuset-cpus 4000 c
	exits 0 rt update --cpu-quota 100000 c
	equal "$(<"$folder/cpu.cfs_quota_us") $(<"$folder/cpu.cfs_period_us")" "100000 100000"
}

@test "execCPUAffinity.initial is the runtime's own, before the process is in its cgroup" {
	local first
	first=$(awk -F'[^0-9]+' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
	config ".process.execCPUAffinity = {initial: \"$first\"}"
	start
	background "${RT[@]}" exec --pid-file pid c sleep 1000
	eventually test -s pid
	prints "$first" awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$!/status"
}

@test "a frozen cgroup is refused, where the container would hang" {
	given_cgroup
	echo 1 >"$cgroup/cgroup.freeze"
	capture rt create --bundle "$B" c
	rmdir "$cgroup"
	contains "$stderr" "is frozen"
}

@test "a cgroup that was there before is left without our device filter" {
	given_cgroup
	exits 0 inside true
	capture sh -c 'echo 0 >"$0/cgroup.procs" && mknod node b 7 0' "$cgroup"
	rmdir "$cgroup"
	equal "$status $stderr" "0 "
}

@test "kill takes the names IO and RTMIN" {
	script 'trap "echo io" IO; trap "echo rt" 34; echo ready; while :; do sleep 0.05; done'
	start
	eventually grep -q ready c.out
	rt kill c SIGIO
	eventually grep -q io c.out
	rt kill c RTMIN
	eventually grep -q rt c.out
}

@test "features names the annotations that change what the runtime does" {
	exits 0 rt features
	holds '.potentiallyUnsafeConfigAnnotations == ["sbx.", "org.systemd.property."]'
}
