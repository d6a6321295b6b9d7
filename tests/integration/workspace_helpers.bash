# Set-up for the tests of workspaces.  Teardown stops those that are left.
# shellcheck disable=SC2034,SC2154

setup() {
	workspace_setup
}

teardown() {
	local dir status=0
	for dir in "$STATE".workspaces/*/; do
		[[ ! -d $dir ]] || ws stop "$(basename "$dir")" || status=1
	done
	rm -rf --one-file-system "${DATA:-}"
	common_teardown && return "$status"
}

workspace_setup() {
	common_setup
	cp -n "$SBX_BUILD"/sbx-{files,review,patch} "$SBX_TESTS/bin"
	export SBX_SNAPSHOT_DIR=$T/snapshots SBX_DISK_DIR=$T/disks SBX_IMAGE_DIR=$T/images
}

ws() {
	rt workspace "$@"
}

# within SCRIPT [NAME]: runs SCRIPT in a workspace, by default "w".
within() {
	ws exec "${2:-w}" -- sh -ec "$1"
}

# running PATTERN: succeeds if a process in "w" has that command line.
running() {
	ws exec w -- pgrep -fx "$1" >/dev/null
}

not_running() {
	local status=0
	running "$1" || status=$?
	((status == 1))
}

# Looks from the host, since sbx-files is hidden from the workspace's other processes.  At a higher
# level, the host sees its name among the runner's arguments.
serves_files() {
	pgrep -f '(^| )/\.sbx-files' >/dev/null
}

no_workspace() {
	[[ $(ws list --json | jq length) == 0 ]]
}

# call [OPTION...] JSON: makes a call on $SOCKET, by default that of "w".  See workspace_call.py.
call() {
	timeout "$TIMEOUT_S" python3 -IS "$HERE/workspace_call.py" "${SOCKET:-$STATE.workspaces/w/socket}" "$@"
}
