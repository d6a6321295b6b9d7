#!/usr/bin/env bats
# checkpoint and restore, through CRIU.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

# A container that counts in $T/data/count, and reports on itself when it finds $T/data/ask.
start_counting() {
	mkdir "$T/data"
	config 'every_capability | bind(own("data"); "/data") | mount("cgroup"; "/sys/fs/cgroup"; "ro")'
	script 'while echo $((i += 1)) >>/data/count; do
		[ ! -e /data/ask ] || { probe refused ptrace; probe connect 192.0.2.1 80; rm /data/ask; } >/data/answer
		sleep 0.2
	done'
	rt run --detach --bundle "$B" c </dev/null >>"$T/c.out" 2>&1
	eventually counted_past 1
}

counted_past() {
	[[ -e $T/data/count ]] && (($(wc -l <"$T/data/count") > $1))
}

restore() {
	rt restore --detach --bundle "$B" --image-path "$T/images" c </dev/null >>"$T/c.out" 2>&1 ||
		fail "$(cat "$T/c.out" "$T/images/restore.log")"
}

@test "checkpoint: a counting process resumes, still filtered, sealed and limited" {
	start_counting
	local protections='grep -E "^(Cap|NoNewPrivs|Seccomp:)" /proc/1/status; ls /sys/class/net
		cut -d" " -f2,4 /proc/mounts | cut -d, -f1 | sort; cat /proc/1/attr/current /proc/1/cgroup; true'
	local before stopped_at
	before=$(rt exec c sh -c "$protections" 2>&1)
	exits 0 rt checkpoint --image-path "$T/images" c
	refuses "does not exist" rt state c
	stopped_at=$(wc -l <"$T/data/count")

	restore
	eventually counted_past $((stopped_at + 1))
	equal "$(head -n $((stopped_at + 2)) "$T/data/count")" "$(seq $((stopped_at + 2)))"
	equal "$(rt exec c sh -c "$protections" 2>&1)" "$before"
	prints 512 cat "$(cgroup_of pids)/pids.max"

	touch "$T/data/ask"
	eventually test ! -e "$T/data/ask"
	prints "ptrace ENOSYS ENETUNREACH" cat "$T/data/answer"
}

@test "checkpoint: one made under a weaker profile is refused, and the container can go on" {
	PROFILE=build start_counting
	exits 0 rt checkpoint --leave-running --image-path "$T/images" c
	has_status running
	refuses 'made under the profile "build", with more capabilities' \
		rt restore --detach --bundle "$B" --image-path "$T/images" other
	rm "$T/images/sbx.json"
	refuses "only a checkpoint that sbx-runtime made" \
		rt restore --detach --bundle "$B" --image-path "$T/images" other
}
