# The image command: what a pull stores, what it refuses, and what a removal keeps.
# shellcheck disable=SC2016,SC2034,SC2153,SC2030,SC2031,SC2154
load image_helpers

# refused GLOB LAYER...: asserts that the image is refused with that message, and leaves nothing.
refused() {
	layout bad '{}' "${@:2}"
	refuses "$1" rt image pull "oci:$T/bad:latest"
	store_is_empty
}

@test "an image is listed under its name, and removed by it" {
	image one '{}'
	exits 0 rt image list --json
	holds 'length == 1 and .[0].name == "one" and (.[0].digest | test("^sha256:[0-9a-f]{64}$"))'
	holds '.[0].bytes > 1000000'
	exits 0 rt image list
	contains "$output" 'NAME*DIGEST*SIZE*one*MiB'
	exits 0 rt image remove one:latest
	store_is_empty
	refuses 'no image "one"' rt image remove one
	refuses 'expected `pull SOURCE' rt image pull
	refuses 'printable' rt image pull "oci:$T/one" --name $'a\033[2J'
}

@test "an absent image is pulled for a run, and a relative path names it by its absolute one" {
	layout here '{}' "$BASE" 'file("which", "first")'
	prints first boxed 'cat /which' --image oci:here:latest
	mkdir sub
	layout sub/here '{}' "$BASE" 'file("which", "second")'
	cd sub
	prints second boxed 'cat /which' --image oci:here:latest
	rm -r here
	prints second boxed 'cat /which' --image "oci:$T/sub/here"
	exits 125 boxed true --image oci:missing
	contains "$stderr" 'pull oci:missing*no such file'
}

@test "layers apply in order: whiteouts, opaque directories, and each compression" {
	image one '{}' \
		'directory("d"); file("d/old"); directory("e"); file("e/old"); file("gone"); file("f", "1")
directory("g"); file("g/old")' \
		'directory("d"); file("d/new"); file("d/.wh..wh..opq"); file(".wh.e"); file(".wh.gone"); zstd()' \
		'file("f", "2"); file(".wh.g"); directory("g"); file("g/new"); file(".wh.f"); plain()' ''
	prints "/d/new /g/new 2" boxed 'ls -d /d/* /e /gone /g/* /.wh* 2>/dev/null; cat /f' --image one
}

@test "owners, modes, times, links, names and file capabilities are the image's" {
	image one '{}' 'file("a", "x", uid=5, gid=7, mode=0o6750); hardlink("b", "a")
symlink("c", "/nowhere"); file("big", uid=70000, gid=70000)
directory("n", 0o555); file("n/e\u0301" + "n" * 120); file("n/\udcff")
file("ping", xattrs={"security.capability": bytes([1, 0, 0, 2, 0, 32] + [0] * 14), "user.k": b"v"})'
	prints "5 7 6750 2 1000000000 /nowhere 65534 555 65cc816e ff0a" boxed \
		'stat -c "%u %g %a %h %Y" /b; readlink /c; stat -c %u /big; stat -c %a /n
		ls -d /n/e* >/dev/null && cd /n && for n in *; do echo "$n" | head -c 4 | xxd -p; done' \
		--image one
	prints "['security.capability', 'user.k'] 0100000200200000" python3 -c 'import os, sys
print(sorted(os.listxattr(sys.argv[1])), os.getxattr(sys.argv[1], "security.capability")[:8].hex())' \
		"$SBX_IMAGE_DIR"/layers/*/files/ping
}

@test "the last entry of a directory gives its mode" {
	image one '{}' 'directory("d", 0o700); file("d/f"); directory("d", 0o1777)'
	prints 1777 boxed 'stat -c %a /d' --image one
}

@test "a layer cannot instruct overlayfs through an attribute" {
	image one '{}' 'directory("d"); file("d/old")' \
		'directory("d", xattrs={"user.overlay.opaque": b"y", "trusted.overlay.opaque": b"y"})'
	prints old boxed 'ls /d' --image one
}

@test "images share their layers, and a stored layer is not fetched again" {
	image one '{}' 'file("one")'
	layout two '{}' "$BASE" 'file("two")'
	local base
	base=$(find two/blobs -type f -size +500k)
	mv "$base" base.blob
	rt image pull oci:two:latest --name two
	equal "$(count layers)" 3
	rt image remove one
	equal "$(count layers)" 2
	prints /two boxed 'ls /two' --image two

	rt image remove two
	refuses 'no such file' rt image pull oci:two:latest
	store_is_empty
}

@test "pulling a name again replaces its image, and removes the old one" {
	image one '{}' 'file("v", "1")'
	image one '{}' 'file("v", "2")'
	prints 2 boxed 'cat /v' --image one
	equal "$(count images) $(count layers)" "1 2"
}

@test "an image in use survives its removal, and gc clears it afterwards" {
	image one '{}' 'file("late", "still here")'
	mkdir signals
	background boxed 'echo ready; until [ -e /s/go ]; do sleep 0.02; done; cat /late' \
		--image one --ro-bind signals:/s >out
	eventually grep -q ready out
	rt image remove one
	exits 0 rt gc
	equal "$(count names) $(count images)" "0 1"
	touch signals/go
	wait "$!"
	contains "$(<out)" 'still here'
	exits 0 rt gc
	contains "$output" image
	store_is_empty
}

