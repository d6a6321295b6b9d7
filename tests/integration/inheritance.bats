# What a container takes from its caller and from its parent cgroups, and what it does not.
# shellcheck disable=SC2016,SC2154
load helpers

CPUS='awk "/^Cpus_allowed_list/ { print \$2 }" /proc/self/status'

# Sets $all to this process's CPUs and $one to the last of them.
need_two_cpus() {
	all=$(sh -c "$CPUS") one=${all##*[-,]}
	[[ $one != "$all" ]] || skip "there is only one CPU"
}

# called_by COMMAND...: makes COMMAND the runtime's caller for the rest of the test.
called_by() {
	RT=("$@" "${RT[@]}")
}

# each_process TEXT SCRIPT: asserts that SCRIPT prints TEXT in init, in an exec and in a sandbox.
each_process() {
	prints "$1" inside "$2"
	script 'exec sleep 1000'
	start
	prints "$1" rt exec c sh -c "$2"
	rt delete --force c
	[[ $PROFILE == oci ]] || prints "$1" rt sandbox --cpus none --rootfs "$ROOTFS" sh -c "$2"
}

# Prints this test file's directory in the hierarchy that has a controller.
own_cgroup() {
	tr ' ' '\n' <<<"$SBX_CGROUPS" | if is_hybrid; then grep -E "[/,]$1[/,]"; else cat; fi
}

@test "a pinned caller does not pin init, an exec or a sandbox" {
	need_two_cpus
	prints "$one" taskset -c "$one" sh -c "$CPUS"
	called_by taskset -c "$one"
	for PROFILE in oci strict; do
		each_process "$all" "$CPUS"
	done
	config '.linux.resources.cpu.cpus = $all' --arg all "$all"
	prints "$all" inside "$CPUS"
}

@test "the caller's personality, memory policy, timer slack and huge page flag are reset" {
	local show='probe tuning | cut -d" " -f4; cat /proc/self/timerslack_ns
		grep -o -m1 -e default -e interleave /proc/self/numa_maps
		awk "/^THP_enabled/ { print \$2 }" /proc/self/status'
	local plain
	plain=$(PATH=$PATH:$ROOTFS/bin sh -c "$show" | xargs)
	contains "$plain" "personality=0 50000"
	PATH=$PATH:$ROOTFS/bin exits 0 probe tuned sh -c "$show"
	contains "$output" "personality=40000?12345"
	called_by "$ROOTFS/bin/probe" tuned
	for PROFILE in oci strict; do
		each_process "$plain" "$show"
	done
}

@test "a workload loses its capabilities at setuid(), whatever the caller's securebits" {
	exits 0 setpriv --securebits +no_setuid_fixup "$ROOTFS/bin/probe" securebits
	equal "$output" 4
	called_by setpriv --securebits +no_setuid_fixup
	PROFILE=oci each_process 0 'probe securebits'
}

@test "a lowered priority is inherited under every profile" {
	called_by nice -n $((19 - $(nice))) ionice -c 3 chrt --batch 0
	for PROFILE in oci strict; do
		each_process "policy=3 nice=19 io=3" 'probe tuning | cut -d/ -f1'
	done
}

@test "a raised priority is inherited under the profile oci only" {
	called_by nice -n $((-5 - $(nice))) ionice -c 1
	PROFILE=oci each_process "nice=-5 io=1" 'probe tuning | cut -d/ -f1 | cut -d" " -f2-'
	PROFILE=strict each_process "nice=0 io=0" 'probe tuning | cut -d/ -f1 | cut -d" " -f2-'
}

@test "a hardened container leaves its caller's real-time policy" {
	chrt --fifo 1 true || skip "this cgroup has no real-time budget"
	called_by chrt --fifo 1
	PROFILE=strict each_process "policy=0" 'probe tuning | cut -d" " -f1'
}

@test "a container is at its cgroupsPath in every hierarchy, and sees each one" {
	config '.linux.cgroupsPath = "pod/one" | mount("cgroup"; "/sys/fs/cgroup"; "ro")'
	start
	exits 0 rt exec --detach --pid-file "$T/pid" c sleep 1000
	prints "" awk '!/\/pod\/one$/' "/proc/$(state_of pid)/cgroup"
	prints "" awk '!/\/pod\/one(\/exec-.*)?$/' "/proc/$(<pid)/cgroup"
	if is_hybrid; then
		prints "$(cut -d: -f2 /proc/self/cgroup | sed 's/^name=//; s/^$/unified/' | tr , '\n' | LC_ALL=C sort | xargs)" \
			rt exec c ls /sys/fs/cgroup
	else
		prints "$(<"$SBX_CGROUPS/cgroup.controllers")" rt exec c cat /sys/fs/cgroup/cgroup.controllers
	fi
}

@test "the CPUs of a parent cgroup hold for a container that asks for none" {
	need_two_cpus
	local parent
	parent=$(own_cgroup cpuset)/pod
	mkdir "$parent"
	is_hybrid || echo +cpuset >"$parent/../cgroup.subtree_control" || skip "no cpuset controller"
	! is_hybrid || cp "$parent/../cpuset.mems" "$parent"
	echo "$one" >"$parent/cpuset.cpus"
	config '.linux.cgroupsPath = "pod/one"'
	PROFILE=oci each_process "$one" "$CPUS"
	rmdir "$parent"
}

@test "without a cgroupsPath, only the hierarchies with a limit are joined" {
	is_hybrid || skip "there is only one hierarchy"
	config '.linux.resources.pids.limit = 10'
	PROFILE=oci prints "pids" inside 'grep /sbx-once- /proc/self/cgroup | cut -d: -f2'
}

@test "a kept cgroup takes new containers and execs after it has been killed" {
	local kept
	kept=$(own_cgroup unified)/kept
	mkdir "$kept"
	config '.linux.cgroupsPath = "kept"'
	for PROFILE in oci strict; do
		start
		exits 0 rt exec --detach --pid-file "$T/pid" c sleep 1000
		contains "$(grep ^0:: "/proc/$(<pid)/cgroup")" /kept
		rt kill c KILL
		eventually has_status stopped
		rt delete c
	done
	rmdir "$kept"
}

# LeakSanitizer does not work under ptrace.
# bats test_tags=release
@test "a child that the kernel kills as it is forked into the cgroup is replaced" {
	config '.linux.cgroupsPath = "twice"'
	called_by "$ROOTFS/bin/probe" kill-at-birth
	PROFILE=oci each_process twice 'grep ^0:: /proc/self/cgroup | grep -o twice'
	contains "$(<"$T/c.out")" "killed a child"
	config 'user_namespace'
	PROFILE=strict each_process inside 'echo inside'
	contains "$stderr" "killed a child"
}

@test "a container that has frozen its processes in the v1 freezer can still be killed" {
	[[ -d /sys/fs/cgroup/freezer ]] || skip "there is no v1 freezer"
	PROFILE=oci
	config '.linux.cgroupsPath = "cold" | mount("cgroup"; "/sys/fs/cgroup"; "")'
	script 'cd /sys/fs/cgroup/freezer; mkdir inner; echo 1 >inner/tasks; echo FROZEN >inner/freezer.state'
	start
	eventually grep -qx FROZEN "$(own_cgroup freezer)/cold/inner/freezer.state"
	rt kill c KILL
	eventually has_status stopped
}
