# A workspace's files and ports, as the host reaches them.
# shellcheck disable=SC2016,SC2034,SC2154
# bats file_tags=levels
load helpers
load sandbox_helpers
load workspace_helpers

describe_tree() {
	(cd "$1" && find . -mindepth 1 \( -type f -printf '%p %m %s %TY\n' -o -printf '%p %y %l\n' \) | sort)
}

round_trip() {
	mkdir -p tree/{empty,sub} back
	head -c 5000001 /dev/urandom >tree/big
	touch -d 2001-02-03 tree/nothing
	install -m 755 /dev/null tree/sub/tool
	echo odd >"tree/sub/"$'a "b\\\n\xff'
	ln -s ../big tree/sub/link
	chown -hR "$OWNER" tree back
	ws start w
	ws cp tree w:
	ws cp tree w:. # again, over what is there
	prints sandbox within 'find tree -printf "%u\n" | sort -u'
	ws cp w:tree back
	diff -r tree back/tree
	equal "$(describe_tree back/tree)" "$(describe_tree tree)"
}

@test "cp takes a tree in and out with its modes, times, links and odd names" {
	round_trip
}

# bats test_tags=process
@test "it does so without root" {
	without_root
	round_trip
}

@test "cp names its destination as cp does, and takes pipes" {
	ws start w
	echo one >a
	ws cp a w:b
	ws cp a w:new/dir/
	ws cp a w:/tmp
	echo two | ws cp - w:deep/er/c
	prints "one one one two" within 'cat b new/dir/a /tmp/a deep/er/c'
	ws cp w:b out
	ws cp w:deep/er/. .
	prints "one two" cat out c
	prints two ws cp w:deep/er/c -
	refuses "missing: no such file" ws cp w:missing out
	prints one cat out
	refuses "expected a path of the host and a NAME:PATH" ws cp a b
	refuses "expected a path of the host and a NAME:PATH" ws cp w:a w:b
}

@test "files are read and written with the rights of the workspace's user" {
	ws start w
	within 'echo secret >closed; chmod 0 closed; echo old >fixed; chmod 444 fixed; mkfifo pipe; mkdir -m 0 dark'
	refuses "closed: permission denied" ws cp w:closed -
	refuses "fixed: permission denied" ws cp - w:fixed <<<new
	refuses "/usr/x: @(read-only file system${SBX_LEVEL:+|permission denied})" ws cp - w:/usr/x <<<new
	refuses "not a regular file" ws cp w:pipe -
	refuses "is a directory" ws cp w:/etc -
	refuses "dark: permission denied" ws cp w:dark out
	within 'chmod 600 closed fixed'
	prints secret ws cp w:closed -
	ws cp - w:fixed <<<new
	prints "new 600" within 'cat fixed; stat -c %a fixed'
}

@test "no symbolic link leads to the host, in either direction" {
	plant_canary
	chmod -R a+rwX "$T/canary"
	canary_before=$(describe_canary)
	ws start w
	within "ln -s $T/canary out; ln -s ../../../../..$T/canary/file up; ln -s /proc/1/root$T/canary proc
		mkdir tree; ln -s $T/canary tree/a; cp /bin/true tree/tool; chmod 6755 tree/tool"
	local path
	for path in out/file up proc/file "/proc/self/root$T/canary/file"; do
		refuses "" ws cp "w:$path" -
		lacks "$output" alive
		refuses "" ws cp - "w:$path" <<<dead
	done

	# A link that one copy has made on the host is not followed by the next.
	ws cp w:tree .
	equal "$(stat -c %a tree/tool)" 755
	within 'rm tree/a; mkdir tree/a; echo dead >tree/a/file'
	refuses "create" ws cp w:tree .
	within 'rm -r tree/a; echo dead >tree/b'
	ln -s "$T/canary/file" tree/b
	ws cp w:tree .
	canary_lives
}

