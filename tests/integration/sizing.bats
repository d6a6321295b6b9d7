# Programs size themselves to a sandbox's limits, and take no limit from a deterministic run's caller.
# shellcheck disable=SC2016,SC2154
load helpers

boxed() {
	rt sandbox --rootfs "$ROOTFS" "$@"
}

need_two_cpus() {
	(($(nproc) > 1)) || skip "the host has one CPU"
}

@test "nproc, libc, Python and Node count the sandbox's CPUs" {
	need_two_cpus
	local count='nproc; getconf _NPROCESSORS_ONLN
		/usr/bin/python3 -c "import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))"
		/usr/bin/node -p "os.availableParallelism()"'
	prints "1 1 1 1 1" rt sandbox sh -c "$count"
	prints "2 2 2 2 2" rt sandbox --cpus 2 sh -c "$count"
	prints "1" boxed --cpus 0.2 nproc
	prints "2" boxed --cpus 1.5 nproc
	prints "$(nproc)" boxed --cpus none nproc
	prints "$(nproc)" boxed --cpus 1000 nproc
}

@test "OpenMP starts a thread for each of the sandbox's CPUs" {
	need_two_cpus
	mkdir work
	printf '#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n' >work/threads.c
	gcc -fopenmp -o work/threads work/threads.c
	exits 1 rt sandbox --ro-bind "$T/work:/work" /work/threads
	exits 2 rt sandbox --ro-bind "$T/work:/work" --cpus 2 /work/threads
}

@test "Node sizes its heap by the memory limit" {
	local heap='v8.getHeapStatistics().heap_size_limit'
	exits 0 rt sandbox --memory 400m /usr/bin/node -p "$heap"
	((output <= 400 << 20)) || unexpected "at most 400 MiB"
	exits 0 rt sandbox --memory 2g /usr/bin/node -p "$heap"
	((output > 512 << 20 && output <= 2 << 30)) || unexpected "512 MiB to 2 GiB"
}

@test "the CPUs that are online are those of the affinity, for an exec too" {
	local show='cat /sys/devices/system/cpu/online; grep Cpus_allowed_list /proc/self/status | cut -f2'
	background "${RT[@]}" sandbox --rootfs "$ROOTFS" sh -c "$show; exec sleep 1000" >first
	eventually awk 'END { exit NR != 2 }' first
	equal "$(uniq first | wc -l)" 1
	prints 1 rt exec "$(rt list -q)" nproc
	kill $!
	wait $! || true
}

@test "the hierarchies that the JVM looks for are listed, but show nothing of the host's cgroups" {
	is_hybrid || skip "cgroup v2 has one hierarchy"
	exits 0 boxed cat /proc/self/mountinfo
	contains "$output" " - cgroup *cpuset"
	contains "$output" " - cgroup *cpuacct"
	prints "" boxed find /sys/fs/cgroup -name 'cpuset.cpus' -o -name 'sbx-*'
}

@test "sandboxes side by side get different CPUs" {
	need_two_cpus
	local option show='grep Cpus_allowed_list /proc/self/status'
	for option in --cpus=1 --deterministic; do
		rm -f first
		background "${RT[@]}" sandbox --rootfs "$ROOTFS" "$option" sh -c "$show; exec sleep 1000" >first
		eventually test -s first
		for _ in 1 2 3 4 5; do
			differ "$(boxed "$option" sh -c "$show")" "$(<first)"
		done
		kill $!
		wait $! || true
	done
}

# The test replaces /proc/stat, since no CPU is idle while the tests run.
@test "a busy sandbox is moved from a contended CPU to an idle one" {
	need_two_cpus
	background "${RT[@]}" sandbox --rootfs "$ROOTFS" --cpus 0.3 sh -c 'echo started; while :; do :; done' >first
	local sandbox=$! pid other idle=0
	eventually test -s first
	pid=$(state_of pid "$(rt list -q)")
	cpu_of() { awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$1/status"; }
	: >stat
	mount --bind stat /proc/stat
	host_mounts+=(/proc/stat)

	other=$(python3 -c "import os; print(min(os.sched_getaffinity(0) - {$(cpu_of "$pid")}))")
	has_moved() {
		echo "cpu$other 0 0 0 $((idle += 1000)) 0" 1<>stat
		[[ $(cpu_of "$pid") == "$other" && $(cpu_of "$(pgrep --parent "$pid")") == "$other" ]]
	}
	eventually has_moved
	kill "$sandbox"
	wait "$sandbox" || true
}

@test "a deterministic run takes no rlimit from its caller" {
	local plain limit runtime=("${RT[@]}")
	local work='cat /proc/self/limits; head -c 100000 /dev/zero | tee file | tr "\0" x
		probe hold timers 100; probe hold queues 20'
	result() { boxed --json "$@" sh -c "$work" | jq -c 'del(.usage)' | md5sum; }
	plain=$(result --deterministic)
	for limit in fsize=8192 cpu=100 nofile=200 sigpending=10 msgqueue=2000 memlock=0 nproc=3 \
		stack=4000000 core=0 locks=5 rss=9000000 rttime=5; do
		RT=(prlimit "--$limit:" "${runtime[@]}")
		equal "$limit $(result --deterministic)" "$limit $plain"
	done

	RT=(prlimit --cpu=100: "${runtime[@]}")
	prints 100 boxed sh -c 'ulimit -t'
	RT=(setpriv --bounding-set -sys_resource prlimit --cpu=100 "${runtime[@]}")
	refuses "RLIMIT_CPU above the caller's hard limit of 100" boxed --deterministic true
}

@test "a pool's request sees its CPUs, whether the pool pins it at its start or before" {
	(($(nproc) > 1)) || skip "needs two CPUs"
	jq -nc '{code_script: "import os; print(len(os.sched_getaffinity(0)), os.cpu_count())"},
		{language: "node", code_script: "n = +require(`child_process`).execSync(`nproc`); console.log(n, n)"}' >requests
	for options in "" "--preload json" "--cpus 2"; do
		# shellcheck disable=SC2086
		exits 0 rt batch $options requests
		local count=1
		[[ $options != --cpus* ]] || count=2
		equal "$(jq -j .stdout <<<"$output")" "$count $count"$'\n'"$count $count"
	done
}
