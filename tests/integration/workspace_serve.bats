# Workspaces on the socket of `serve`, whose clients stay within the operator's options.
# shellcheck disable=SC2016,SC2154
load helpers
load workspace_helpers

# serve [OPTION...]: starts a server on $SOCKET, and leaves its pid in $server.
serve() {
	SOCKET=${SOCKET:-$T/serve.sock}
	rm -f "$SOCKET"
	background "${RT[@]}" serve --socket "$SOCKET" --warm 0 --no-fork "$@"
	server=$!
	eventually test -S "$SOCKET"
}

# ask OP [MEMBERS]: makes a call about the workspace "w".
ask() {
	call "{\"op\": \"$1\", \"workspace\": \"w\"${2:+, $2}}"
}

@test "a client's workspace has the operator's options, and outlives the server" {
	mkdir data
	echo shared >data/file
	serve --ro-bind data:/data -e FROM=operator --workspace-memory 128m
	exits 0 ask start '"env": ["OWN=client"], "home": "/home/user", "labels": {"a": "b"}'
	holds '.workdir == "/home/user" and .socket == null'
	prints "shared operator client /home/user" within 'cat /data/file; echo $FROM $OWN; touch ~/x; pwd'
	holds '.limits.memory_bytes == 134217728' "$(ask status)"

	background call '{"op": "exec", "workspace": "w", "args": ["sh", "-c", "until [ -e go ]; do sleep 0.02; done; echo on"]}' >out
	eventually grep -q started out
	kill -KILL "$server"
	within 'touch go'
	eventually grep -q exit_code out
	serve
	holds '.workspaces | map([.name, .labels.a]) == [["w", "b"]]' "$(call '{"op": "list"}')"
	ask stop
	no_workspace
}

@test "a client can name nothing of the host, and no workspace but its server's" {
	mkdir repo
	SECRET=hidden serve --overlay repo:/work
	refuses "EINVAL*binds" ask start '"binds": ["/:/host"]'
	refuses "EINVAL*NAME=value" ask start '"env": ["SECRET"]'
	refuses "EINVAL*/home/NAME" ask start '"home": "/etc"'
	refuses "ENOENT*no template" ask start "\"template\": \"oci:$T/layout:latest\""
	refuses "EINVAL*invalid name" call '{"op": "status", "workspace": "../w"}'

	ws start w
	refuses "ESRCH*does not exist" ask exec '"args": ["true"]'
	refuses "ESRCH" ask stop
	holds '.workspaces == []' "$(call '{"op": "list"}')"
	ws stop w
	ask start
	within 'echo x >/work/new'
	refuses EPERM ask apply
	[[ ! -e repo/new ]]
	SOCKET=$T/other.sock serve
	SOCKET=$T/other.sock refuses ESRCH ask status
}

@test "a client can lower each limit, and raise none" {
	serve --workspace-memory 128m --disk 100m --cpus 0.5 --idle-timeout 600 --cpu-time 0.2 \
		--user 1000 --max-workspaces 1
	local members
	for members in '"memory_bytes": 134217729' '"disk_bytes": 104857601' '"millicpus": 501' \
		'"idle_timeout_ms": 600001' '"user": "root"'; do
		refuses EPERM ask start "$members"
	done
	ask start '"memory_bytes": 67108864, "disk_bytes": 10485760, "millicpus": 400, "idle_timeout_ms": 500000'
	holds '.limits | del(.processes) ==
		{memory_bytes: 67108864, disk_bytes: 10485760, millicpus: 400, idle_timeout_ms: 500000}' "$(ask status)"
	refuses EPERM ask exec '"args": ["id"], "user": "root"'
	refuses EPERM ask stat '"path": "/", "user": "root"'
	contains "$(ask exec '"args": ["sh", "-c", "while :; do :; done"], "cpu_time_ms": 99000')" cpu_limit
	refuses "EAGAIN*--max-workspaces" call '{"op": "start", "workspace": "more"}'
	refuses "EAGAIN*--max-workspaces" ask fork '"names": ["more"]'
	ask stop
	ask start
}

@test "a client can narrow the network, and not widen it" {
	cp -n "$SBX_BUILD"/sbx-{egress,broker} "$SBX_TESTS/bin"
	serve --allow '*.example.org' --allow-read pkg.example.org --deny bad.example.org
	refuses 'EPERM*"example.com"' ask start '"allow": ["example.com"]'
	refuses EPERM ask start '"allow": ["a.example.org:22"]'
	refuses EPERM ask start '"headers": [{"host": "example.com", "name": "A", "value": "b"}]'
	ask start '"allow": ["a.example.org", "pkg.example.org"]'
	holds '[.allow, .allow_read, .deny] == [["a.example.org"], ["pkg.example.org"], ["bad.example.org"]]' "$(ask status)"
	refuses EPERM ask network '"allow": ["public"]'
	refuses EPERM ask network '"allow_read": ["example.com"]'
	ask network '"allow": []'
	holds '.allow == [] and .allow_read == []' "$(ask status)"
	ask network
	holds '.allow == ["*.example.org"] and .allow_read == ["pkg.example.org"]' "$(ask status)"
}

@test "a client's snapshots are its own, and templates are those that the operator names" {
	rt sandbox --save offered sh -c 'echo offered >file'
	rt sandbox --save private sh -c 'echo private >file'
	serve --template 'off*'
	refuses "ENOENT*no template" ask start '"template": "private"'
	ask start '"template": "offered"'
	within 'echo mine >>file'
	ask save '"snapshot": "private"'
	ask stop
	prints private rt sandbox --from private cat file
	holds '.snapshots | map(.name) == ["private"]' "$(call '{"op": "snapshots"}')"
	ask start '"template": "private"'
	prints "offered mine" within 'cat file'
	refuses ENOENT call '{"op": "remove_snapshot", "snapshot": "offered"}'
	call '{"op": "remove_snapshot", "snapshot": "private"}'
	holds 'map(.name) == ["offered", "private"]' "$(rt snapshot list --json)"
}
