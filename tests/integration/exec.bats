# Another process in a container.
# shellcheck disable=SC2034,SC2016,SC2154
load helpers

@test "exec passes the streams and the exit status through" {
	start
	exits 5 rt exec c sh -c 'cat; echo to-stderr >&2; exit 5' <<<"to-stdin"
	equal "$output/$stderr" to-stdin/to-stderr
	exits 143 rt exec c sh -c 'kill $$'
	prints "-n --help" rt exec c -- printf '%s ' -n --help
}

@test "exec enters every namespace of init" {
	config 'user_namespace | new_namespace("time") | new_namespace("cgroup")'
	start
	local pid
	pid=$(state_of pid)
	prints "$(readlink "/proc/$pid"/ns/{cgroup,ipc,mnt,net,pid,time,user,uts} | xargs)" \
		rt exec c sh -c 'for n in cgroup ipc mnt net pid time user uts; do readlink /proc/self/ns/$n; done'
}

@test "exec inherits the environment and directory, and its flags override them" {
	config '.process.env += ["A=1", "B=2"] | .process.cwd = "/etc"'
	start
	prints "1 2 /etc" rt exec c sh -c 'echo $A $B $PWD'
	prints "1 3 x=y /tmp" rt exec --env B=3 -e C=x=y --cwd /tmp c sh -c 'echo $A $B $C $PWD'
	refuses "expected NAME=value" rt exec -e B c true
	refuses "absolute" rt exec --cwd tmp c true
	refuses "no such file" rt exec --cwd /nosuch c true
}

@test "exec --process reads the process from a file" {
	start
	echo '{"args": ["sh", "-c", "echo $A $PWD; id -u; id -G"], "env": ["PATH=/bin", "A=1"],
		"cwd": "/tmp", "user": {"uid": 5, "gid": 6, "additionalGids": [7]}}' >process.json
	prints "1 /tmp 5 6 7" rt exec --process process.json c
}

@test "exec has only the groups that were asked for, none of the caller's" {
	start
	prints 0 setpriv --groups 11,12 "${RT[@]}" exec c id -G
	prints "0 3 4" setpriv --groups 11,12 "${RT[@]}" exec -g 3 --additional-gids 4 c id -G
}

@test "exec --detach returns while the process runs" {
	start
	exits 0 rt exec --detach --pid-file pid c sleep 999
	prints "sleep 999" ps -o args= "$(<pid)"
}

@test "exec --cap and --no-new-privs take effect under oci" {
	config '.process.noNewPrivileges = false'
	PROFILE=oci start
	prints "0000000000000000 0" rt exec c sh -c "$(status_fields CapEff NoNewPrivs)"
	prints "0000000000000020 1" rt exec --cap CAP_KILL --no-new-privs c \
		sh -c "$(status_fields CapEff NoNewPrivs)"
}

@test "exec works in a created container, and not in a stopped one" {
	create
	prints hello rt exec c echo hello
	has_status created
	rt kill c KILL
	eventually has_status stopped
	exits 255 rt exec c true
	contains "$stderr" "stopped container"
}

@test "exec refuses a paused container, or waits with --ignore-paused" {
	start
	rt pause c
	refuses "paused" rt exec c true
	background rt exec --ignore-paused c touch /ran
	sleep 0.2
	[[ ! -e $ROOTFS/ran ]]
	rt resume c
	wait $!
	[[ -e $ROOTFS/ran ]]
}

@test "exec forwards signals" {
	start
	background "${RT[@]}" exec c sh -c 'trap "exit 9" TERM; touch /ready; while :; do sleep 0.02; done'
	eventually test -e "$ROOTFS/ready"
	kill -TERM $!
	exits 9 wait $!
	has_status running
}

@test "a command that cannot be run is worded as engines expect" {
	start
	exits 255 rt exec c nosuch
	contains "$stderr" 'exec: "nosuch": executable file not found in $PATH'
	refuses 'exec: "/no/such": stat /no/such: no such file or directory' rt exec c /no/such
	refuses "permission denied" rt exec c /etc
	refuses "permission denied" rt exec -d c /script
	has_status running
}

@test "exec --cgroup runs in a cgroup below the container's" {
	PROFILE=oci start
	mkdir "$(cgroup_of unified)/sub"
	exits 0 rt exec --cgroup sub c grep ^0:: /proc/self/cgroup
	[[ $output == */sub ]]
}

@test "exec stays in the root of a container made with --no-pivot" {
	start c --no-pivot
	prints "$(cd "$ROOTFS" && echo *)" rt exec c ls /..
}

@test "exec --cap lasts through execve for any user, if the bundle made it inheritable" {
	PROFILE=oci
	config 'user(1000) | .process.capabilities = (["CAP_KILL"] | {bounding: ., permitted: ., inheritable: .})'
	start
	prints "0000000000000020 0000000000000020" \
		rt exec --cap CAP_KILL --cap CAP_CHOWN c sh -c "$(status_fields CapEff CapAmb)"
	equal "$stderr" ""
	prints "0000000000000000 0000000000000000" rt exec c sh -c "$(status_fields CapEff CapAmb)"
}
