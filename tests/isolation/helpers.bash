# Extends the integration tests' helpers to the isolation level $LEVEL.  The bundle's image and the
# directory $T/app hold $WORKLOAD, which is payload/workload.c built for that level.
# shellcheck disable=SC2034,SC2154

# shellcheck source=tests/integration/helpers.bash
. "$BATS_TEST_DIRNAME/../integration/helpers.bash"
HERE=$BATS_TEST_DIRNAME/../integration
PATH=$SBX_TESTS/bin:$PATH
TIMEOUT_S=${SBX_TEST_TIMEOUT_S:-180}

setup_file() {
	find "$SBX_BUILD" -maxdepth 1 -name 'sbx-*' ! -name sbx-runtime -exec cp -t "$SBX_TESTS/bin" {} +
	cp --no-dereference "$SBX_LEVELS/wasmer" "$SBX_TESTS/bin"
	[[ ${BACKENDS:-} != newer ]] || ln -s "$SBX_LEVELS"/newer/bin/* "$SBX_TESTS/bin"
}

setup() {
	common_setup
	WORKLOAD=workload
	[[ $LEVEL != wasm ]] || WORKLOAD+=.wasm
	mkdir "$T/app"
	cp "$SBX_LEVELS/$WORKLOAD" "$T/app"
	cp "$SBX_LEVELS/$WORKLOAD" "$ROOTFS/bin"
	profile "{\"isolation\": \"$LEVEL\"}"
}

# at_level [OPTION...] -- COMMAND...: runs COMMAND in a sandbox at $LEVEL, under the default profile.
at_level() {
	PROFILE='' rt sandbox --isolation "$LEVEL" --ro-bind "$T/app:/app" "$@"
}

# workload [OPTION...] -- ARGUMENT...: runs the workload in such a sandbox.
workload() {
	local options=()
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	at_level "${options[@]}" -- "/app/$WORKLOAD" "${@:2}"
}

# set_workload_args ARGUMENT...: makes the workload the bundle's process.
set_workload_args() {
	config "args(\"/bin/$WORKLOAD $*\")"
}

# has_printed PATTERN [ID]: succeeds if the container's output has a line that matches.
has_printed() {
	grep -q "$1" "$T/${2:-c}.out"
}

# fake_backend FILE SCRIPT: makes FILE a program that runs SCRIPT.
fake_backend() {
	printf '#!/bin/sh\n%s\n' "$2" | install -D /dev/stdin "$1"
}

# doctor_finds FILTER [OPTION...]: asserts that doctor's finding for $LEVEL passes the jq FILTER.
doctor_finds() {
	capture rt doctor --json "${@:2}"
	holds "(.checks[] | select(.name == \"$LEVEL\")) as \$it
		| .ready == \$it.enforced and (\$it | .required and ($1))"
}
