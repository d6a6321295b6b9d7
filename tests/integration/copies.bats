# `workspace save` and `workspace fork`.
# shellcheck disable=SC2016,SC2154
load helpers
load sandbox_helpers
load review_helpers

# A writer counts in two files, with 2,000 others between them.  At no moment are they over 1 apart.
saves_one_moment() {
	begin --ro-bind "$POLICY:/sandbox/bound"
	within 'cd /sandbox; seq 2000 | xargs touch; echo closed >closed; chmod 0 closed'
	ws exec w --background -- sh -c 'while :; do echo >>/sandbox/n; echo >>/tmp/n; done'
	eventually within 'test -s /tmp/n'
	exits 0 ws save w moment
	contains "$stderr" "left out: /sandbox/bound: "
	exits 0 rt sandbox --from moment sh -c 'test ! -e bound && echo $(($(wc -c <n) - $(wc -c </tmp/n)))'
	[[ $output == [01] ]]
	within 'test -s /sandbox/bound; n=$(wc -c </tmp/n); until [ $(wc -c </tmp/n) -gt $n ]; do :; done'
}

# bats test_tags=levels
@test "save keeps the files of one moment, and the workspace goes on" {
	saves_one_moment
}

@test "it does so without root" {
	without_root
	saves_one_moment
}

forks() {
	echo FROM_FILE=kept >variables
	begin --env-file variables --publish 18080:80
	rm variables
	within 'echo home >~/h; echo tmp >/tmp/t; echo changed >a; rm b; mv src moved'
	ws exec w --background -- sleep 1000
	ws fork w one two
	ws stop w
	prints "kept home tmp changed three a moved" within 'echo $FROM_FILE; cat ~/h /tmp/t a moved/c; ls' one
	refuses "" within 'grep -l "^sleep" /proc/[0-9]*/comm' one
	exits 0 ws list --json
	holds 'map(.name) == ["one", "two"] and all(.published | length == 0)'

	within 'echo first | tee a ~/h' one
	prints "changed home" within 'cat a ~/h' two
	ws fork one three
	prints "first first" within 'cat a ~/h' three
	ws apply one
	refuses "conflict: a" ws apply two
	prints "" ls snapshots # none has a name
	ws stop one && ws stop two && ws stop three
	prints "" ls -A snapshots
}

# bats test_tags=levels
@test "copies have the files and the options, but no processes or ports, and leave nothing" {
	forks
}

@test "so it is without root" {
	without_root
	forks
}

@test "an image's root is saved and forked without the runtime's files" {
	DATA=$(mktemp --directory /var/tmp/sbx-tests.XXXXXX)
	export SBX_IMAGE_DIR=$DATA/images SBX_SNAPSHOT_DIR=$DATA/snapshots
	cp -n "$SBX_BUILD/sbx-image" "$SBX_TESTS/bin"
	python3 -IS "$HERE/make_image.py" "$T/layout" '{}' "tree('$SBX_TESTS/rootfs')"
	begin --image "oci:$T/layout:latest"
	within 'rm /bin/vi; echo kept >/etc/file; echo changed >a'
	ws save w root
	prints "" find "$SBX_SNAPSHOT_DIR" -name '.sbx*'
	prints kept rt sandbox --from root sh -c 'test ! -e /bin/vi && cat /etc/file'
	ws fork w one
	prints "kept changed" within 'test ! -e /bin/vi && cat /etc/file a && echo again >a' one
	ws cp w:/etc/file file # needs one of the runtime's files
}

@test "stop removes the snapshot of a copy whose supervisor was killed" {
	begin
	ws fork w one
	ws stop w
	kill -KILL "$(pgrep --oldest --runstates D,R,S -x sbx-workspace)"
	eventually no_process_left
	differ "$(ls -A snapshots)" ""
	ws stop one
	prints "" ls -A snapshots
}

@test "a fork that fails for one name starts no copy" {
	begin
	ws start taken
	refuses '"taken"' ws fork w one two taken
	refuses "invalid" ws fork w one ../two
	exits 0 ws list --json
	holds 'map(.name) == ["taken", "w"]'
	prints "" ls -A snapshots
	within true
}

@test "a copy gets no other source for a bind than the original has" {
	mkdir -p shared/inner private
	begin --bind shared:/shared --ro-bind shared/inner:/inner
	ws fork w control
	within "mv /shared/inner /shared/old; ln -s $T/private /shared/inner"
	refuses "source for /inner" ws fork w one
}

@test "a server's client has snapshots of its own, and forks only within the server's limit" {
	call() {
		python3 -IS "$HERE/workspace_call.py" "$T/socket" "$(jq -nc "{$1}")"
	}
	chown -R "$OWNER" repo
	background "${RT[@]}" serve --socket "$T/socket" --max-workspaces 3 --overlay repo:/work --disk 16M
	eventually call 'op: "start", workspace: "w", home: "/home/user"'
	within 'echo home >~/h; echo changed >/work/a'

	refuses "limit of 3" call 'op: "fork", workspace: "w", names: ["one", "two", "three"]'
	call 'op: "fork", workspace: "w", names: ["one"]'
	prints "home changed" within 'cat ~/h /work/a' one
	exits 0 call 'op: "diff", workspace: "one"'
	contains "$output" +changed
	refuses "" call 'op: "apply", workspace: "one"'
	prints one cat repo/a

	refuses "invalid snapshot name" call 'op: "save", workspace: "one", snapshot: "../s"'
	call 'op: "save", workspace: "one", snapshot: "s"'
	refuses "no snapshot" rt sandbox --from s true
	call 'op: "start", workspace: "again", template: "s"'
	prints home within 'cat ~/h' again
}
