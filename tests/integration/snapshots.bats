# sandbox --save and --from, and the snapshot command.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers

setup() {
	common_setup
	export SBX_SNAPSHOT_DIR=$T/snapshots
}

boxed() {
	rt sandbox --rootfs "$ROOTFS" "${@:2}" -- sh -c "$1"
}

folders() {
	find "$SBX_SNAPSHOT_DIR" -maxdepth 1 -name '.files-*' | wc -l
}

# bats test_tags=levels
@test "a run starts from what another wrote, and cannot change it" {
	exits 0 boxed 'mkdir -m 700 d; echo one >d/f; echo two >/tmp/f; ln -s /etc/passwd link' --save base
	prints "one two /etc/passwd 700 65532" boxed \
		'cat d/f /tmp/f; readlink link; stat -c "%a %u" d' --from base
	prints "new" boxed 'rm -r d /tmp/f; mkdir d; ls d; echo new >d/f; cat d/f' --from base
	prints "one two" boxed 'cat d/f /tmp/f' --from base
	prints "" boxed 'ls -A /sandbox; ls -A /tmp'
}

# bats test_tags=levels
@test "a snapshot can be built on, and under its own name" {
	exits 0 boxed 'touch kept gone' --save base
	exits 3 boxed 'rm gone; touch added; exit 3' --from base --save base
	prints "added kept" boxed 'ls' --from base
	exits 0 rt snapshot list --json
	holds 'map(.name) == ["base"]'
	rt snapshot remove base
	equal "$(folders)" 0
	refuses 'no snapshot "base"' boxed true --from base
	refuses 'no snapshot "base"' rt snapshot remove base
}

@test "a snapshot is not counted against the disk limit, and what is written over it is" {
	exits 0 boxed 'head -c 5000000 /dev/urandom >big' --save base
	prints 5000000 boxed 'wc -c <big' --from base --disk 1m
	refuses "No space left" boxed 'cp big copy' --from base --disk 1m
}

@test "a killed run, or a failed save, leaves the old snapshot whole" {
	exits 0 boxed 'echo old >f' --save base
	exits 124 boxed 'echo new >f; sleep 1000' --save base --timeout 1
	contains "$stderr" 'the snapshot "base" was not saved'
	prints old boxed 'cat f' --from base

	host_mount -t tmpfs -o size=1m,mode=700 small "$T/small"
	SBX_SNAPSHOT_DIR=$T/small
	exits 0 boxed 'echo old >f' --save base
	exits 125 boxed 'echo new >f; head -c 2000000 /dev/urandom >big' --save base
	contains "$stderr" "No space left"
	prints old boxed 'cat f' --from base
	equal "$(folders)" 1
}

@test "a failed save keeps the run's verdict" {
	host_mount -t tmpfs -o size=1m,nr_inodes=40,mode=700 small "$T/small"
	local fill
	for fill in 'head -c 2000000 /dev/urandom >big' 'touch $(seq 100)'; do
		SBX_SNAPSHOT_DIR=$T/small exits 0 boxed "$fill; echo ran; exit 3" --save base --json
		holds '.verdict == "exited" and .exit_code == 3 and .stdout == "ran\n" and .usage.wall_ms > 0
			and .saved == false and (.save_error | test("No space left")) and has("error") == false'
	done
	exits 127 rt sandbox --json --save base --rootfs "$ROOTFS" nosuch
	holds '.verdict == "error" and .saved == false and has("save_error") == false'
}

@test "a save names the binds that it leaves out" {
	mkdir project
	echo content >file
	exits 0 boxed 'touch made /tmp/kept' --json --save base --bind project:/sandbox
	holds '.saved and .not_saved == ["/sandbox"]'
	contains "$stderr" 'the snapshot "base" leaves out /sandbox'

	exits 0 boxed 'touch empty' --json --save base --ro-bind file:/sandbox/d/file \
		--bind project:/tmp/project --bind project:/sandboxed
	holds '.not_saved | sort == ["/sandbox/d/file", "/tmp/project"]'
	prints "./d ./empty" boxed 'find . -mindepth 1 | sort' --from base

	exits 0 boxed true --json --save base --bind project:/project
	holds '.saved and has("not_saved") == false'
	equal "$stderr" ""
}

# Renames directories of the snapshot with rename(2) alone, as git and Python do.
RENAME='import os; os.rename("a/b", "b"); os.rename("a", "b/c"); os.rename("/tmp/t", "/tmp/u")'
TREE='mkdir -p a/b /tmp/t; echo one >a/f; echo two >a/b/g; echo three >/tmp/t/h'

@test "a snapshot's directories can be renamed, and saved so" {
	exits 0 boxed "$TREE; head -c 20000000 /dev/zero >a/b/big" --save base
	exits 0 rt sandbox --from base --save moved --disk 1m python3 -c "$RENAME"
	prints "b one two three 20000000" boxed 'ls; cat b/c/f b/g /tmp/u/h; wc -c <b/big' --from moved
	prints "a" boxed ls --from base
}

@test "a change to a file that is too large to copy up is a hit of the disk limit" {
	exits 0 boxed 'head -c 3000000 /dev/urandom | tee db >/tmp/db; echo a >small; ln -s small link' \
		--save base
	local change
	for change in 'echo x >>db' 'chmod 600 /tmp/db' 'touch -h link; echo b >>small; echo x >>db'; do
		exits 0 boxed "$change" --json --from base --disk 1m
		holds '.exit_code == 1 and .limits_hit == ["disk"]'
	done
	exits 0 boxed 'cat db >/dev/null; echo b >>small; echo c >>small; rm db link; echo d >db' \
		--json --from base --disk 1m
	holds '.exit_code == 0 and .limits_hit == []'
}

