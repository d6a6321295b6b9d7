# sandbox --image, --user, --workdir, --env-file and --overlay, and snapshots of an image.
# shellcheck disable=SC2016,SC2034,SC2153,SC2030,SC2031,SC2154
load image_helpers

folders() {
	find "$SBX_SNAPSHOT_DIR" -maxdepth 1 -name '.files-*' | wc -l
}

# bats test_tags=levels
@test "the root is writable, and what a run writes is thrown away" {
	image one '{}'
	prints "0 / /root new" boxed 'id -u; pwd; echo $HOME; rm /bin/ls; echo new >/etc/f; cat /etc/f' \
		--image one
	prints /bin/ls boxed 'ls /bin/ls /etc/f 2>/dev/null; true' --image one
	prints "localhost sandbox" boxed 'grep -o -m1 localhost /etc/hosts; cat /etc/hostname' --image one
}

# bats test_tags=levels
@test "an image's Env, User and WorkingDir apply, and options override them" {
	image one '{"Env": ["A=image", "B=image", "PATH=/bin"], "User": "app", "WorkingDir": "/home/app"}'
	local show='id -u; id -G; pwd; echo $HOME $A $B $PATH'
	prints "1000 1001 50 /home/app /home/app image image /bin" boxed "$show; touch f" --image one
	prints "0 50 /new/dir /root image mine /bin" boxed "$show; touch f" --image one \
		--user root:extra --workdir /new/dir -e B=mine
	prints "1234 0 /" boxed 'id -u; id -G; echo $HOME' --image one --user 1234
	prints "1000 7" boxed 'id -u; id -G' --image one --user 1000:7
	refuses '--user: *no user "ghost"' boxed true --image one --user ghost
	refuses 'no group "ghost"' boxed true --image one --user app:ghost
	refuses 'ids from 0 to 65535' boxed true --image one --user 99999999999999999999999
	refuses '--workdir: *absolute' boxed true --image one --workdir here
}

@test "Entrypoint and Cmd run only if no command is given" {
	image one '{"Entrypoint": ["echo", "entry"], "Cmd": ["cmd"]}'
	prints "entry cmd" rt sandbox --image one
	prints mine rt sandbox --image one -- echo mine
	image bare '{}'
	refuses 'the image has no Entrypoint or Cmd' rt sandbox --image bare
	refuses 'command' rt sandbox
	refuses '--image and --rootfs' boxed true --image one --rootfs "$ROOTFS"
}

@test "root inside is nobody on the host, and has only the profile's capabilities" {
	image one '{}'
	local caps
	caps=$(status_fields CapEff CapBnd)
	prints "0000000000000000 0000000000000000" boxed "$caps" --image one
	refuses 'not permitted' boxed 'chown 1000 /etc/passwd' --image one
	exits 0 boxed 'cat /proc/self/uid_map' --image one
	[[ $output =~ ^\ *0\ +([0-9]+)\ +65536$ && ${BASH_REMATCH[1]} -gt 65535 ]]

	PROFILE=build
	prints "00000000000000cb 00000000000000cb" boxed "$caps" --image one
	prints "0000000000000000" boxed "$(status_fields CapEff)" --image one --user app
	prints "1000 1000" boxed 'chown 1000 /etc/group; stat -c %u /etc/group; su app -c "id -u"' --image one
}

@test "a profile with a read-only root keeps an image read-only" {
	image one '{}'
	profile '{"root": "read-only"}'
	refuses 'Read-only file system' boxed 'touch /etc/f' --image one
	exits 0 boxed 'touch /tmp/f' --image one
	refuses '--save*read-only' boxed true --image one --save s
}

@test "--user and --workdir work without an image" {
	prints "root 0 /tmp" boxed 'id -un; touch /sandbox/f; stat -c %u /sandbox/f; pwd' \
		--user root --workdir /tmp
	prints "user 1234 1234" boxed 'id -un; id -u; touch f; stat -c %g f' --user 1234:1234
	prints /sandbox/new boxed 'touch f; pwd' --workdir /sandbox/new
	mkdir shared
	exits 0 boxed 'touch /s/f' --user 1234 --bind shared:/s
	equal "$(stat -c %u shared/f)" 0
}

