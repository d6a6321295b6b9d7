# The container's process: user, environment, limits, priorities and descriptors.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers

PROFILE=oci

@test "user, groups, umask, directory and environment are as asked" {
	echo 'five:x:5:6::/home/five:/bin/sh' >"$ROOTFS/etc/passwd"
	config '.process += {user: {uid: 5, gid: 6, additionalGids: [7, 8], umask: 63}, cwd: "/made/here"}
		| .process.env += ["A=one two", "EMPTY="]'
	LEAK=leak prints "5 6 7 8 0077 /made/here one two set /home/five" \
		inside 'id -u; id -G; umask; pwd; echo $A ${EMPTY+set} $LEAK $HOME'
}

@test "the caller's umask reaches neither the process nor its mount points" {
	config 'mount("tmpfs"; "/a/b"; "") | user(1000)'
	script 'umask; stat -c %a /a /dev/null'
	prints "0022 755 666" bash -c 'umask 077; exec "$@"' - "${RT[@]}" run -b "$B" c
}

@test "each set of capabilities is as asked" {
	config 'user(1000) | .process.capabilities = {bounding: ["CAP_CHOWN", "CAP_KILL", "CAP_SETUID"],
		permitted: ["CAP_CHOWN", "CAP_KILL"], inheritable: ["CAP_CHOWN", "CAP_KILL"], ambient: ["CAP_KILL"]}'
	prints "0000000000000021 0000000000000020 0000000000000020 00000000000000a1 0000000000000020" \
		inside "$(status_fields CapInh CapPrm CapEff CapBnd CapAmb)"
}

@test "rlimits are as asked, and an unknown or repeated one is refused" {
	config '.process.rlimits = [{type: "RLIMIT_NOFILE", soft: 100, hard: 200},
		{type: "RLIMIT_CORE", soft: 0, hard: 0}, {type: "RLIMIT_CPU", soft: 30, hard: 40}]'
	prints "100 200 0 30 40" inside 'ulimit -Sn; ulimit -Hn; ulimit -Hc; ulimit -St; ulimit -Ht'
	config '.process.rlimits[1].type = "RLIMIT_NOFILE"'
	create_fails "rlimits"
	config '.process.rlimits[1].type = "RLIMIT_NOSUCH"'
	create_fails "rlimits*RLIMIT_NOSUCH"
}

@test "scheduler, I/O priority, personality, memory policy and OOM score reach init and exec" {
	config '.process += {scheduler: {policy: "SCHED_BATCH", nice: 19}, oomScoreAdj: 789,
			ioPriority: {class: "IOPRIO_CLASS_BE", priority: 6}}
		| .linux.personality = {domain: "LINUX32"} | .linux.memoryPolicy = {mode: "MPOL_BIND", nodes: "0"}'
	local look='probe tuning | cut -d" " -f1-5; cat /proc/self/oom_score_adj'
	local wanted="policy=3 nice=19 io=2/6 personality=8 memory=2 789"
	prints "$wanted" inside "$look"
	script 'exec sleep 1000'
	start
	prints "$wanted" rt exec c sh -c "$look"
}

@test "execCPUAffinity pins exec, and not init" {
	local all first
	all=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status) first=${all%%[-,]*}
	config ".process.execCPUAffinity = {final: \"$first\"}"
	start
	prints "$first" rt exec c sh -c "$(status_fields Cpus_allowed_list)"
	prints "$all" awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$(state_of pid)/status"
}

@test "each container has its own session keyring, unless --no-new-keyring" {
	local own
	own=$("$ROOTFS/bin/probe" tuning | cut -d' ' -f6)
	differ "$(inside 'probe tuning | cut -d" " -f6')" "$own"
	prints "$own" inside 'probe tuning | cut -d" " -f6' --no-new-keyring
}

@test "--preserve-fds passes that many descriptors to run, create and exec" {
	echo three >three && echo four >four
	local look='cat <&3; cat <&4 || echo closed'
	script "$look"
	prints "three closed" bash -c '"$@" 3<three 4<four' - "${RT[@]}" run -b "$B" --preserve-fds 1 c

	script "$look; exec sleep 1000"
	create c --preserve-fds 2 3<three 4<four
	rt start c
	eventually grep -q four c.out
	prints "three four" bash -c '"$@" 3<three 4<four' - "${RT[@]}" exec --preserve-fds 2 c sh -c "$look"
	refuses "descriptor 4 is not open" bash -c '"$@" 3<three 4<&-' - "${RT[@]}" exec --preserve-fds 2 c true
}

@test "--pidfd-socket gets a pidfd of init, or of the exec" {
	receiver pidfd
	create c --pidfd-socket "$T/pidfd.sock"
	wait $!
	prints "standard $(state_of pid)" cat pidfd.out

	rm pidfd.sock
	receiver pidfd
	exits 0 rt exec -d --pid-file pid --pidfd-socket "$T/pidfd.sock" c sleep 999
	wait $!
	prints "setns $(<pid)" cat pidfd.out
}

@test "a script whose interpreter is missing says so" {
	printf '#!/nosuch\n' >"$ROOTFS/bin/broken"
	chmod +x "$ROOTFS/bin/broken"
	config 'args("broken")'
	refuses "no such file or directory*interpreter" rt run -b "$B" c
}
