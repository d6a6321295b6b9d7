# Helpers for the tests of `workspace diff`, `apply`, `save` and `fork`.  Each test has the host's
# directory $T/repo, which the workspace "w" shows at /work.
# shellcheck disable=SC2034,SC2154

setup() {
	common_setup
	cp -n "$SBX_BUILD"/sbx-{files,review,patch} "$SBX_TESTS/bin"
	export SBX_SNAPSHOT_DIR=$T/snapshots SBX_DISK_DIR=$T/disks SBX_IMAGE_DIR=$T/images
	mkdir -p repo/src/deep
	echo one >repo/a
	echo two >repo/b
	echo three >repo/src/c
	echo four >repo/src/deep/d
}

teardown() {
	local dir
	for dir in "$STATE".workspaces/*/; do
		[[ ! -d $dir ]] || ws stop "$(basename "$dir")"
	done
	rm -rf --one-file-system "${DATA:-}"
	common_teardown
}

ws() {
	rt workspace "$@"
}

# begin [OPTION...]: gives repo to $OWNER, and starts the workspace.
begin() {
	chown -R "$OWNER" repo
	ws start w --overlay repo:/work --workdir /work --disk 100M "$@"
}

# within SCRIPT [NAME]: runs SCRIPT in a workspace.
within() {
	ws exec "${2:-w}" -- sh -ec "$1"
}

# Prints the paths that the patch in $output has.
patched() {
	git apply --numstat <<<"$output"$'\n' | cut -f3
}

# Prints all that could show a write to repo.
host_state() {
	find repo -printf '%p %i %M %U %s %C@\n'
}
