# sandbox, batch and serve apply each key of a profile, or refuse it.
# shellcheck disable=SC2016,SC2154
load helpers
load sandbox_helpers

# request CODE [JSON]: runs a bash script through `batch`, with more fields for its request.
request() {
	jq -c --arg code "$1" '. + {language: "bash", code_script: $code}' <<<"${2:-"{}"}" | rt batch
}

overlay_root() {
	mkdir -p "$ROOTFS/testbed/src"
	echo old >"$ROOTFS/testbed/src/file"
	chown -R "$OWNER" "$ROOTFS/testbed"
	mkdir data
	local before
	before=$(find "$ROOTFS" -printf '%p %s %T@\n')
	prints "old new sandbox" rt sandbox --rootfs "$ROOTFS" --bind data:/testbed/new/data sh -ec '
		echo new >>/testbed/src/file; cat /testbed/src/file; mkdir /made; rm -r /testbed/src; id -un'
	equal "$(find "$ROOTFS" -printf '%p %s %T@\n')" "$before"
	refuses "No space left" rt sandbox --rootfs "$ROOTFS" --disk 1m \
		dd if=/dev/zero of=/testbed/big bs=1M count=2
	prints refused rt sandbox sh -ec 'mkdir /made; touch /usr/made || echo refused'
}

@test "with an overlay root, the root and an image take writes, which are counted and discarded" {
	refuses "Read-only" rt sandbox mkdir /made
	profile '{"root": "overlay"}'
	overlay_root
	exits 0 request 'mkdir /made'
	holds '.exit_code == 0'
	refuses 'wasm cannot honour*overlay' rt sandbox --isolation wasm true
}

@test "without root, an overlay root takes writes" {
	without_root
	rootless_profile '{"root": "overlay"}'
	overlay_root
}

@test "the engine's network is refused, unless rules replace it" {
	profile '{"network": "engine"}'
	refuses '"network": "engine"' rt sandbox true
	refuses '"network": "engine"' rt batch </dev/null
	refuses '"network": "engine"' rt serve --socket socket
	rt sandbox --deny example.test true
}

@test "a range of ids is refused without root" {
	without_root
	rootless_profile '{"tenant_controls": ["user-namespace"]}'
	refuses '"user-namespace", which needs root' rt sandbox true
}

@test "a limit that the profile switches off does not get the command's default" {
	local look='head -c 11M /dev/zero; stat -fc "%b %c" /sandbox >&2'
	exits 137 rt sandbox sh -c "$look"
	profile '{"limits": {"output": "none", "inodes": "none"}}'
	rt sandbox sh -c "$look" >out 2>sizes
	prints $((11 << 20)) stat -c %s out
	differ "$(<sizes)" "16384 32768"
	profile '{"limits": {"disk": "none"}}'
	rt sandbox fallocate -l 65M file
}

@test "the profile's memory and timeout are a request's defaults" {
	local hog='python3 -c "b\"x\" * (100 << 20)"'
	exits 0 request "$hog"
	holds '.exit_code == 0'
	profile '{"limits": {"memory": "64M"}}'
	exits 0 request "$hog"
	holds '.verdict == "memory_limit"'
	exits 0 request "$hog" '{"memory_limit_mb": 200}'
	holds '.exit_code == 0'

	profile '{"limits": {"timeout": 100, "memory": "2G"}}'
	exits 0 request true '{"timeout_seconds": 100, "memory_limit_mb": 2048}'
	holds '.exit_code == 0'
	exits 0 request true '{"timeout_seconds": 101}'
	holds '.error | test("to 100")'
}