@test "pulls at once leave one whole copy" {
	layout one '{}' "$BASE" 'file("f", "whole")'
	local pids=() pid
	for name in a b a c; do
		rt image pull oci:one:latest --name "$name" 3>&- &
		pids+=("$!")
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	equal "$(count names) $(count images) $(count layers) $(count tmp)" "3 1 2 0"
	prints whole boxed 'cat /f' --image c
}

@test "no link and no .. in a layer reaches the host" {
	plant_canary
	local c=$T/canary up=../../../../../../../../..
	refused 'could lead out of the image' "file('$up$c/file', 'dead')"
	refused 'could lead out of the image' "hardlink('h', '$up$c/file')"
	refused 'layer 1: h: ' "hardlink('h', '$c/file')"
	refused 'layer 1: l/file' "symlink('l', '$c'); file('l/file', 'dead')"
	refused 'layer 1: l/file' "symlink('l', '$up$c'); file('l/file', 'dead')"
	refused 'names no file' 'file("d/.wh...")'

	# These succeed, within the layer.
	image one '{}' "symlink('l', '$c'); file('l/.wh.file'); symlink('m', '$c/file'); file('m', 'dead')
file('$c/file', 'inside')" "symlink('k', '$c')" "file('k/file', 'dead')"
	canary_lives
	prints inside boxed "cat $c/file" --image one
}

@test "device nodes in a layer are left out" {
	image one '{}' 'device("disk", 254, 0); file("after")'
	prints /after boxed 'ls /after /disk 2>/dev/null; true' --image one
	equal "$(find "$SBX_IMAGE_DIR" -type b)" ""
}

@test "a layer that is not what the image says is refused" {
	local zeros
	zeros=$(printf '0%.0s' {1..64})
	refused "layer 2: its digest is sha256:*but the image says sha256:$zeros" \
		'file("good")' "file('f'); claim_digest('sha256:$zeros')"
	refused 'expected a SHA-256' 'file("f"); claim_digest("sha256:../../names")'
	refused 'layer 1: *runcated' 'file("f", "x" * 100000); truncate(5000)'

	layout bad '{}' 'file("f", "x" * 100000); plain()'
	sed -i s/xxxx/xxxy/ "$(find bad/blobs -type f -size +50k)"
	refuses 'igest did not match' rt image pull oci:bad:latest
	store_is_empty
}

@test "an image past a limit is refused" {
	refused 'huge: the image is larger than the limit*SBX_IMAGE_MAX_SIZE' 'header_only("huge", 1 << 50)'
	refused 'the path is longer than 4095' 'file("d/" * 3000)'
	local layers
	mapfile -t layers < <(seq -f 'file("%g")' 128)
	refused '128 layers, and the limit is 127' "${layers[@]}"

	export SBX_IMAGE_MAX_SIZE=1MiB
	refused 'larger than the limit' 'for i in range(20): file(str(i), bytes(100000))'
	refused 'larger than the limit' 'for i in range(3000): directory(str(i))'
	refused 'larger than the limit' 'file("a", bytes(700000))' 'file("b", bytes(700000))'
	refused 'larger than the limit' 'file("a", bytes(2000000)); plain()'
	layout good '{}' 'file("a", bytes(700000))'
	exits 0 rt image pull oci:good
}

@test "a pull leaves the host some free space" {
	host_mount -t tmpfs -o size=200m,mode=700 small "$T/small"
	SBX_IMAGE_DIR=$T/small refused 'less than 256MiB of the disk is free' 'file("f")'
	host_mount -t tmpfs -o size=1g,nr_inodes=11000,mode=700 few "$T/few"
	SBX_IMAGE_DIR=$T/few refused 'fewer than 10000 inodes' 'for i in range(9): file(f"{i}/" + "d/" * 200)'
}

@test "an image of the most layers runs" {
	local layers
	mapfile -t layers < <(seq -f 'file("n/%g"); plain()' 126)
	image deep '{}' "${layers[@]}"
	prints 126 boxed 'ls /n | wc -l' --image deep
}

@test "layers are unpacked with no privilege on the host" {
	layout one '{}' 'file("f")'
	exits 0 strace -f -o trace -e trace=chroot,seccomp,setresuid,clone3,fchown,openat \
		-E ASAN_OPTIONS=detect_leaks=0 "${RT[@]}" image pull oci:one
	local pid
	pid=$(awk '/openat\(.*"f", O_WRONLY/ { print $1 }' trace)
	contains "$(grep "^$pid " trace | tr -d '\n')" 'setresuid(0*chroot("."*seccomp(SECCOMP_SET_MODE_FILTER*"f"'
	contains "$(grep clone3 trace)" 'CLONE_NEWUSER|CLONE_NEWPID|CLONE_NEWNET'
}

@test "progress shows on a terminal only" {
	layout one '{}' 'file("f")'
	exits 0 command script -qec "stty cols 100 rows 30; ${RT[*]} image pull oci:one" /dev/null
	contains "$output" 'Copying blob*Unpacking layer 1 of 1'
	rt image remove oci:one
	exits 0 rt image pull oci:one
	equal "$output$stderr" ""
}

@test "a store of a later format is refused, and left as it is" {
	image one '{}'
	echo '{"version": 2}' >"$SBX_IMAGE_DIR/store.json"
	refuses 'later sbx-runtime' rt image list
	refuses 'later sbx-runtime' rt image remove one
	refuses 'later sbx-runtime' rt gc
	refuses 'later sbx-runtime' boxed true --image one
	equal "$(count names) $(count layers)" "1 1"
}

@test "without skopeo, a pull says what to install" {
	hide_program skopeo
	refuses 'install skopeo' rt image pull oci:one
}
