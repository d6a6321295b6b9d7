# Docker's Python SDK, with the options that hardening guides give.
# shellcheck disable=SC2016

load helpers

sdk() {
	"$SBX_SDK_PYTHON" "$PAYLOAD/sdk.py" "$IMAGE" "$LABEL" "$@"
}

@test "sdk: a script's streams and status come back" {
	prints '{"status": 3, "timed_out": false, "stdout": "out\n", "stderr": "err\n"}' \
		sdk 120 'echo out; echo err >&2; exit 3'
}

@test "sdk: each option is in force, and so is the profile" {
	run -0 sdk 120 '
		cd /sys/fs/cgroup
		cat memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us | cut -d " " -f 1
		touch /new 2>&1
		cp /bin/busybox /tmp/echo && /tmp/echo executable
		df -m /tmp | awk "/tmpfs/ { print \$2 }"
		probe '"$(host_namespaces | xargs)"
	same "$(jq -r .stdout <<<"$output")" $((256 << 20)) 50000 \
		"touch: /new: Read-only file system" executable 64 "open: nothing"
}

@test "sdk: a script is killed on a timeout, and what it wrote is kept" {
	prints '{"status": 137, "timed_out": true, "stdout": "begun\n", "stderr": ""}' \
		sdk 5 'echo begun; sleep 1000 & wait'
}
