# A workspace's life, and what nothing inside it can do to that.
# shellcheck disable=SC2016,SC2034,SC2154
# bats file_tags=levels
load helpers
load sandbox_helpers
load workspace_helpers

lasts() {
	prints "" ws start w -e GREETING=hello
	within 'echo one >a; chmod 751 a; touch -d 2001-02-03 a; echo two >/tmp/b; sleep 1000 &'
	prints "one two 751 2001-02-03 hello" within 'cat a /tmp/b; stat -c %a a; date -I -r a; echo $GREETING'
	running "sleep 1000"
	exits 0 ws list --json
	holds 'map({name, state}) == [{name: "w", state: "running"}]'
	refuses '"w" already exists' ws start w

	prints "" ws stop w
	no_workspace
	nothing_left
	refuses 'does not exist' within true
	refuses 'does not exist' ws stop w
	ws start w
	prints "" within 'ls -A . /tmp | grep -v "^$\|:$" || true'
}

@test "files, modes, times and processes last from one command to the next, until stop" {
	lasts
}

# bats test_tags=process
@test "they do so without root" {
	without_root
	lasts
}

@test "it is confined as a sandbox is" {
	local look
	look="id; $(status_fields CapBnd CapEff NoNewPrivs Seccomp); cut -d: -f1 /proc/net/dev; ls /proc/self/fd; env | sort"
	ws start w
	exits 0 rt sandbox sh -ec "$look"
	equal "$(within "$look")" "$output"
	refuses "not permitted" within 'unshare -U true'
	refuses "@(Read-only${SBX_LEVEL:+|Permission denied})" within 'touch /usr/x'
}

@test "start leaves nothing behind when it fails, and holds none of its caller's streams" {
	local name
	for name in "" .hidden a/b "a b" "$(printf 'x%.0s' {1..129})"; do
		refuses "invalid name" ws start -- "$name"
	done
	exits 125 ws start w --bind "$T/missing"
	refuses "--idle-timeout" ws start w --idle-timeout soon
	refuses "expected *HOSTPORT:PORT" ws start w --publish 80
	no_workspace
	nothing_left
	holds '.name == "w" and .workdir == "/sandbox"' "$(ws start w --json 2>&1)"
}

@test "it ends when it has been idle, but not while a call is open, or at its timeout" {
	ws start w --idle-timeout 2
	prints survived within 'sleep 2.5; echo survived'
	eventually no_workspace
	exits 0 ws start w --json --timeout "$(at_process && echo 0.3 || echo 10)" # the backend's start counts
	eventually no_workspace
	exits 0 rt report "$(jq -r .container <<<"$output")"
	holds '.verdict == "timeout"'
	nothing_left
}

@test "a profile caps the idle timeout and where ports are published" {
	profile '{"max_limits": {"idle_timeout": "10m"}, "publish": "loopback"}'
	refuses "allows at most 600s" ws start w --idle-timeout none
	refuses '"publish": "loopback"' ws start w --publish 0.0.0.0:8080:80
	ws start w --publish 8080:80
	holds '.limits.idle_timeout_ms == 600000' "$(ws status w)"
	profile '{"publish": "none"}'
	refuses '"publish": "none"' ws start other --publish 8081:80
}

is_paused() {
	[[ $(ws list --json | jq -r '.[0].state') == paused ]]
}

@test "an expiry can be moved, and stops or pauses it" {
	ws start w
	call '{"op": "update", "expires_in_ms": 500000, "labels": {"team": "a"}}'
	holds '.labels == {team: "a"} and .expires_at_ms > now * 1000 + 400000' "$(ws status w)"
	call '{"op": "update", "expires_in_ms": 1, "on_expiry": "pause"}'
	eventually is_paused
	ws resume w
	holds '.labels == {team: "a"} and .expires_at_ms == null' "$(ws status w)"
	call '{"op": "update", "expires_in_ms": 1, "on_expiry": "stop"}'
	eventually no_workspace
}

@test "pause freezes its processes, and stop ends a paused one" {
	local before
	mkdir -m 777 shared
	ws start w --bind shared:/shared
	within '(while :; do echo >>/shared/ticks; sleep 0.01; done) &'
	eventually test -s shared/ticks
	ws pause w
	before=$(wc -c <shared/ticks)
	refuses "is paused; resume it" within true
	refuses "already paused" ws pause w
	is_paused
	equal "$(wc -c <shared/ticks)" "$before"
	ws resume w
	within "while [ \$(wc -c </shared/ticks) -le $before ]; do sleep 0.01; done"
	ws pause w
	ws stop w
	nothing_left
}

