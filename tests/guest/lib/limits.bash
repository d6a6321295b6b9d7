# Checks of each limit, for the files that run them under each cgroup driver.  Each check starts a
# container with a limit and sees it enforced; after `update` has lifted it, the same work succeeds.
# shellcheck disable=SC2016,SC2154

readonly MIB=$((1 << 20))

# start_with RESOURCES: starts a container with those limits.  Its init is a shell, to reap orphans.
start_with() {
	config ".linux.resources = $1 | mount(\"cgroup\"; \"/sys/fs/cgroup\"; \"ro\")"
	script 'sleep 1000; exit'
	start
}

update_to() {
	rt update --resources - c <<<"$1"
}

check_memory() {
	start_with "{memory: {limit: $((24 * MIB))}}"
	exits 137 within 'exec probe hog 48'
	update_to "{\"memory\": {\"limit\": $((96 * MIB))}}"
	prints ok within 'probe hog 48'
	update_to "{\"memory\": {\"limit\": $((24 * MIB))}}"
	exits 137 within 'exec probe hog 48'
	prints 'oom_kill 2' within 'grep -w oom_kill /sys/fs/cgroup/memory.events'
}

check_swap() {
	grep -q vdb /proc/swaps || { mkswap --quiet /dev/vdb && swapon /dev/vdb; }
	start_with "{memory: {limit: $((24 * MIB))}}"
	exits 137 within 'exec probe hog 32'
	update_to "{\"memory\": {\"limit\": $((24 * MIB)), \"swap\": $((48 * MIB))}}"
	prints ok within 'probe hog 32'
	exits 137 within 'exec probe hog 64'
}

# throttled_periods CGROUP: prints how many periods were throttled.  Under systemd, the scope has
# the same quota as the container's cgroup, so its count is added.
throttled_periods() {
	local dir=$1 name count sum=0
	[[ $DRIVER != systemd ]] || set -- "$dir" "${dir%/*}"
	for dir; do
		while read -r name count; do
			[[ $name != nr_throttled ]] || sum=$((sum + count))
		done <"$dir/cpu.stat"
	done
	echo "$sum"
}

# The kernel counts, so a slow machine changes nothing.
check_cpu() {
	local dir before
	start_with '{cpu: {quota: 20000, period: 100000}}'
	dir=$(cgroup_of cpu)
	before=$(throttled_periods "$dir")
	within 'probe spin 300'
	(($(throttled_periods "$dir") > before))

	update_to '{"cpu": {"quota": 400000}}'
	before=$(throttled_periods "$dir")
	within 'probe spin 300'
	equal "$(throttled_periods "$dir")" "$before"
}

check_cpuset() {
	start_with '{cpu: {cpus: "1", mems: "0"}}'
	prints 'Cpus_allowed_list: 1' within 'grep Cpus_allowed_list /proc/self/status'
	refuses 'Invalid argument' within 'taskset 1 true'
	update_to '{"cpu": {"cpus": "0"}}'
	prints 'Cpus_allowed_list: 0' within 'taskset 1 grep Cpus_allowed_list /proc/1/status'
}

# Init, its sleep and the probe count too.
check_pids() {
	start_with '{pids: {limit: 8}}'
	prints '5 EAGAIN' within 'exec probe fork 12'
	update_to '{"pids": {"limit": 64}}'
	prints '12 ok' within 'exec probe fork 12'
}

# A limit can only make the writes slower than its rate, and so can a slow machine.  So the control
# is to lift one that would have taken far longer than any test may.
check_io() {
	local disk started write='dd if=/dev/zero of=/tmp/written bs=64k oflag=direct 2>&- count='
	disk=$(</sys/block/nvme0n1/dev)
	disk="\"major\": ${disk%:*}, \"minor\": ${disk#*:}"
	start_with "{blockIO: {throttleWriteBpsDevice: [{$disk, rate: 65536}]}}"
	started=$SECONDS
	within "${write}6"
	((SECONDS - started >= 4))

	update_to "{\"blockIO\": {\"throttleWriteBpsDevice\": [{$disk, \"rate\": $((1000 * MIB))}]}}"
	within "$write$((TIMEOUT_S * 2)) && rm /tmp/written"
}

# With memory.oom.group the kernel kills the whole container, not the hog alone.
check_unified() {
	start_with "{unified: {\"memory.max\": \"24M\", \"memory.oom.group\": \"0\"}}"
	exits 137 within 'exec probe hog 48'
	has_status running
	update_to '{"unified": {"memory.oom.group": "1"}}'
	exits 137 within 'exec probe hog 48'
	eventually has_status stopped
}

# One exec's own limit ends that exec alone, and the container's limits still hold afterwards.
check_exec_memory() {
	start_with "{memory: {limit: $((96 * MIB))}, pids: {limit: 8}}"
	exits 137 within 'exec probe hog 48' --memory 24m
	prints ok within 'probe hog 48'
	exits 137 within 'exec probe hog 128'
	prints '5 EAGAIN' within 'exec probe fork 12'
}
