# A sandbox's handle, driven by tests/payload/drive_sandbox.c.

load helpers

# drive STEP...: $output becomes an array of the lines that it has printed.
drive() {
	exits 0 timeout 60 "$SBX_BUILD/tests/payload/drive-sandbox" "$STATE" "$@"
	output=$(jq --slurp . <<<"$output")
}

@test "a sandbox keeps its files from one exec to the next, and each has its own result" {
	drive 'create=until [ -e end ]; do sleep 0.02; done; cat note' start \
		'exec=echo kept >note; echo oops >&2; exit 3' reap 'exec=cat note; id -u' reap 'exec=touch end' reap wait
	holds '.[0] | .verdict == "exited" and .exit_code == 3 and .stdout == "" and .stderr == "oops\n"'
	holds '.[1].stdout == "kept\n65532\n"'
	holds '.[3] | .verdict == "exited" and .exit_code == 0 and .stdout == "kept\n"'
}

@test "execs run side by side, and one's timeout ends neither the other nor the sandbox" {
	drive 'create=sleep 1000' start 'exec=until [ -e go ]; do sleep 0.02; done; echo first' \
		timeout=100 'exec=sleep 1000' reap timeout=0 'exec=touch go' reap reap destroy
	holds '[.[].verdict] == ["timeout", "exited", "exited"] and .[2].stdout == "first\n"'
}

@test "a sandbox that is destroyed before its start runs nothing, and takes no exec until then" {
	drive 'create=exit 1' 'exec=true' destroy destroy
	holds 'length == 1 and (.[0].error | contains("has not been started"))'
	nothing_left
}

@test "a running sandbox can be destroyed and then saved" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	drive 'create=sleep 1000' start 'exec=echo kept >note' reap destroy save=one
	nothing_left
	prints kept rt sandbox --from one -- cat note
}

@test "a sandbox ends with the process that holds it" {
	drive 'create=sleep 1000' start 'exec=setsid sleep 1000 &' reap die
	holds '.[0].verdict == "exited"'
	eventually nothing_left
}
