# Helpers for the engines' suites.  $ENGINE is docker or podman, which take the same commands.
# shellcheck source=tests/engines/wait.bash
. "$BATS_TEST_DIRNAME/wait.bash"

bats_require_minimum_version 1.5.0

export IMAGE=busybox:test PAYLOAD=$BATS_TEST_DIRNAME/payload
LABEL=sbx-test-${BATS_RUN_TMPDIR##*-}
RUNTIME=sbx

# engine COMMAND ARGUMENT...: runs $ENGINE.  New containers get $RUNTIME, and a label for teardown.
engine() {
	case $1 in
	run | create) set -- "$1" --runtime "$RUNTIME" --label "$LABEL" "${@:2}" ;;
	esac
	timeout --foreground 180 "$ENGINE" "$@" 3>&-
}

# once [OPTION...] -- COMMAND...: runs COMMAND in a container that is then removed.
once() {
	local options=()
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	engine run --rm "${options[@]}" "$IMAGE" "${@:2}"
}

# idle [OPTION...]: starts a container that does nothing, and prints its id.
idle() {
	engine run --detach --stop-timeout 0 "$@" "$IMAGE" sleep 1000
}

# import_image NAME: imports NAME.tar into Docker as NAME:test, unless another suite has done so.
import_image() (
	flock 9
	docker image inspect "$1:test" &>/dev/null || docker import "$SBX_IMAGES/$1.tar" "$1:test"
) 9>"${TMPDIR:-/tmp}/import-$1.lock"

inspect() {
	engine inspect --format "$2" "$1"
}

remove_containers() {
	engine ps --all --quiet --filter "label=$LABEL" | xargs -r "$ENGINE" rm --force >/dev/null
}

teardown() {
	remove_containers
}

# status_of COMMAND...: runs COMMAND, and prints its exit status after its output.
status_of() {
	local status=0
	"$@" || status=$?
	echo "status $status"
}

# same ACTUAL LINE...: asserts that ACTUAL consists of those lines.
same() {
	diff --unified --label expected --label actual <(printf '%s\n' "${@:2}") <(printf '%s\n' "$1")
}

# has TEXT PART...: asserts that TEXT contains every PART.
has() {
	local part
	for part in "${@:2}"; do
		[[ $1 == *"$part"* ]] || { printf 'no "%s" in: %s\n' "$part" "$1" && return 1; }
	done
}

# prints LINE COMMAND...: asserts that COMMAND prints just LINE.
prints() {
	same "$("${@:2}")" "$1"
}

# as_with_runc FUNCTION LINE...: asserts that FUNCTION prints those lines under runc and under sbx.
# SBX_RUNTIMES=sbx leaves out the control, on a machine where containers are slow to start.
as_with_runc() {
	local RUNTIME
	for RUNTIME in ${SBX_RUNTIMES:-runc sbx}; do
		echo "with $RUNTIME:"
		same "$("$1")" "${@:2}"
	done
}

# on_terminal FUNCTION ARGUMENT...: runs FUNCTION on a terminal of 31 rows and 97 columns.
on_terminal() {
	export -f engine once
	export ENGINE RUNTIME LABEL
	python3 "$PAYLOAD/terminal.py" 31 97 bash -c '"$@"' - "$@" | tr -d '\r'
	return "${PIPESTATUS[0]}"
}

# traces_of ID: lists whatever is left of a container outside the engine's own storage.
traces_of() {
	find /run /sys/fs/cgroup/ -ignore_readdir_race -name "*$1*" \
		-not -path '/run/*libpod/*' -not -path '/run/sbx-runtime.*' -print -prune 2>/dev/null
	grep -e "$1" /proc/self/mounts
	pgrep --list-full --full "$1"
	return 0
}

# cgroup_file PID V2-NAME V1-NAME: prints a limit from the cgroup of that process.
cgroup_file() {
	local controller=${3%%.*}
	if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
		cut -d ' ' -f 1 "/proc/$1/root/sys/fs/cgroup/$2"
	else
		cat "/proc/$1/root/sys/fs/cgroup/$controller/$3"
	fi
}

# limits_of ID: prints the limits of memory in MiB, CPU time in each 100 ms, and processes.
limits_of() {
	local pid
	pid=$(inspect "$1" '{{.State.Pid}}')
	echo "$(($(cgroup_file "$pid" memory.max memory.limit_in_bytes) >> 20))M" \
		"$(($(cgroup_file "$pid" cpu.max cpu.cfs_quota_us) / 1000))ms" \
		"$(cgroup_file "$pid" pids.max pids.max)"
}

# Prints the host's namespaces, with which the probe compares a container's.
host_namespaces() {
	readlink /proc/self/ns/{pid,ipc,net}
}
