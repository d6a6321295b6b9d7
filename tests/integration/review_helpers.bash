# Helpers for the tests of `workspace diff`, `apply`, `save` and `fork`.  Each test has the host's
# directory $T/repo, which the workspace "w" shows at /work.
# shellcheck disable=SC2034,SC2154
load workspace_helpers

setup() {
	workspace_setup
	mkdir -p repo/src/deep
	echo one >repo/a
	echo two >repo/b
	echo three >repo/src/c
	echo four >repo/src/deep/d
}

# begin [OPTION...]: gives repo to $OWNER, and starts the workspace.
begin() {
	chown -R "$OWNER" repo
	ws start w --overlay repo:/work --workdir /work --disk 100M "$@"
}

# Prints the paths that the patch in $output has.
patched() {
	git apply --numstat <<<"$output"$'\n' | cut -f3
}

# Prints all that could show a write to repo.
host_state() {
	find repo -printf '%p %i %M %U %s %C@\n'
}