@test "status shows usage and refusals while it runs" {
	ws start w --memory 64m --pids 32
	within 'head -c 8M /dev/zero >file; unshare -U true || true; sleep 1000 &' 2>/dev/null
	exits 124 ws exec w --timeout 0.1 sleep 10
	exits 0 ws status w
	holds '.now.disk_bytes >= 8388608 and .now.processes >= 1 and .usage.cpu_ms > 0'
	holds '.limits.memory_bytes == 67108864 and .limits.disk_bytes == 4294967296'
	holds '.execs_ended.timeout == 1'
	! at_process || holds '.denied == [{kind: "syscall", name: "unshare", count: 1}]'
}

signals_do_not_end_it() {
	ws start w
	within 'echo kept >file; sleep 1000 &'
	within 'for s in KILL STOP TERM INT HUP SEGV URG IO; do kill -s $s 1; done'
	if [[ ${SBX_LEVEL:-} != gvisor ]]; then
		within 'kill -9 -1'
	else
		# This kills the command's parent, and then the command.  A child that it forked meanwhile
		# would stay, as any background process does.
		exits 137 within 'kill -9 -1; exec sleep 1001'
	fi
	eventually not_running "sleep 100[01]"
	prints kept within 'cat file'
}

@test "no signal from inside ends it" {
	signals_do_not_end_it
}

# bats test_tags=process
@test "none does without root" {
	without_root
	signals_do_not_end_it
}

# bats test_tags=process
@test "a memory hog is killed and never init, even if the kernel would prefer init" {
	local id init
	ws start w --memory 64m --ro-bind "$ROOTFS/bin/probe:/bin/probe"
	id=$(ws status w | jq -r 'select(.limits.memory_bytes == 67108864) | .container')
	init=$(state_of pid "$id")
	echo 1000 >"/proc/$init/oom_score_adj"
	within 'head -c 4M /dev/zero >/dev/shm/held; sleep 1000 &'
	exits 0 ws exec w --json probe hog 100
	holds '.verdict == "memory_limit" and .container_limit'
	refuses "No space left" within 'cat /dev/zero >/dev/shm/full'
	prints "" within 'rm /dev/shm/full'

	# The control: an init that is under the limit is the one to die.
	local root=/sys/fs/cgroup sleeper
	! is_hybrid || root+=/memory
	sleeper=$(grep -E '^0::|:memory:' "/proc/$(pgrep -fx 'sleep 1000')/cgroup" | sort | tail -n 1)
	echo "$init" >"$root${sleeper##*:}/cgroup.procs"
	capture ws exec w probe hog 100
	eventually no_workspace
}

@test "a fork bomb stops at the limit, and kill clears it" {
	local id
	ws start w --pids 24
	holds '.limits.processes == 24' "$(ws status w)"
	id=$(ws exec w --background -- python3 -c 'import os, time
while True:
    try: os.fork() or os.setsid()
    except OSError: time.sleep(0.05)')
	eventually refuses "limit of processes" within true
	! at_process || holds '.limits_hit == ["pids"]' "$(ws status w)"
	ws kill w "$id"
	eventually within true
}

wakeups() {
	local pid
	for pid in $(pgrep -x 'sbx-(workspace|monitor|init)'); do
		grep -h ^voluntary_ctxt_switches "/proc/$pid/status"
	done
}

is_at_rest() {
	local before
	before=$(wakeups)
	sleep 0.3
	[[ $before && $(wakeups) == "$before" ]]
}

# bats test_tags=process
@test "an idle workspace never wakes up, while one with a process is watched" {
	ws start w
	within true
	eventually is_at_rest
	within 'sleep 1000 &'
	exits 1 is_at_rest
}

@test "a malformed call is refused, and disturbs nothing" {
	ws start w
	refuses "*NOT*SUP*does not know" call '{"op": "dance"}'
	refuses "EINVAL*timeout" call '{"op": "exec", "args": ["true"], "timeout": 1}'
	refuses 'EINVAL*needs "args"' call '{"op": "exec"}'
	refuses "EINVAL*timeout_ms" call '{"op": "exec", "args": ["true"], "timeout_ms": -5}'
	refuses "EINVAL*NAME=value" call '{"op": "exec", "args": ["true"], "env": ["HOME"]}'
	refuses "EINVAL" call '[1'
	refuses "EPROTO" call --raw "" <<<"GET / HTTP/1.1 and so on"
	refuses "EPROTONOSUPPORT" call --raw "" < <(printf 'SBXP\2\0\62\0\0\0\0\0\0\0\0\0')
	refuses "EMSGSIZE" call --raw "" < <(printf 'SBXP\1\0\62\0\0\0\0\0\0\0\0\177')
	refuses "ECONNRESET" call --raw "" < <(printf 'SBXP\1\0\62\0\0\0\0\0\100\0\0\0{')
	prints alive within 'echo alive'
}

@test "it outlives an upgrade of the runtime" {
	mkdir bin
	cp "$SBX_TESTS"/bin/sbx-* bin
	RT[0]=$T/bin/sbx-runtime
	ws start w
	within 'echo kept >file'
	rm bin/*
	cp "$RUNTIME" bin
	prints kept ws cp w:file -
	prints kept within 'cat file'
}
