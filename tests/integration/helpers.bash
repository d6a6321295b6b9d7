# Set-up, teardown and assertions for the tests that run real containers.
#
# Each test gets a directory $T with a bundle $B, whose container runs the shell script
# $ROOTFS/script in busybox.  $PROFILE, if set, is passed as --profile.  Each test file runs under
# `isolate`, so "the host" means namespaces and cgroups that no other file shares.
# shellcheck disable=SC2034,SC2154

: "${SBX_TESTS:?run the tests through tests/integration/run}"
RUNTIME=$SBX_TESTS/bin/sbx-runtime
HERE=$BATS_TEST_DIRNAME
TIMEOUT_S=60 # for one command or wait; generous, because the machine may be busy

# SBX_LEVEL runs the tests of sandboxes, workspaces and pools at that isolation level.
AT_LEVEL=(${SBX_LEVEL:+--isolation "$SBX_LEVEL"})
[[ ${SBX_LEVEL:-} != microvm ]] || TIMEOUT_S=240 # its CPU is emulated
[[ ${BACKENDS:-} != newer ]] || PATH=${SBX_LEVELS:?}/newer/bin:$PATH

setup() {
	common_setup
}

teardown() {
	common_teardown
}

# Creates $T, the bundle and an empty policy.  A file with its own setup() calls this first.
common_setup() {
	export T=$SBX_TESTS/$BATS_SUITE_TEST_NUMBER
	B=$T/bundle ROOTFS=$T/bundle/rootfs STATE=$T/state POLICY=$T/policy.json
	RT=("$RUNTIME" --root "$STATE" --policy "$POLICY")
	captures=0 helpers=() host_mounts=()
	mkdir -p "$B"
	cp -al "$SBX_TESTS/rootfs" "$ROOTFS"
	cp "$HERE/config.json" "$B"
	at_process || cp -n "$SBX_BUILD"/sbx-{"$SBX_LEVEL",enter} "$SBX_TESTS/bin"
	policy '{}'
	script 'exec sleep 1000'
	mounts_before=$(cut -d' ' -f1,5 /proc/self/mountinfo)
	cd "$T" || return
}

