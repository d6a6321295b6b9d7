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

@test "a run starts from what another wrote, and cannot change it" {
	exits 0 boxed 'mkdir -m 700 d; echo one >d/f; echo two >/tmp/f; ln -s /etc/passwd link' --save base
	prints "one two /etc/passwd 700 65532" boxed \
		'cat d/f /tmp/f; readlink link; stat -c "%a %u" d' --from base
	prints "new" boxed 'rm -r d /tmp/f; mkdir d; ls d; echo new >d/f; cat d/f' --from base
	prints "one two" boxed 'cat d/f /tmp/f' --from base
	prints "" boxed 'ls -A /sandbox; ls -A /tmp'
}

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
	sed -i 's/"version": 1/"version": 2/' "$SBX_SNAPSHOT_DIR/base/snapshot.json"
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

@test "snapshots work without root" {
	install -d -o 1000 -g 1000 -m 700 "$T/home"
	as_user() {
		setpriv --reuid 1000 --regid 1000 --clear-groups env -u SBX_SNAPSHOT_DIR HOME="$T/home" \
			XDG_RUNTIME_DIR="$T/home" "$RUNTIME" --policy "$POLICY" "$@"
	}
	local free=(sandbox --rootfs "$ROOTFS" --memory none --cpus none --pids none)
	as_user "${free[@]}" --save base sh -c 'mkdir d; echo one >d/f; chmod 555 d'
	prints "one two" as_user "${free[@]}" --from base sh -c 'echo two >>d/f; cat d/f'
	as_user snapshot remove base
	equal "$(ls -A "$T/home/.local/share/sbx-runtime/snapshots")" ""
}
