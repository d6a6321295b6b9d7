#!/usr/bin/env bats
# The systemd driver's scopes.
# shellcheck disable=SC2030,SC2031,SC2034,SC2016

export DRIVER=systemd
load ../../lib/guest

properties() {
	systemctl show "${@:2}" "$1" | sort
}

@test "systemd: slice:prefix:name is a delegated scope whose limits survive a reload" {
	local unit=engine-one.scope
	local shown=(-p 'Delegate,MemoryMax,MemorySwapMax,CPUQuotaPerSecUSec,CPUWeight,TasksMax,AllowedCPUs')
	local disk
	disk=$(</sys/block/nvme0n1/dev)
	config ".linux.resources.unified = {\"memory.oom.group\": \"1\", \"io.max\": \"$disk wbps=99999\"}"
	config '.linux.cgroupsPath = "jobs-a.slice:engine:one" | .linux.resources +=
		{memory: {limit: 67108864}, cpu: {quota: 50000, shares: 1024, cpus: "0"}, pids: {limit: 20}}'
	start
	equal "$(cgroup_of memory)" "/sys/fs/cgroup/jobs.slice/jobs-a.slice/$unit/container"
	prints 'AllowedCPUs=0 CPUQuotaPerSecUSec=500ms CPUWeight=100 Delegate=yes MemoryMax=67108864 MemorySwapMax=0 TasksMax=21' \
		properties $unit "${shown[@]}"

	# From here on without the flag, as an engine's last call comes.
	unset 'RT[-1]'
	rt update --memory 32m --cpu-quota 25000 --pids-limit 30 --cpuset-cpus 0-1 c
	systemctl daemon-reload
	prints 'AllowedCPUs=0-1 CPUQuotaPerSecUSec=250ms CPUWeight=100 Delegate=yes MemoryMax=33554432 MemorySwapMax=0 TasksMax=31' \
		properties $unit "${shown[@]}"
	prints "33554432 0 1 25000 100000 0-1 30 $disk rbps=max wbps=99999 riops=max wiops=max" \
		cat "$(cgroup_of memory)"/{memory.{max,swap.max,oom.group},cpu.max,cpuset.cpus.effective,{pids,io}.max}
	rt delete --force c
	prints LoadState=not-found properties $unit -p LoadState
}

@test "systemd: the scope outlives an OOM kill, so the report has it, and its name is free after delete" {
	config '.linux.cgroupsPath = ":sbx:same" | .linux.resources.memory.limit = 25165824'
	script 'exec probe hog 48'
	start
	eventually has_status stopped
	prints ActiveState=active properties sbx-same.scope -p ActiveState
	refuses 'is in use' rt create --bundle "$B" other
	rt delete c
	exits 0 rt report c
	holds '.verdict == "memory_limit" and .usage.peak_memory_bytes > 16000000'
	prints again inside 'echo again'
}

@test "systemd: pause, ps and kill --all see the container and not the holder" {
	start
	prints "[ $(state_of pid) ]" sh -c '"$@" | jq .' - "${RT[@]}" ps --format json c
	rt pause c
	has_status paused
	rt resume c
	rt kill --all c KILL
	eventually has_status stopped
}

@test "systemd: stopping the scope ends the container, which can still be deleted" {
	config '.linux.cgroupsPath = ":sbx:stopped"'
	script 'trap "exit 0" TERM; while :; do sleep 1; done'
	start
	systemctl stop sbx-stopped.scope
	eventually has_status stopped
	rt delete c
}

@test "systemd: a path that names no scope, or a value that systemd refuses, leaves nothing" {
	local path
	for path in /plain/path system.slice:sbx system:sbx:a a--b.slice:sbx:a ':sbx:a b' :sbx:a.slice; do
		config '.linux.cgroupsPath = $path' --arg path "$path"
		create_fails 'slice:prefix:name'
	done
	config '.linux.cgroupsPath = ":sbx:a" | .linux.resources.unified["cpu.weight"] = "99999"'
	PROFILE=oci create_fails 'systemd says*CPUWeight'
	config '.linux.resources = {} | args("missing")'
	create_fails 'executable file not found'
	eventually eval '! pgrep --exact sbx-holder'
}