@test "with --copy, files of any size can be changed, and the disk limit still holds" {
	exits 0 boxed 'head -c 9000000 /dev/urandom >db; touch $(seq 300)' --save base
	prints "9000002 65532" boxed 'echo x >>db; stat -c "%s %u" db' --from base --copy --disk 1m --inodes 200
	refuses "No space left" boxed 'head -c 1100000 db | cat >more' --from base --copy --disk 1m
	refuses "No space left" boxed 'touch $(seq 1000 1200)' --from base --copy --inodes 200
	refuses "raise --memory" boxed true --from base --copy --memory 8m
	refuses "needs --from" boxed true --copy
}

@test "replacing or removing a snapshot does not disturb a run that uses it" {
	exits 0 boxed 'echo old >f' --save base
	mkdir "$T/gate"
	background boxed 'touch /gate/in; until [ -e /gate/go ]; do sleep 0.02; done; cat f' \
		--from base --bind "$T/gate:/gate" >"$T/seen"
	eventually test -e "$T/gate/in"
	exits 0 boxed 'echo new >f' --save base
	rt snapshot remove base
	touch "$T/gate/go"
	wait "$!"
	prints old cat "$T/seen"
}

@test "holes, hard links and links out do not make a snapshot larger than the run's disk" {
	mkdir "$T/outside"
	head -c 3000000 /dev/urandom >"$T/outside/canary"
	exits 0 boxed "truncate -s 100G sparse; head -c 500000 /dev/urandom >f; ln -s $T/outside out
		for i in \$(seq 50); do ln f f\$i; done" --save base --disk 1m --ro-bind "$T/outside:/sandbox/bound"
	(($(du --summarize --block-size 1K "$SBX_SNAPSHOT_DIR" | cut -f1) < 1024))
}

@test "no set-id file reaches the store" {
	prints 6755 boxed 'touch f; chmod 6755 f; stat -c %a f' --save base
	prints 755 stat -c %a "$SBX_SNAPSHOT_DIR/base/sandbox/f"
}

@test "a bad name is refused before the command runs" {
	local name
	for name in ../up .hidden a/b -r ""; do
		refuses "invalid snapshot name" boxed 'echo ran' --save "$name"
		equal "$output" ""
	done
}

@test "a snapshot from a later release is refused, and not lost" {
	exits 0 boxed true --save base
	sed -i 's/"version": 1/"version": 3/' "$SBX_SNAPSHOT_DIR/base/snapshot.json"
	refuses "from a later sbx-runtime" boxed true --from base
	exits 0 boxed true --save other
	equal "$(folders)" 2
}

@test "a virtualenv saved once is used by ten sandboxes at once" {
	rt sandbox --save venv sh -c 'python3 -m venv --without-pip env &&
		echo "ANSWER = 42" >"$(echo env/lib/python3*/site-packages)/library.py"'
	mkdir "$T/meeting"
	local i runs=()
	for i in {1..10}; do
		rt sandbox --from venv --bind "$T/meeting:/meeting" env/bin/python -c "
import library, os, time
open(library.__file__, 'a').write('ANSWER = $i\n'); open('/meeting/$i', 'w')
while len(os.listdir('/meeting')) < 10: time.sleep(0.05)
print(library.ANSWER, open(library.__file__).read().count('ANSWER'))" >"$T/run-$i" 3>&- &
		runs+=("$!")
	done
	wait "${runs[@]}"
	equal "$(cat "$T"/run-* | uniq -c | xargs)" "10 42 2"
}

as_user() {
	install -d -o 1000 -g 1000 -m 700 "$T/home"
	setpriv --reuid 1000 --regid 1000 --clear-groups env -u SBX_SNAPSHOT_DIR HOME="$T/home" \
		XDG_RUNTIME_DIR="$T/home" "$RUNTIME" --policy "$POLICY" "$@"
}

@test "without root, directories can be renamed if the snapshot is small, or with --copy" {
	local free=(sandbox --memory none --cpus none --pids none)
	as_user "${free[@]}" --save small sh -c "$TREE"
	as_user "${free[@]}" --from small --save moved python3 -c "$RENAME"
	prints "one two three" as_user "${free[@]}" --from moved cat b/c/f b/g /tmp/u/h

	as_user "${free[@]}" --save large sh -c "$TREE; head -c 20000000 /dev/zero >big"
	refuses "cross-device" as_user "${free[@]}" --from large python3 -c "$RENAME"
	as_user "${free[@]}" --from large --copy python3 -c "$RENAME"
	exits 0 as_user "${free[@]}" --from large --disk 1m --json sh -c 'echo x >>big'
	holds '.limits_hit == ["disk"]'
}

@test "snapshots work without root" {
	local free=(sandbox --rootfs "$ROOTFS" --memory none --cpus none --pids none)
	as_user "${free[@]}" --save base sh -c 'mkdir d; echo one >d/f; chmod 555 d'
	prints "one two" as_user "${free[@]}" --from base sh -c 'echo two >>d/f; cat d/f'
	as_user snapshot remove base
	equal "$(ls -A "$T/home/.local/share/sbx-runtime/snapshots")" ""
}
