#!/usr/bin/env bats
# What is particular to the wasm level.
# shellcheck disable=SC2034,SC2154

LEVEL=wasm
load helpers

@test "a module reads a bound file, and neither the image's, the host's nor the runner's" {
	echo bound >"$T/file"
	echo image >"$ROOTFS/etc/file"
	config 'bind(own("file"); "/file"; "ro") | bind(own("file"); "/etc/bound"; "ro")'
	set_workload_args read:/file read:/etc/bound read:/etc/file read:/bin/sh read:/usr/bin/env \
		read:/etc/ld.so.cache read:/etc/../../image/etc/file read:/proc/self/maps
	prints "bound bound read-failed read-failed read-failed read-failed read-failed read-failed" \
		rt run --bundle "$B" once
}

@test "a bundle is recognised by its entry point's name or first bytes, or by its annotation" {
	PROFILE=strict
	config 'args("workload.wasm say:found")'
	prints found rt run --bundle "$B" once

	install -m 644 "$T/app/workload.wasm" "$ROOTFS/plain"
	config 'args("/plain say:found")'
	prints found rt run --bundle "$B" once

	config 'args("plain say:found") | .annotations = {"module.wasm.image/variant": "compat"}'
	prints found rt run --bundle "$B" once

	config 'args("uname") | .annotations = {"module.wasm.image/variant": "compat-smart"}'
	prints Linux rt run --bundle "$B" once
}

@test "sandbox takes a module from the caller's own files, or from --rootfs" {
	PROFILE=strict
	prints "found read-failed" rt sandbox -- app/workload.wasm say:found "read:$POLICY"
	prints "found read-failed" rt sandbox --rootfs "$ROOTFS" -- workload.wasm say:found read:/script
}

@test "a snapshot keeps the files that a module has written" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	prints write-worked workload --save kept -- write:/sandbox/file
	prints written workload --from kept -- read:/sandbox/file
	prints read-failed workload -- read:/sandbox/file
}

@test "nothing but a module runs: no program, and no code that wasmer has compiled" {
	HOME=$T wasmer compile "$T/app/workload.wasm" -o "$T/app/native.wasm" >/dev/null 2>&1
	HOME=$T prints ran wasmer run --quiet "$T/app/native.wasm" say:ran
	exits 126 at_level -- /app/native.wasm say:ran
	contains "$stderr" 'not a WebAssembly module'

	set_workload_args say:ready wait
	start
	exits 126 rt exec c /bin/sh -c 'echo ran'
}

@test "the module's variables and arguments are not the backend's" {
	prints "/nowhere.so --version" \
		workload --env LD_PRELOAD=/nowhere.so --env WASMER_DIR=/proc --env EMPTY= -- env:LD_PRELOAD \
		say:--version
	equal "$stderr" ""
}

@test "an exec's timeout holds, and the copies of ended execs are removed" {
	set_workload_args say:ready wait
	start
	exits 137 rt exec --timeout 0.5 c /bin/workload.wasm wait
	prints again rt exec c /bin/workload.wasm say:again
	equal "$(find "/proc/$(state_of pid)/root/run" -name workload.wasm | wc -l)" 2
}

@test "a module never takes the place of another level, and needs its backend" {
	refuses 'a module has no sockets' workload --allow 192.0.2.1:80 -- say:ran
	set_workload_args say:ran
	profile '{"isolation": "gvisor"}'
	create_fails 'WebAssembly module: the isolation level wasm cannot take the place of gvisor'
	PROFILE=strict
	hide_program wasmer
	create_fails 'wasmer is missing; install'
}

@test "doctor runs a module, and reports a wasmer that complains" {
	doctor_finds '.enforced'
	fake_backend "$T/fake/wasmer" 'echo "unknown option" >&2; exit 2'
	PATH=$T/fake:$PATH doctor_finds '(.enforced | not) and (.detail | contains("unknown option"))'
}

@test "a pool runs modules, with cases too, and a workspace is refused" {
	local option
	base64 --wrap 0 "$T/app/$WORKLOAD" | jq -Rc '{language: "wasm", code_script: ., timeout_seconds: 30}
		| . + {args: ["say:hello", "cat", "exit:3"], stdin: "in\n"},
		  . + {args: ["cat"], cases: [("a", "b") | {stdin: ., expected_stdout: "a"}]},
		  . + {code_script: "not base64!"}' >"$T/requests"
	for option in --isolation={process,wasm}; do
		PROFILE='' exits 0 rt batch --jobs 1 "$option" "$T/requests"
		output=$(jq -s . <<<"$output")
		holds '.[0] | .exit_code == 3 and .stdout == "hello\nin\n"'
		holds '(.[1].cases | map(.passed)) == [true, false] and (.[2].error | contains("expected base64"))'
	done
	cp "$SBX_BUILD/sbx-files" "$SBX_TESTS/bin"
	refuses "wasm cannot run a workspace" rt workspace start w
}