# Cleans up, and fails the test if it leaked anything or a sanitizer wrote a report.  A container
# that remains counts as a leak, unless the test detached a container.
common_teardown() {
	local status=0 i
	[[ ! -e $T/detached ]] || delete_all || status=1
	for i in "${helpers[@]}"; do
		kill -KILL "$i" 2>/dev/null || true
		wait "$i" 2>/dev/null || true
	done
	for ((i = ${#host_mounts[@]} - 1; i >= 0; i--)); do
		umount --recursive "${host_mounts[i]}" || status=1
	done
	host_mounts=()
	if ! nothing_left; then
		status=1
		delete_all
		leftover_processes | awk '{ print $1 }' | xargs -r kill -KILL
	fi
	for i in "$SBX_TESTS"/reports/*; do
		[[ -e $i ]] || continue
		cat "$i"
		rm "$i"
		status=1
	done
	cd / && rm -rf --one-file-system "$T"
	return "$status"
}

# Deletes every container in $STATE.
delete_all() {
	local dir
	for dir in "$STATE"/*/; do
		[[ ! -d $dir ]] || rt delete --force "$(basename "$dir")" || return
	done
}

# Lists the processes that the runtime or a container left running.  As orphans, they have become
# children of the pid namespace's first process.
leftover_processes() {
	ps --ppid 1 -o pid=,stat=,args= | awk -v bats="$BATS_ROOT_PID" '$1 != bats && $2 !~ /^Z/'
}

no_process_left() {
	[[ -z $(leftover_processes) ]]
}

# Asserts that no process, cgroup, mount or state file of a container remains.
nothing_left() {
	local left
	TIMEOUT_S=10 eventually no_process_left || fail "processes left: $(leftover_processes)" || return
	# shellcheck disable=SC2086
	left=$(find $SBX_CGROUPS "$STATE" -mindepth 1 ! -name caller \( -type d -o -path "$STATE/*" \) \
		2>/dev/null || true)
	[[ -z $left ]] || fail "left: $left" || return
	left=$(cut -d' ' -f1,5 /proc/self/mountinfo)
	((${#host_mounts[@]})) || [[ $left == "$mounts_before" ]] ||
		fail "mounts changed: $(diff <(echo "$mounts_before") <(echo "$left"))"
}

### The bundle and the policy

# config FILTER [JQ-OPTION...]: edits config.json, with the functions of config.jq.
config() {
	local edited
	edited=$(jq -L "$HERE" "${@:2}" "include \"config\"; $1" "$B/config.json") || return
	echo "$edited" >"$B/config.json"
}

# script TEXT: sets the shell script that the container runs.
script() {
	printf '%s\n' "$1" >"$ROOTFS/script"
}

at_process() {
	[[ ! ${SBX_LEVEL:-} ]]
}

# policy JSON: replaces the policy file.
policy() {
	printf '%s\n' "$1" >"$POLICY"
}

# profile JSON: defines the profile "test", and selects it for the rest of the test.
profile() {
	policy "{\"profiles\": {\"test\": $1}}"
	PROFILE="test"
}

### The runtime

# rt ARGUMENT...: runs the runtime with the test's state directory, policy and profile.
rt() {
	[[ ! " $* " =~ \ (create|-d|--detach|--keep)\  ]] || : >"$T/detached"
	case ${SBX_LEVEL:+$* } in
	"workspace start "*) set -- "$1" "$2" "${AT_LEVEL[@]}" "${@:3}" ;;
	"sandbox "* | "batch "* | "serve "*) set -- "$1" "${AT_LEVEL[@]}" "${@:2}" ;;
	esac
	timeout --foreground --kill-after 5 "$TIMEOUT_S" "${RT[@]}" ${PROFILE:+--profile "$PROFILE"} "$@"
}

# inside SCRIPT [RUN-OPTION...]: runs SCRIPT in a container of the bundle, and waits for its end.
inside() {
	script "$1"
	rt run --bundle "$B" "${@:2}" once
}

# create [ID [OPTION...]] and start [ID [OPTION...]]: leave a container waiting or running.  The ID
# defaults to "c", and its output goes to $T/ID.out.
create() {
	detach "${1:-c}" create "${@:2}"
}

start() {
	detach "${1:-c}" run --detach "${@:2}"
}

detach() {
	rt "${@:2}" --bundle "$B" "$1" >"$T/$1.out" 2>&1 || fail "$2 $1: $(<"$T/$1.out")"
}

# state_of FIELD [ID]: prints a field of the container's state.
state_of() {
	[[ $(rt state "${2:-c}") =~ \"$1\":\ *\"?([^\",]*) ]] && echo "${BASH_REMATCH[1]}"
}

# has_status STATUS [ID]: succeeds if the container has that status.
has_status() {
	[[ $(state_of status "${2:-c}") == "$1" ]]
}

# cgroup_of CONTROLLER [ID]: prints the container's cgroup directory for that controller.
cgroup_of() {
	local controllers path dir
	while IFS=: read -r _ controllers path; do
		if [[ ,$controllers, == *,$1,* ]]; then
			dir=/sys/fs/cgroup/$controllers$path
			break
		fi
		[[ $controllers ]] || dir=/sys/fs/cgroup$(is_hybrid && echo /unified)$path || true
	done <"/proc/$(state_of pid "${2:-c}")/cgroup"
	echo "$dir"
}

# limit_of memory|pids|cpu [ID]: prints the cgroup's limit in bytes, tasks, or microseconds per
# period, or "max" if there is no limit.
limit_of() {
	local -A files=([memory]=memory.limit_in_bytes [pids]=pids.max [cpu]=cpu.cfs_quota_us)
	local dir value
	dir=$(cgroup_of "$@")
	[[ -e $dir/${files[$1]} ]] || files[$1]=$1.max
	read -r value _ <"$dir/${files[$1]}"
	[[ $value == -1 || ${#value} -gt 18 ]] && echo max || echo "$value"
}

# Succeeds if the host mounts cgroup v1 hierarchies beside cgroup v2.
is_hybrid() {
	[[ ! -e /sys/fs/cgroup/cgroup.procs ]]
}

### The host

# background COMMAND...: starts COMMAND, and leaves its pid in $!.  Teardown kills it.
background() {
	"$@" 3>&- &
	helpers+=("$!")
}

# host_mount MOUNT-ARGUMENT... DIR: creates DIR and mounts on it.  Teardown unmounts it.
host_mount() {
	mkdir -p "${*: -1}"
	mount "$@"
	[[ ${host_mounts[*]} && ${*: -1} == "${host_mounts[-1]}"/* ]] || host_mounts+=("${*: -1}")
}

# hide_program NAME: makes every copy of NAME that the runtime could find not executable.
hide_program() {
	local real
	while read -r real; do
		mount --bind /dev/null "$real"
		host_mounts+=("$real")
	done < <(type -aP "$1" | xargs -r realpath | sort -u)
}

# receiver KIND: starts receiver.py, which listens on $T/KIND.sock and writes to $T/KIND.out.
receiver() {
	background python3 -IS "$HERE/receiver.py" "$1" "$T/$1.sock" >"$T/$1.out"
	eventually test -S "$T/$1.sock"
}

# Creates the directory $T/canary.  canary_lives asserts later that nothing in it has changed.
plant_canary() {
	mkdir "$T/canary"
	echo alive >"$T/canary/file"
	canary_before=$(describe_canary)
}

describe_canary() {
	find "$T/canary" -printf '%p %D %M %U %G %s %C@\n'
}

canary_lives() {
	equal "$(describe_canary)" "$canary_before"
}

### Assertions

# fail MESSAGE...: prints the message and returns 1.
fail() {
	printf '%s\n' "$*" >&2
	return 1
}

# capture COMMAND...: runs COMMAND, and sets $status, $output and $stderr.  The output goes through
# files, because a detached container would keep a pipe open.
capture() {
	local file=$T/capture-$((++captures))
	status=0
	"$@" >"$file" 2>"$file.err" || status=$?
	output=$(<"$file") stderr=$(<"$file.err")
}

# unexpected WANTED: fails, showing what was wanted and what `capture` got.
unexpected() {
	fail "wanted $1"$'\n'"status: $status"$'\n'"stdout: ${output:0:4000}"$'\n'"stderr: ${stderr:0:4000}"
}

# exits STATUS COMMAND...: captures COMMAND, and asserts its exit status.
exits() {
	capture "${@:2}"
	((status == $1)) || unexpected "status $1"
}

# prints TEXT COMMAND...: asserts that COMMAND succeeds and prints TEXT.  Each run of white space
# in the output counts as one blank.
prints() {
	local -a words
	exits 0 "${@:2}" || return
	read -rd '' -a words <<<"$output" || true
	[[ ${words[*]} == "$1" ]] || unexpected "\"$1\""
}

# refuses GLOB COMMAND...: asserts that COMMAND fails without crashing or hanging, and that its
# stderr contains GLOB.
refuses() {
	capture "${@:2}"
	[[ $status != @(0|124|134|137|139) && $stderr == *$1* ]] || unexpected "a failure with \"$1\""
}

# create_fails GLOB [OPTION...]: asserts that `create` fails with that message and leaves nothing.
create_fails() {
	refuses "$1" rt create --bundle "$B" "${@:2}" c && nothing_left
}

equal() {
	[[ $1 == "$2" ]] || fail "\"$1\" is not \"$2\""
}

differ() {
	[[ $1 != "$2" ]] || fail "both are \"$1\""
}

# contains TEXT GLOB and lacks TEXT GLOB: assert that some part of TEXT, or none, matches GLOB.
contains() {
	[[ $1 == *$2* ]] || fail "no \"$2\" in: ${1:0:4000}"
}

lacks() {
	[[ $1 != *$2* ]] || fail "\"$2\" in: ${1:0:4000}"
}

# holds FILTER [JSON]: asserts that the jq FILTER gives true for JSON, by default $output.
holds() {
	[[ $(jq "$1" <<<"${2-$output}") == true ]] || fail "not $1: ${2-$output}"
}

# eventually COMMAND...: repeats COMMAND until it succeeds, and fails after $TIMEOUT_S seconds.
# Only the last attempt's errors are shown.
eventually() {
	local deadline=$((SECONDS + TIMEOUT_S))
	until "$@" 2>/dev/null; do
		if ((SECONDS >= deadline)); then
			"$@" || fail "never came true: $*"
			return
		fi
		sleep 0.02
	done
}

# status_fields NAME...: prints a shell command that shows those fields of /proc/self/status.
status_fields() {
	local IFS='|'
	echo "grep -E '^($*):' /proc/self/status | cut -f2-"
}
