# The six hooks.
# shellcheck disable=SC2016,SC2154
load helpers

# Each hook appends its stage, its mount namespace and the state that it was given to one file.
record_all_hooks() {
	config 'reduce ("prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop") as $stage (.;
		(if $stage == "startContainer" then "/log" else own("bundle/rootfs/log") end) as $log
		| hook($stage; "echo \"{\\\"stage\\\": \\\"\($stage)\\\", \\\"ns\\\": \\\"$(/bin/readlink /proc/self/ns/mnt)\\\",
			\\\"state\\\": $(/bin/cat)}\" >>\($log)"))
		| .annotations = {key: "value"}'
}

stages() {
	jq -r .stage "$ROOTFS/log"
}

@test "hooks run in order, each during its own command, in its namespace and with the state" {
	local pid
	record_all_hooks
	create
	pid=$(state_of pid)
	prints "prestart createRuntime createContainer" stages
	rt start c
	prints "prestart createRuntime createContainer startContainer poststart" stages
	rt delete --force c
	exits 0 jq -s . "$ROOTFS/log"
	holds "map(.state.status) == [\"creating\", \"creating\", \"creating\", \"created\", \"running\", \"stopped\"]
		and map(.state.pid // 0) == [$pid, $pid, 1, 1, $pid, 0]
		and map(.ns == \"$(readlink /proc/self/ns/mnt)\") == [true, true, false, false, true, true]
		and all(.state | .id == \"c\" and .bundle == \"$B\" and .annotations.key == \"value\")"
}

@test "run goes through all six" {
	record_all_hooks
	inside true
	prints "prestart createRuntime createContainer startContainer poststart poststop" stages
}

@test "a hook gets its own argv[0] and environment, and none of the caller's" {
	config '.hooks.prestart = [
		{path: "/bin/sh", args: ["zero", "-c", "echo $0 $A $LEAK >" + own("log")], env: ["A=1"]},
		{path: "/bin/sh", args: ["sh", "-c", "echo second $A $LEAK >>" + own("log")]}]'
	LEAK=leak inside true
	prints "zero 1 second" cat log
}

@test "a hook may ignore its input, however large" {
	config '.annotations.big = "x" * 200000
		| reduce ("prestart", "createContainer", "startContainer", "poststart", "poststop") as $stage (.;
			.hooks[$stage] = [{path: "/bin/true"}])'
	prints ran inside 'echo ran'
	equal "$stderr" ""
}

@test "a hook that fails before the start stops the container, and poststop still runs" {
	for stage in prestart createRuntime createContainer startContainer; do
		config "del(.hooks) | hook(\"$stage\"; \"echo because >&2; exit 3\")
			| hook(\"$stage\"; \": >$T/next\") | hook(\"poststop\"; \": >$T/$stage\")"
		refuses "hooks.$stage*status 3*because" inside 'touch /ran'
		[[ -e $stage && ! -e next && ! -e $ROOTFS/ran ]]
		nothing_left
	done
}

@test "a failing poststart hook fails start and ends the container" {
	config 'hook("poststart"; "exit 3")'
	create
	refuses "hooks.poststart*status 3" rt start c
	nothing_left
}

@test "a failing poststop hook is a warning, and the next one runs" {
	config 'hook("poststop"; "exit 3") | hook("poststop"; ": >" + own("next"))'
	exits 0 inside true
	contains "$stderr" "warning*status 3"
	[[ -e next ]]
}

@test "a hook is killed at its timeout, with its children" {
	config 'hook("createRuntime"; "/bin/sleep 1000 & wait") | .hooks.createRuntime[0].timeout = 1'
	create_fails "timed out after 1 s"
}

@test "a hook that is missing, or has a relative path or no time, is refused" {
	config '.hooks.prestart = [{path: "/nosuch"}]'
	create_fails "hooks.prestart*no such file"
	config '.hooks.prestart = [{path: "true"}]'
	create_fails "hooks.prestart*absolute"
	config '.hooks.prestart = [{path: "/bin/true", timeout: 0}]'
	create_fails "hooks.prestart*timeout"
}

@test "hooks can call the runtime about their container" {
	config 'hook("createRuntime"; $rt + " state c >" + own("state.json"))
		| hook("poststart"; $rt + " exec c touch /from-hook")' --arg rt "${RT[*]}"
	start
	holds '.status == "creating"' "$(<state.json)"
	[[ -e $ROOTFS/from-hook ]]
}

@test "a startContainer hook, which comes from the image, is confined like the program" {
	config 'every_capability | hook("startContainer"; "{ " + $look + "; } >/log")' \
		--arg look "$(status_fields CapEff NoNewPrivs Seccomp); ls /sys/class/net"
	create
	rt start c
	prints "0000000000000000 1 2 lo" cat "$ROOTFS/log"
}
