#!/usr/bin/env bats
# The systemd driver's scopes.
# shellcheck disable=SC2016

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
