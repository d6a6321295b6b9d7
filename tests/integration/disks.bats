# sandbox --disk: when the files are on the host's disk, and what bounds them there.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load image_helpers

TYPE='stat -f -c %T /sandbox'

# Prints the loop devices whose file is in this test's directory for disks.
loops() {
	grep -ls "^$SBX_DISK_DIR/" /sys/block/loop*/loop/backing_file || true
}

no_loops() {
	[[ -z $(loops) ]]
}

@test "a disk past a quarter of the memory is on the host's disk" {
	prints tmpfs boxed "$TYPE"
	prints tmpfs boxed "$TYPE" --disk 128m
	prints ext2/ext3 boxed "$TYPE" --disk 129m
	prints tmpfs boxed "$TYPE" --disk 129m --memory 1g
	prints ext2/ext3 boxed "$TYPE" --disk 1g --memory none
	prints tmpfs boxed "$TYPE" --memory 64m
	prints "" boxed 'ls -A /sandbox; ls -A /tmp; ls -d /lost+found 2>/dev/null; true' --disk 1g
	no_loops
}

# bats test_tags=levels
@test "files on the host's disk do not count as memory" {
	local write='dd if=/dev/zero of=big bs=1M count=300 2>/dev/null; wc -c <big'
	prints 314572800 boxed "$write" --memory 64m --disk 1g
	# With exec, the run ends whichever process the kernel chooses to kill.
	exits 0 boxed 'exec dd if=/dev/zero of=/dev/shm/big bs=1M count=300' --memory 64m --disk 1g --json
	holds '.verdict == "memory_limit"'
}

# bats test_tags=levels
@test "the quota stops a writer at the size that was asked for, and the result says so" {
	image one '{}'
	for options in "--rootfs $ROOTFS" "--image one"; do
		# shellcheck disable=SC2086
		exits 0 boxed 'cat /dev/zero >/tmp/big; wc -c </tmp/big' --memory 64m --disk 50m --json $options
		holds '(.stderr | contains("No space left")) and (.limits_hit | index("disk") != null)'
		holds '.stdout | tonumber | . > 49.5 * 1048576 and . < 50.5 * 1048576'
	done
	exits 0 boxed 'head -c 40000000 /dev/zero >big' --memory 64m --disk 50m --json
	holds '.exit_code == 0 and (.limits_hit // [] | index("disk") | not)'
	exits 0 boxed 'i=0; while : >$((i += 1)); do :; done' --disk 1g --inodes 500 --json
	holds '(.stderr | contains("No space left")) and .limits_hit == ["disk"]'
}

@test "an image has 4 GiB unless told otherwise, within the profile's maximum" {
	image one '{}'
	local size='echo $(($(stat -f -c "%a * %S" /) / 100000000))'
	prints 42 boxed "$size" --image one
	profile '{"max_limits": {"disk": "1GiB"}}'
	prints 10 boxed "$size" --image one
	refuses 'allows at most 1GiB' boxed true --image one --disk none
}

@test "a disk takes only what is written, and is gone when the runtime is killed" {
	background "${RT[@]}" sandbox --disk 100g -- sh -c 'echo ready; sleep 1000' >out
	local pid=$!
	eventually grep -q ready out
	differ "$(loops)" ""
	equal "$(ls -A "$SBX_DISK_DIR")" ""
	kill -KILL "$pid"
	eventually no_loops
	rt gc
}

@test "--disk none is a directory on the host's disk, which gc removes after a crash" {
	exits 0 boxed 'mkdir -m 0 shut; head -c 100000000 /dev/zero >big' --disk none --memory 64m
	equal "$(ls -A "$SBX_DISK_DIR")" ""

	background "${RT[@]}" sandbox --disk none -- sh -c 'touch left; echo ready; sleep 1000' >out
	local pid=$!
	eventually grep -q ready out
	exits 0 rt gc
	differ "$(find "$SBX_DISK_DIR" -name left)" ""
	kill -KILL "$pid"
	eventually no_process_left
	exits 0 rt gc
	contains "$output" disk
	equal "$(ls -A "$SBX_DISK_DIR")" ""
}

@test "where the host's disk can have no quota, the files stay in memory, and the runtime says so" {
	mount --bind /dev/null /dev/loop-control
	host_mounts+=(/dev/loop-control)
	prints "tmpfs 262144" boxed 'stat -f -c "%T %b" /sandbox' --disk 1g
	contains "$stderr" 'kept in memory*loop device*--disk none'

	become_nobody
	prints "tmpfs 262144" boxed 'stat -f -c "%T %b" /sandbox' --disk 1g "${NO_LIMITS[@]}"
	contains "$stderr" 'kept in memory*needs root*--disk none'
	prints "$(stat -f -c %T "$DATA")" boxed "$TYPE" --disk none "${NO_LIMITS[@]}"
	equal "$stderr$(ls -A "$SBX_DISK_DIR")" ""
}

# bats test_tags=levels
@test "a snapshot is saved from a disk, and started on one" {
	exits 0 boxed 'mkdir d; echo one >d/f' --disk 1g --save s
	exits 0 boxed 'mv d e; echo two >>e/f' --disk 1g --from s --save s
	prints "e one two" boxed 'ls; cat e/f' --from s
	prints "e one two" boxed 'ls; cat e/f' --from s --disk none
}
