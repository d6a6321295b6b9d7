# Docker's everyday commands at each isolation level.  Starts are dear here, so each shows much.
# shellcheck disable=SC2016

load helpers

setup_file() {
	ln -sf "$(realpath "$SBX_LEVELS/wasmer")" /usr/local/bin/wasmer
	import_image module
}

# Boots and saves the microVM, unless an earlier test has.
prepare_microvm() {
	[[ -e /var/lib/sbx-runtime/microvm/state ]] ||
		sbx-prepare-microvm --emulate --kernel "$SBX_LEVELS/kernel.deb"
}

setup() {
	SHARED=$BATS_TEST_TMPDIR/shared
	install -d -m 777 "$SHARED"
	echo bound >"$SHARED/in"
}

# passes_through PROGRAM [OPTION...]: streams, variables, a volume and the status.
passes_through() {
	local id
	run --separate-stderr -7 once -i --cidfile "$BATS_TEST_TMPDIR/id" -e WORD=set \
		-v "$SHARED:/shared" "${@:2}" -- "$1" say:out warn:err cat env:WORD read:/shared/in \
		write:/shared/out exit:7 <<<input
	same "$output" out input set bound write-worked
	# shellcheck disable=SC2154
	same "$stderr" err
	same "$(<"$SHARED/out")" written
	id=$(<"$BATS_TEST_TMPDIR/id")
	same "$(sbx-runtime report "$id" | jq -r '.verdict, .exit_code')" exited 7
	eventually prints "" traces_of "$id"
}

runs_linux_programs() {
	passes_through /workload -v "$SBX_LEVELS/workload:/workload:ro"
	run -127 once -- missing
}

# On a terminal, as init and in exec, it sees one kernel, which is not the host's.
has_own_kernel() {
	local id kernel
	id=$(engine run --detach --tty "$IMAGE" sh -c '
		trap "exit 5" TERM; [ -t 0 ] && echo "terminal $(uname -r)"; sleep 1000 & wait')
	logged() { engine logs "$id" | tr -d '\r' | grep -oP 'terminal \K.+'; }
	eventually logged
	kernel=$(logged)
	[[ $kernel != "$(uname -r)" ]]

	same "$(status_of engine exec -i "$id" sh -c 'uname -r; cat; exit 3' <<<input)" \
		"$kernel" input "status 3"
	same "$(on_terminal engine exec -it "$id" sh -c \
		'until [ "$(stty size 2>&1)" = "31 97" ]; do sleep 0.1; done; echo sized')" sized
	engine stop -t 120 "$id"
	same "$(inspect "$id" '{{.State.ExitCode}}')" 5
	engine rm "$id"
	eventually prints "" traces_of "$id"
}

@test "process: the kernel is the host's" {
	prints "$(uname -r)" once -- uname -r
}

@test "gvisor: run passes on streams, a volume and the status" {
	RUNTIME=sbx-gvisor runs_linux_programs
}

@test "gvisor: a terminal, exec and stop work, on a kernel of its own" {
	RUNTIME=sbx-gvisor has_own_kernel
}

# bats test_tags=microvm
@test "microvm: run passes on streams, a volume and the status" {
	prepare_microvm
	RUNTIME=sbx-microvm runs_linux_programs
}

# bats test_tags=microvm
@test "microvm: a terminal, exec and stop work, on a kernel of its own" {
	prepare_microvm
	RUNTIME=sbx-microvm has_own_kernel
}

@test "wasm: run passes on streams, a volume and the status" {
	RUNTIME=sbx-wasm IMAGE=module:test passes_through /bin/workload
	RUNTIME=sbx-wasm IMAGE=module:test run -127 once -- missing
}

@test "wasm: a module is recognised with no profile, and exec and kill work" {
	id=$(engine run --detach module:test /bin/workload say:ready wait)
	eventually prints ready engine logs "$id"
	same "$(status_of engine exec "$id" /bin/workload say:joined exit:3)" joined "status 3"
	engine kill "$id"
	prints 137 engine wait "$id"
	engine rm "$id"
	eventually prints "" traces_of "$id"
}
