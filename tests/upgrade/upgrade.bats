# What an earlier release, $SBX_EARLIER_RUNTIME, has created or offered works with this build.
# shellcheck disable=SC2034,SC2154

load ../integration/helpers

HERE=$BATS_TEST_DIRNAME/../integration

# earlier HELPER...: runs a helper such as `start` with the earlier release as the runtime.
earlier() {
	local -a RT=("$SBX_EARLIER_RUNTIME" --root "$STATE" --policy "$POLICY")
	"$@"
}

@test "a running container is entered, updated, paused, killed, reported and deleted" {
	earlier start
	has_status running
	prints inside rt exec c echo inside
	prints "ptrace EPERM" rt exec c probe refused ptrace
	rt update --memory 100m c
	equal "$(limit_of memory)" $((100 << 20))
	rt pause c
	rt resume c
	rt kill c KILL
	eventually has_status stopped
	exits 0 rt report c
	holds '.verdict == "signaled" and [.denied[].name] == ["ptrace"]'
	rt delete c
	nothing_left
}

@test "its monitor enforces an exec's timeout and memory limit" {
	earlier start
	exits 137 rt exec --timeout 0.2 c sleep 1000
	contains "$stderr" "raise it with --timeout"
	exits 137 rt exec --memory 48m c probe hog 100
	prints ok rt exec --memory 48m c probe hog 10
	rt delete --force c
	exits 0 rt report c
	holds '.execs_ended == {timeout: 1, memory_limit: 1}'
}

@test "what its monitor cannot enforce is refused, and nothing is run" {
	earlier start
	refuses "an earlier sbx-runtime" rt exec --cpu-time 1 c touch /ran
	refuses "an earlier sbx-runtime" rt exec --max-output 1k c touch /ran
	exits 255 rt exec --json c touch /ran
	holds '.error | contains("an earlier sbx-runtime")'
	[[ ! -e $ROOTFS/ran ]]
}

@test "a created container is entered and started, and a failure of its start is told" {
	script 'echo started'
	earlier create
	prints inside rt exec c echo inside
	rt start c
	eventually grep -q started c.out

	config '.hooks.startContainer = [{path: "/bin/sh", args: ["sh", "-c", "echo why; exit 3"]}]'
	earlier create failing
	refuses "startContainer*status 3*why" rt start failing
}

@test "a created container's seccomp listener reaches its agent" {
	config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", listenerPath: own("agent.sock"),
		syscalls: [{names: ["sched_yield"], action: "SCMP_ACT_NOTIFY"}]}'
	script 'probe yield; exec sleep 1000'
	receiver agent
	earlier create
	rt start c
	eventually grep -q EMEDIUMTYPE c.out
}

@test "a running sandbox is entered and killed" {
	background earlier rt sandbox --json -- sleep 1000 >result
	local pid=$! id
	running() { id=$(rt list --quiet) && has_status running "$id"; }
	eventually running
	prints 65532 rt exec "$id" id -u
	rt kill "$id" KILL
	wait "$pid"
	holds '.verdict == "signaled"' "$(<result)"
}

@test "snapshots and reports open" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	earlier rt sandbox --save base -- sh -c 'mkdir d; echo kept >d/a; ln d/a b; echo too >/tmp/c'
	prints "kept kept too" rt sandbox --from base --save next -- cat d/a b /tmp/c
	prints "kept too" rt sandbox --from next -- cat d/a /tmp/c
	exits 0 rt snapshot list --json
	holds '[.[].name] == ["base", "next"]'

	earlier exits 7 inside 'exit 7'
	equal "$(rt report once)" "$(earlier rt report once)"
}

@test "every command and option is still offered" {
	offered() {
		local command
		rt --help | grep -oE -- '--[a-z-]+'
		for command in $(rt --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
			rt "$command" --help | grep -oE -- '(^  -[a-zA-Z],|--[a-z-]+)' | sed "s/^ */$command /"
		done
	}
	earlier offered | sort -u >before
	offered | sort -u >now
	grep -q 'exec --ignore-paused' before
	equal "$(comm -23 before now)" ""
}

@test "every JSON field is still printed" {
	fields() {
		local words
		start
		for words in 'sandbox --json true' 'state c' 'list --format json' 'events --stats c' features \
			"explain --json --bundle $B"; do
			# shellcheck disable=SC2086
			rt $words | jq -r --arg command "${words%% *}" \
				'paths | $command + " " + (map(strings) | join("."))'
		done
		rt delete --force c
		rt report c | jq -r 'paths | "report " + (map(strings) | join("."))'
	}
	earlier fields | sort -u >before
	fields | sort -u >now
	grep -q 'sandbox usage.cpu_ms' before
	equal "$(comm -23 before now)" ""
}
