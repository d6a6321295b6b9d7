# The helpers of the integration tests, at the isolation level $LEVEL.  The bundle's image and the
# folder $T/app hold $WORKLOAD, which is payload/workload.c built for that level.
# shellcheck disable=SC2034,SC2154

# shellcheck source=tests/integration/helpers.bash
. "$BATS_TEST_DIRNAME/../integration/helpers.bash"
HERE=$BATS_TEST_DIRNAME/../integration
PATH=$SBX_TESTS/bin:$PATH
TIMEOUT_S=${SBX_TEST_TIMEOUT_S:-180}

setup_file() {
	find "$SBX_BUILD" -maxdepth 1 -name 'sbx-*' ! -name sbx-runtime -exec cp -t "$SBX_TESTS/bin" {} +
	cp --no-dereference "$SBX_LEVELS/wasmer" "$SBX_TESTS/bin"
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

# at_level [OPTION...] -- COMMAND...: a sandbox, under the default profile.
at_level() {
	PROFILE='' rt sandbox --isolation "$LEVEL" --ro-bind "$T/app:/app" "$@"
}

# workload [OPTION...] -- WORD...: the same with the workload.
workload() {
	local options=()
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	at_level "${options[@]}" -- "/app/$WORKLOAD" "${@:2}"
}

# told WORD...: makes the workload the bundle's process.
told() {
	config "args(\"/bin/$WORKLOAD $*\")"
}

has_said() {
	grep -q "$1" "$T/${2:-c}.out"
}