@test "--env-file reads files as people save them" {
	printf 'A=1\nB=two words # and more\n\n# comment\n  C="quoted"\nPASSED\nD=\n' >clean
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' clean | head -c -2; } >windows
	for file in clean windows; do
		PASSED=mine prints '[1][two words # and more]["quoted"][mine][]' \
			boxed 'echo "[$A][$B][$C][$PASSED][${D-unset}]"' --env-file "$file"
	done
	prints "flag later" boxed 'echo $A $B' -e A=flag --env-file clean --env-file <(echo B=later)
	refuses 'line 2: expected NAME=value, with no `export`' boxed true --env-file <(printf 'A=1\nexport B=secret')
	lacks "$stderr" secret
	refuses 'UTF-16' boxed true --env-file <(iconv -t UTF-16 clean)
	refuses '--env-file: *no such file' boxed true --env-file missing
	refuses '--env-file' boxed true --env-file /dev/zero
}

@test "config_digest covers the image" {
	digest() {
		boxed true --json --image "$1" | jq -er .config_digest
	}
	image one '{}' 'file("v", "1")'
	rt image pull oci:one --name same
	local first
	first=$(digest one)
	equal "$(digest same)" "$first"
	image one '{}' 'file("v", "2")'
	differ "$(digest one)" "$first"
}

# bats test_tags=levels
@test "--save keeps the changes to the whole root, and --from needs no --image" {
	image one '{"Env": ["A=image"]}' 'directory("d"); file("d/old"); file("gone")'
	PROFILE=build
	exits 0 boxed 'rm -r /gone /d; mkdir /d; echo new >/d/new; chown 1000:50 /d/new; chmod 4750 /d/new
		ln /d/new /d/link; echo late:x:77:77::/:/bin/sh >>/etc/passwd' --image one --save s
	rt image remove one
	exits 0 rt gc
	mv "$SBX_SNAPSHOT_DIR" "$DATA/moved"
	SBX_SNAPSHOT_DIR=$DATA/other exits 0 rt gc
	mv "$DATA/moved" "$SBX_SNAPSHOT_DIR"
	prints "link new 1000 50 4750 2 image" boxed \
		'ls /d; ls /gone 2>/dev/null; stat -c "%u %g %a %h" /d/new; echo $A' --from s
	prints 77 boxed 'id -u' --from s --user late

	exits 0 boxed 'rm /d/link; touch /second' --from s --save s
	prints "/second new" boxed 'ls /second; ls /d' --from s
	image other '{}'
	refuses 'the snapshot "s" was not made from that image' boxed true --from s --image other
	rt image remove other
	rt snapshot remove s
	equal "$(folders)" 0
	store_is_empty
}

@test "a save copies only what changed" {
	image one '{}'
	for options in "--image one" "--rootfs $ROOTFS"; do
		# shellcheck disable=SC2086
		exits 0 boxed 'cd /tmp; head -c 5000000 /dev/urandom >big; mkdir d; touch d/f d/g' $options --save a
		local before
		before=$(du -sk "$SBX_SNAPSHOT_DIR" | cut -f1)
		[[ $options == --rootfs* ]] || options=""
		# shellcheck disable=SC2086
		exits 0 boxed 'cd /tmp; touch small; mv d e; rm e/g' $options --from a --save b
		(($(du -sk "$SBX_SNAPSHOT_DIR" | cut -f1) - before < 200))
		rt snapshot remove a
		# shellcheck disable=SC2086
		prints "5000000 big e small f" boxed 'cd /tmp; wc -c <big; ls; ls e' $options --from b
		rt snapshot remove b
		equal "$(folders)" 0
	done
}

@test "a snapshot can be built on any number of times" {
	image one '{}' 'file("gone")'
	exits 0 boxed 'rm /gone' --image one --save root
	exits 0 boxed 'touch /tmp/0' --save plain
	for i in {1..34}; do
		exits 0 boxed "rm -f /tmp/$((i - 1)); touch /tmp/$i; echo -n x >>/tmp/log" --from root --save root
		exits 0 boxed "rm /tmp/$((i - 1)); touch /tmp/$i; echo -n x >>/tmp/log" --from plain --save plain
	done
	for name in root plain; do
		prints "34 log 34" boxed 'ls /tmp; wc -c </tmp/log; ls /gone 2>/dev/null; true' --from "$name"
	done
	(($(folders) < 10))
}