@test "systemd: the helper is found beside a runtime, and without one the fix is named" {
	local helper=/usr/local/libexec/sbx-runtime/sbx-systemd
	cp "$RUNTIME" "$T"
	RT[0]=$T/sbx-runtime
	RT=(unshare --mount sh -c 'mount -t tmpfs none /usr/local/libexec && exec "$@"' - "${RT[@]}")
	create_fails 'build with libsystemd'
	exits 0 rt features
	holds '.linux.cgroup.systemd == false'
	cp "$helper" "$T"
	prints found inside 'echo found'
}

@test "systemd: annotations set the scope's properties, and a hardened profile takes only harmless ones" {
	local shown=(-p 'TimeoutStopUSec,KillSignal,Description,IgnoreOnIsolate,TasksMax')
	config '.linux.cgroupsPath = ":sbx:noted" | .linux.resources.pids.limit = 20 | .annotations = ({
		TimeoutStopUSec: "uint64 7000000", KillSignal: "2", DefaultDependencies: "true",
		After: "[\"crio.service\"]", Description: "\"mine\"", IgnoreOnIsolate: "false",
		TasksMax: "uint64 999"} | with_entries(.key |= "org.systemd.property." + .))'
	PROFILE=oci start
	prints 'Description=mine IgnoreOnIsolate=no KillSignal=2 TasksMax=21 TimeoutStopUSec=7s' \
		properties sbx-noted.scope "${shown[@]}"
	rt delete --force c
	start
	prints 'Description=sbx-runtime container IgnoreOnIsolate=yes KillSignal=2 TasksMax=21 TimeoutStopUSec=7s' \
		properties sbx-noted.scope "${shown[@]}"
	contains "$(properties sbx-noted.scope -p After)" crio.service
	rt delete --force c

	config '.annotations = {"org.systemd.property.NoSuchThing": "1"}'
	PROFILE=oci refuses NoSuchThing rt create --bundle "$B" c
	config '.annotations = {"org.systemd.property.After": "crio.service"}'
	PROFILE=oci refuses 'expected a value' rt create --bundle "$B" c
}

@test "systemd: a container in a unit of Type=notify makes it active" {
	script 'probe notify MAINPID=1 STATUS=forged READY=1; exec sleep 1000'
	systemd-run --unit sbx-ready --service-type notify --property KillMode=process \
		"${RT[@]}" run --detach --bundle "$B" c
	: >"$T/detached"
	prints "ActiveState=active MainPID=$(state_of pid) StatusText=" \
		properties sbx-ready.service -p ActiveState,MainPID,StatusText
	rt delete --force c
	systemctl stop sbx-ready.service || true
	systemctl reset-failed
}

@test "systemd: a container with a cgroupsPath has every controller, with either driver" {
	local all
	all=$(</sys/fs/cgroup/cgroup.controllers)
	config '.linux.cgroupsPath = ":sbx:all"'
	start
	prints "$all" cat "$(cgroup_of memory)/cgroup.controllers"
	rt delete --force c

	# The cgroup is kept, and has been killed by the time of the second container.  Its parent
	# stops systemd from disabling, at the root, the controllers that no unit uses any more.
	unset 'RT[-1]'
	systemctl daemon-reload
	mkdir -p /sys/fs/cgroup/kept/one
	config '.linux.cgroupsPath = "/kept/one"'
	for PROFILE in oci strict; do
		start
		prints "$all" cat /sys/fs/cgroup/kept/one/cgroup.controllers
		prints in rt exec c echo in
		rt kill c KILL
		rt delete --force c
	done
	find /sys/fs/cgroup/kept -depth -type d -delete
}
