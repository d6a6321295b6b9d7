# Limits on memory, processes, CPU and time; update and events.  Every load has an end of its own.
# shellcheck disable=SC2016,SC2154
load helpers

MIB=1048576

@test "a memory hog is killed at the limit, and lives under a higher one" {
	config '.linux.resources.memory.limit = 32 * 1048576'
	start
	prints $((32 * MIB)) limit_of memory
	exits 137 rt exec c probe hog 96
	rt update --memory 256m c
	prints $((256 * MIB)) limit_of memory
	prints ok rt exec c probe hog 96
}

@test "run says when its program was killed for memory" {
	config '.linux.resources.memory.limit = 32 * 1048576'
	exits 137 inside 'exec probe hog 96'
	contains "$stderr" "memory limit"
}

@test "files in a tmpfs count as memory" {
	config '.linux.resources.memory.limit = 32 * 1048576'
	exits 137 inside 'exec dd if=/dev/zero of=/dev/shm/fill bs=1M count=96'
	config '.linux.resources.memory.limit = 256 * 1048576'
	exits 0 inside 'exec dd if=/dev/zero of=/dev/shm/fill bs=1M count=96'
}

@test "a fork bomb stops at the limit, and goes on under a higher one" {
	config '.linux.resources.pids.limit = 20'
	start
	prints 20 limit_of pids
	prints "18 EAGAIN" rt exec c probe fork 100
	rt update --pids-limit 200 c
	prints "100 ok" rt exec c probe fork 100
}

@test "with no flags at all, a fork bomb stops at 512" {
	start
	prints "$((512 * MIB)) 512 100000" eval 'limit_of memory; limit_of pids; limit_of cpu'
	prints "510 EAGAIN" rt exec c probe fork 600
	PROFILE=oci prints "600 ok" inside 'probe fork 600'
}

@test "a limit of one process still starts" {
	config '.linux.resources.pids.limit = 1 | user_namespace | args("probe fork 5")'
	prints "0 EAGAIN" rt run -b "$B" c
}

@test "a CPU quota throttles a busy loop, and without one nothing does" {
	config '.linux.resources.cpu = {quota: 1000, period: 10000}'
	start
	prints 1000 limit_of cpu
	rt exec c probe spin 50
	exits 0 rt events --stats c
	holds '.data.cpu | .throttling.throttledPeriods > 0 and .usage.total >= 50e6'

	config '.linux.resources.cpu = {quota: -1, period: 10000}'
	PROFILE=oci start free
	prints max limit_of cpu free
	rt exec free probe spin 50
	exits 0 rt events --stats free
	holds '.data.cpu | .throttling.throttledPeriods == 0 and .usage.total >= 50e6'
}

@test "an endless loop is killed at the timeout, in the foreground and detached" {
	script 'trap "" TERM; while :; do sleep 0.01; done'
	start control
	config '.annotations["sbx.timeout"] = "0.3"'
	exits 137 rt run -b "$B" once
	contains "$stderr" timeout
	start
	eventually has_status stopped
	has_status running control
}

@test "the timeout runs from start, not from create" {
	profile '{"limits": {"timeout": "200ms"}}'
	create
	sleep 0.4
	has_status created
	rt start c
	eventually has_status stopped
}

@test "the zeros that engines send for unset change nothing, and -1 is no limit" {
	config '.linux.resources = {cpu: {shares: 0, quota: 0, period: 0}, memory: {limit: 0, swap: 0},
		blockIO: {weight: 0}, pids: {limit: 0}}'
	PROFILE=oci exits 0 rt explain --json -b "$B"
	holds '.applied.cgroup == "no limits"'
	PROFILE=oci prints "5 ok" inside 'probe fork 5'
	config '.linux.resources.pids.limit = -1'
	script 'exec sleep 1000'
	PROFILE=oci start
	prints max limit_of pids
}

# What would be written on a host with cgroup v2 alone.
v2_settings() {
	"$HERE/../lib/v2-only" "${RT[@]}" --profile oci explain --json -b "$B" | jq -r .applied.cgroup
}

@test "on cgroup v2, shares become the weight that keeps the default" {
	for pair in 2=1 1024=100 262144=10000; do
		config ".linux.resources.cpu.shares = ${pair%=*}"
		prints "cpu.weight=${pair#*=}" v2_settings
	done
}