# bats test_tags=levels
@test "--overlay can be changed inside, and stays as it was outside" {
	plant_canary
	install -d -o 1234 canary/dir
	chown -R 1234:1234 canary
	canary_before=$(describe_canary)
	image one '{"User": "app"}'
	local change='cd /w; echo dead >>file; mv dir moved; touch new; cat file; ls'
	for options in "--image one" "--disk 1m" "--disk 1g" "--disk none"; do
		# shellcheck disable=SC2086
		prints "alive dead file moved new" boxed "$change" --overlay canary:/w $options
		canary_lives
	done
	prints "dir file" boxed 'rm file; ls /b' --overlay canary:/sandbox --ro-bind canary:/b
	canary_lives
	refuses 'No space left' boxed 'head -c 2000000 /dev/zero >/w/big' --overlay canary:/w --disk 1m
	refuses '--overlay*not a directory' boxed true --overlay canary/file:/w
}

# bats test_tags=levels
@test "a pool runs its requests in an image" {
	image one '{"Env": ["A=image"], "User": "app", "WorkingDir": "/home/app"}' \
		"$(for f in /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*'); do
			echo "file('$f', open('$f', 'rb').read(), mode=0o755)"
		done)"
	jq -nc '{language: "bash", collect: ["out"], files: {in: "aGk="},
		code_script: "echo $A $B $(id -u); ls /home/app; touch /home/app/f; cat in >out"}' >request
	exits 0 rt batch --image one --env-file <(echo B=file) <(cat request request)
	holds 'map(.stdout) == ["image file 1000\n", "image file 1000\n"]' "$(jq -s . <<<"$output")"
	contains "$output" aGk=
}

@test "a pool forks an image's Python, and each request has a writable root of its own" {
	local lib files
	lib=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
	files=$(echo /usr/bin/python3 "$lib"/{os,struct,types,encodings/*,ctypes/*}.py "$lib"/lib-dynload/_ctypes.*
		ldd /usr/bin/python3 "$lib"/lib-dynload/_ctypes.* | grep -o '/[^ ]* ')
	image one '{}' "for f in set('''$files'''.split()): file(f, open(f, 'rb').read(), mode=0o755)"
	jq -nc '{timeout_seconds: 30, code_script: "import os
print(os.getpid(), os.getuid(), os.path.exists(\"/mark\")); open(\"/mark\", \"w\")"}' >request
	exits 0 rt batch --image one --jobs 1 <(cat request request)
	holds 'map([.stdout, .exit_code]) | unique == [["3 0 False\n", 0]]' "$(jq -s . <<<"$output")"
}

@test "without root, images, overlays and saves work" {
	become_nobody
	image one '{"User": "app"}' 'directory("shut", 0); file("shut/f"); file("gone", uid=5)' 'file(".wh.gone")'
	mkdir -m 777 "$T/dir" && chown 65534:65534 "$T/dir"
	prints "1000" boxed 'id -u; ! ls /gone 2>/dev/null; touch /etc/f /w/f; rm /bin/ls' \
		--image one --overlay dir:/w --save s "${NO_LIMITS[@]}"
	equal "$(ls dir)" ""
	contains "$stderr" 'leaves out /w'
	lacks "$stderr" memory
	prints "0 /etc/f" boxed 'id -u; [ ! -e /bin/ls ] && echo /etc/[f]' --from s --user root "${NO_LIMITS[@]}"
	rt snapshot remove s
	rt image remove one
	store_is_empty
}

@test "a pool compiles in an image, and no case sees what another has changed in its root" {
	image one '{}' 'file("etc/note", "old")'
	policy '{"languages": {"sh": {"file_name": "source", "compile": ["cp", "{file}", "main"],
		"outputs": ["main"], "run": ["sh", "main"]}}}'
	jq -nc '{language: "sh", timeout_seconds: 30, cases: [{stdin: ("", "new", "", "")}],
		code_script: "read -r w; [ -z $w ] || echo $w >/etc/note; read -r w </etc/note; echo $w"}' >request
	exits 0 rt batch --image one request
	holds '.cases | map(.stdout) == ["old\n", "new\n", "old\n", "old\n"]'
}