@test "an upload that is cut short or does not fit leaves the old file, and nothing else" {
	ws start w --disk 1m
	ws cp - w:file <<<old
	mkfifo pipe
	exec 7<>pipe
	background "${RT[@]}" workspace cp pipe w:file
	echo half >&7
	eventually within 'test -s .sbx-upload-*'
	kill -KILL $!
	exec 7<&-
	eventually prints file within 'ls -A'
	refuses "no space left" ws cp - w:file < <(head -c 2M /dev/zero)
	prints "file old" within 'ls -A; cat file'
}

@test "an upload keeps hard links, and follows a symbolic link inside" {
	ws start w
	within 'echo old >a; ln a b; echo old >c; ln -s c d'
	ws cp - w:a <<<new
	ws cp - w:d <<<newer
	prints "new newer c" within 'cat b c; readlink d'
}

@test "files can be listed, moved and removed" {
	ws start w
	within 'mkdir -p d/e; echo 12 >d/e/f; ln -s e d/l'
	exits 0 call '{"op": "list_files", "path": "d"}'
	holds '[.[] | select(.path) | [.path, .type, .target_type]] ==
		[["/sandbox/d/e", "directory", null], ["/sandbox/d/l", "link", "directory"]]' "$(jq -s . <<<"$output")"
	exits 0 call '{"op": "move", "path": "d/e/f", "target": "x/y"}'
	holds '.path == "/sandbox/x/y" and .size == 3 and .owner == "sandbox" and .mode == 420'
	refuses EEXIST call '{"op": "make_directory", "path": "x"}'
	refuses ENOTDIR call '{"op": "list_files", "path": "x/y"}'
	call '{"op": "remove", "path": "d"}'
	call '{"op": "remove", "path": "d"}'
	refuses ENOENT call '{"op": "stat", "path": "d"}'
	prints x within ls
}

@test "a watch reports changes, in new directories too, and ends with its client" {
	ws start w
	background python3 -IS "$HERE/workspace_call.py" "$STATE.workspaces/w/socket" \
		'{"op": "watch", "path": ".", "recursive": true}' >events
	eventually grep -q started events
	within 'mkdir d'
	eventually grep -q '"d"' events
	ws cp - w:d/f <<<text
	within 'chmod 600 d/f; mv d/f g; rm g'
	eventually grep -q remove events
	equal "$(jq -r 'select(.name) | "\(.type) \(.name)"' events | uniq | xargs)" \
		"create d create d/f write d/f chmod d/f rename d/f create g remove g"
	serves_files
	kill $!
	eventually exits 1 serves_files
}

# fetch ADDRESS PORT: sends stdin, closes that direction, and prints the answer.
fetch() {
	python3 -IS -c 'import socket, sys
with socket.create_connection(sys.argv[1:]) as s:
    s.sendall(sys.stdin.buffer.read()); s.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(s.makefile("rb").read())' "$@"
}

# Starts a server on port 80 inside, which answers with the size of all that it was sent.
serve_inside() {
	ws exec w --background -- python3 -IS -c 'import socket
server = socket.create_server(("127.0.0.1", 80))
while True:
    with server.accept()[0] as s: s.sendall(b"%d" % len(s.makefile("rb").read()))' >/dev/null
}

publishes() {
	local port
	port=$(ws start w --json --publish 0:80 --publish 127.0.0.5:8080:80 | jq '.published[0].host_port')
	prints "" fetch 127.0.0.1 "$port" </dev/null
	serve_inside
	eventually prints 0 fetch 127.0.0.1 "$port" </dev/null
	prints 3145728 fetch 127.0.0.5 8080 < <(head -c 3M /dev/zero)
	refuses "refused" fetch 127.0.0.5 "$port" </dev/null
	refuses "--publish*already in use" ws start other --publish 127.0.0.5:8080:81

	# The host can connect to 127.0.0.5:8080, and the workspace cannot.
	refuses "refused" ws exec w -- python3 -c 'import socket; socket.create_connection(("127.0.0.5", 8080))'
	ws stop w
	refuses "refused" fetch 127.0.0.1 "$port" </dev/null
}

@test "--publish leads in from 127.0.0.1 or the address given, and opens no way out" {
	publishes
}

# bats test_tags=process
@test "it does so too without root" {
	without_root
	publishes
}