@test "on cgroup v2, swap is what the total leaves" {
	config '.linux.resources.memory = {limit: 1000000, swap: 1000000}'
	prints "memory.max=1000000, memory.swap.max=0" v2_settings
	config '.linux.resources.memory.swap = 3000000'
	prints "memory.max=1000000, memory.swap.max=2000000" v2_settings
	config '.linux.resources.memory.swap = -1'
	prints "memory.max=1000000, memory.swap.max=max" v2_settings
	config '.linux.resources.memory = {swap: 0}'
	prints "no limits" v2_settings
}

@test "a limit that cannot be enforced fails create" {
	config '.linux.resources.unified = {"nosuch.max": "1"}'
	create_fails "nosuch"
	config '.linux.resources = {cpu: {cpus: "4000"}}'
	create_fails "cpu.cpus"
	config '.linux.resources = {memory: {limit: 64000000, swap: 1000000}}'
	create_fails "cannot be below"
}

@test "cpuset and unified are applied" {
	local first
	first=$(awk -F'[-,\t]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
	config ".linux.resources = {cpu: {cpus: \"$first\"}, unified: {\"cgroup.max.depth\": \"3\"}}"
	PROFILE=oci start
	prints "$first" rt exec c sh -c "$(status_fields Cpus_allowed_list)"
	prints 3 cat "$(cgroup_of unified)/cgroup.max.depth"
}

@test "cgroupsPath names the cgroup, which one container has at a time" {
	config '.linux.cgroupsPath = "parent/child"'
	start
	contains "$(cgroup_of memory) " "/parent/child[ /]"
	refuses "in use" rt create -b "$B" second
	has_status running
	rt delete --force c
	nothing_left
}

@test "update takes flags, a file or stdin, and leaves the rest as it is" {
	config '.linux.resources = {memory: {limit: 67108864}, pids: {limit: 30}, cpu: {quota: 50000}}'
	start
	local all='limit_of memory; limit_of pids; limit_of cpu'
	rt update --cpu-quota 20000 c
	prints "67108864 30 20000" eval "$all"
	rt update --resources - c <<<'{"memory": {"limit": 134217728}, "pids": {"limit": 0}, "cpu": {"quota": 0}}'
	prints "134217728 30 20000" eval "$all"
	echo '{"memory": {"limit": 33554432}, "pids": {"limit": 40}}' >resources.json
	rt update --resources=resources.json c
	prints "33554432 40 20000" eval "$all"

	refuses "--memory" rt update --memory lots c
	refuses "pids.limit" rt update -r - c <<<'{"pids": {"limit": "many"}}'
	prints "33554432 40 20000" eval "$all"
}

@test "update limits a container that had no limits" {
	PROFILE=oci start
	rt update --pids-limit 10 --memory 32MiB --memory-swap 32MiB c
	prints "10 $((32 * MIB))" eval 'limit_of pids; limit_of memory'
	exits 137 rt exec c probe hog 96
	prints "8 EAGAIN" rt exec c probe fork 100
}

@test "events prints statistics and OOM kills, and ends with the container" {
	config '.linux.resources = {memory: {limit: 33554432}, pids: {limit: 30}}'
	start
	background rt events --interval 20ms c >events.out
	eventually grep -q stats events.out
	exits 137 rt exec c probe hog 96
	eventually grep -q oom events.out
	rt kill c KILL
	wait $!
	holds 'all(.id == "c") and (map(select(.type == "oom")) | length == 1)
		and (.[0].data | .memory.usage.limit == 33554432 and .pids == {current: 1, limit: 30})' \
		"$(jq -s . events.out)"
}

@test "with cgroup v2 alone, a hardened container goes through its whole life" {
	profile '{"limits": {"memory": "none", "cpus": "none", "pids": "none"}}'
	config 'mount("cgroup"; "/sys/fs/cgroup"; "ro")'
	prints "cgroup2fs paused" "$HERE/../lib/v2-only" bash -ec '
		"$@" run --detach --bundle bundle c
		"$@" exec c stat -f -c %t /sys/fs/cgroup | sed s/63677270/cgroup2fs/
		"$@" pause c
		"$@" state c | jq -r .status
		"$@" resume c
		"$@" delete --force c
		find /sys/fs/cgroup -mindepth 1 -type d ! -name caller' - "${RT[@]}" --profile "$PROFILE"
}

@test "blockIO limits reach the container's cgroup" {
	local disk folder
	disk=$(lsblk --nodeps --noheadings --raw --output MAJ:MIN | head -n 1)
	config ".linux.resources.blockIO.throttleReadBpsDevice = [{major: ${disk%:*}, minor: ${disk#*:}, rate: 7340032}]"
	PROFILE=oci start
	folder=$(cgroup_of blkio)
	capture cat "$folder"/{blkio.throttle.read_bps_device,io.max}
	contains "$output" "$disk *7340032"
}
