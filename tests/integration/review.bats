# `workspace diff` and `workspace apply`.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers
load sandbox_helpers
load review_helpers

# Edits a random tree three times.  The patch must take a copy of the host's tree to the
# workspace's, apply must do the same to the host's, and neither may change the workspace's.
round_trip() {
	local trees=(python3 -IS "$T/trees.py") round expected
	cp "$HERE/review_trees.py" trees.py
	(cd repo && "${trees[@]}" edit "$1" 80)
	begin --ro-bind "$T/trees.py"
	for round in 1 2 3; do
		ws exec w -- "${trees[@]}" edit "$1$round" 40
		expected=$(ws exec w -- "${trees[@]}" list --empty)
		cp -a repo copy
		find copy -mindepth 1 -type d -empty -delete # which git cannot replace by a file
		ws diff w >changes
		git -C copy apply --whitespace=nowarn ../changes
		diff <(cd copy && "${trees[@]}" list) <(grep -v ' directory$' <<<"$expected")
		rm -r copy

		prints "" ws apply w
		equal "$stderr" ""
		diff <(cd repo && "${trees[@]}" list --empty) - <<<"$expected"
		ws fork w "copy$round" # which has cached nothing of the host's old tree
		ws exec "copy$round" -- "${trees[@]}" list --empty | diff - <(echo "$expected")
		ws stop "copy$round"
		ws exec w -- "${trees[@]}" list --empty | diff - <(echo "$expected")
		prints "" ws diff w
	done
	prints "" find repo ! -uid "${OWNER%:*}" -o ! -gid "${OWNER#*:}"
}

@test "git apply and apply both reproduce a randomly edited tree" {
	round_trip "${SBX_SEED:-1}"
}

@test "they do so without root" {
	without_root
	round_trip "${SBX_SEED:-2}"
}

# bats test_tags=levels
@test "a patch is the one that git makes, and has no file that is copied up but unchanged" {
	seq 30 >repo/long
	git -C repo init -q && git -C repo add . && cp -a repo control
	local edits='sed -i s/^15$/fifteen/ long; printf more >>a; rm src/c; chmod +x b; : >empty
		ln -s a link; touch src/deep/d'
	begin
	before=$(host_state)
	within "$edits"
	(cd control && sh -ec "$edits" && git add .)
	diff <(ws diff w) <(git -C control diff --cached --full-index --no-renames \
		"$(git -c safe.directory='*' -C repo --no-optional-locks ls-files -s |
			GIT_INDEX_FILE=$T/index git -C control update-index --index-info &&
			GIT_INDEX_FILE=$T/index git -C control write-tree)")
	equal "$(host_state)" "$before"
}

@test "apply writes nothing if the host has changed a file too, however it has" {
	local change
	begin
	for change in 'echo host >a' 'rm b' 'echo host >new' 'rm -r src/deep; ln -s /tmp src/deep' \
		'cp -p src/c ../c; echo THREE >src/c; touch -r ../c src/c'; do
		ws fork w try
		within 'echo 1 >a; echo 2 >b.new; mv b.new b; rm src/c; echo 4 >src/deep/d
			echo 5 >new; echo 6 >innocent' try
		(cd repo && sh -ec "$change")
		before=$(host_state)
		refuses "conflict: *nothing was written*--force" ws apply try
		equal "$(host_state)" "$before"
		ws stop try
		ws stop w
		rm -r repo/* && mkdir -p repo/src/deep && echo three | tee repo/{a,b,src/c,src/deep/d}
		begin
	done
}

@test "a conflict is named by diff, and --exclude or --force gets past it" {
	begin
	within 'echo mine | tee a b src/c'
	echo host | tee repo/a repo/b
	echo mine >repo/src/c
	exits 0 ws diff w
	contains "$stderr" "conflict: a*conflict: b"
	prints "a b" patched
	refuses "1 of the changed files" ws apply w --exclude a
	ws apply w --exclude a --force
	prints "host mine mine" cat repo/a repo/b repo/src/c
}

@test "what only the host has changed stays, also after an apply and in a deleted directory" {
	begin
	within 'echo mine >a; : >>b; mkdir new; echo 1 >new/1; rm -r src'
	echo host | tee repo/b repo/src/added
	exits 0 ws apply w
	contains "$stderr" "left out: src: "
	echo host | tee repo/a repo/new/2
	within 'rm new/1; echo 3 >new/3'
	ws apply w
	prints "repo/a:host repo/b:host repo/new/2:host repo/new/3:3 repo/src/added:host" \
		sh -c 'grep -r . repo | sort'
}

@test "replacing one hard link on the host is no change to the other" {
	ln repo/a repo/twin
	begin
	within 'echo first >a'
	ws apply w
	within 'echo second >twin'
	ws apply w
	prints "first second" cat repo/a repo/twin
}

@test "a renamed directory stays whole in the workspace, while a file in it is open" {
	begin
	within 'python3 -IS -c "import os; os.rename(\"src\", \"lib\")"; mkdir src; echo new >src/x'
	ws exec w --background -- sh -c 'exec 3>>lib/deep/d; touch /tmp/open; sleep 1000'
	eventually within 'test -e /tmp/open'
	ws apply w
	local files="./a ./b ./lib/c ./lib/deep/d ./src/x"
	prints "$files" within 'find . -type f | sort'
	prints "$files" sh -c 'cd repo; find . -type f | sort'
}

@test "nothing that git would run is written, unless it is asked for" {
	git init -q repo && git init -q repo/nested && git init -q --bare repo/bare
	git init -q --separate-git-dir repo/store repo/apart
	mkdir repo/scripts
	ln -s ../../scripts/missing repo/.git/hooks/pre-push
	git -C repo config core.hooksPath tools/hooks
	git -C repo config include.path ../shared.config
	begin
	local hostile=(.git/hooks/pre-commit .git/config .git/HEAD nested/.git/hooks/post-checkout
		bare/hooks/update store/config apart/.git scripts/missing shared.config made/.git/config
		.GIT/config 'src/.git ./config' src/GIT~1/config $'src/.g‌it/config' 'x\.git/config'
		.hg/hgrc planted/HEAD planted/objects/x planted/refs/x planted/config)
	ws exec w -- sh -ec 'for p; do mkdir -p "$(dirname "$p")"; echo evil >>"$p"; done' - "${hostile[@]}"
	within 'ln -s .git/hooks door; echo evil >door/post-merge; ln -s scripts tools; echo ok >a'

	exits 0 ws diff w
	prints "a door" patched
	exits 0 ws apply w
	contains "$stderr" "left out: .git/hooks/pre-commit: *--include-protected"
	exits 1 grep -rl evil repo
	[[ ! -L repo/tools ]]
	prints ok cat repo/a

	ws apply w --include-protected
	(cd repo && grep -L evil "${hostile[@]}" .git/hooks/post-merge >../missing || true)
	prints "" cat missing
}

hostile_files() {
	plant_canary
	ln -s "$T/canary" repo/out
	chown -R "$OWNER" canary
	ln canary/file repo/hard
	begin
	canary_before=$(cat canary/file && ls canary)
	within 'rm out; mkdir out; echo evil >out/file; echo evil >hard; ln -s /etc/shadow shadow
		mkfifo fifo; truncate -s 1T sparse; cp a setid; chmod 6777 setid
		mkdir closed; echo x >closed/f; chmod 0 closed/f closed
		python3 -IS -c "
import os
for _ in range(3000): os.mkdir(\"d\"); os.chdir(\"d\")"'
	exits 0 ws diff w
	lacks "$output" "root:"
	exits 0 ws apply w
	contains "$stderr" "left out: d/d/*left out: fifo: *left out: sparse: "
	equal "$(cat canary/file && ls canary)" "$canary_before"
	prints "evil evil x" cat repo/out/file repo/hard repo/closed/f
	prints "755 /etc/shadow" sh -c 'stat -c %a repo/setid; readlink repo/shadow'
	[[ ! -e repo/fifo && ! -e repo/sparse ]]
}

@test "hostile files lead nowhere outside, and special ones are left out" {
	hostile_files
}

@test "so it is without root" {
	without_root
	hostile_files
}

@test "hard links cannot multiply what is written" {
	begin
	within 'truncate -s 1020M 0; head -c 1M /dev/zero >1; for i in $(seq 2 50); do ln 1 $i; done'
	exits 0 ws apply w
	contains "$stderr" "left out: 50: *hard links"
	(($(du -sm repo | cut -f1) < 8))
	prints 1069547520 stat -c %s repo/0
}

@test "a patch that does not fit on the host's disk is an error" {
	begin
	within 'head -c 2M /dev/urandom >big'
	host_mount -t tmpfs -o size=1m,mode=700 small "$T/disks"
	refuses "write the patch: no space left" ws diff w
	equal "$output" ""
}

@test "the host's files are read with no more rights than their directory's owner has" {
	chown -R "$OWNER" repo
	install -m 600 /dev/stdin repo/src/secret <<<"password"
	ws start w --overlay repo:/work --workdir /work
	within 'mv src lib'
	exits 0 ws diff w
	contains "$stderr" "left out: lib/secret: *left out: src/secret: "
	contains "$output" "+three"
	lacks "$output" password
	refuses "nothing was written" ws apply w
	prints "a b lib" within 'ls -A'
}

@test "a workload's own overlay attributes mean nothing" {
	begin
	within 'python3 -IS -c "import os; os.setxattr(\"src\", \"user.overlay.opaque\", b\"y\")"'
	prints "" ws diff w
}

@test "several overlays share a parent, one can be picked, and mount points are no changes" {
	mkdir other
	begin --overlay other:/work/lib/other --ro-bind "$POLICY:/work/etc/policy"
	within 'echo 1 >a; echo 2 >lib/other/x'
	exits 0 ws diff w
	prints "a lib/other/x" patched
	exits 0 ws diff w /work/lib/other
	prints x patched
	exits 0 ws diff w --exclude ./a --exclude x/y --exclude /x
	prints lib/other/x patched
	exits 0 ws diff w --exclude 'lib/*/x'
	prints a patched
	prints "" ws diff w --exclude a/ --exclude x
	refuses "no overlay at /tmp" ws diff w /tmp
	ws apply w
	prints "a b src x" sh -c 'ls repo; ls other'
}

@test "a terminal is not sent the escape sequences in a file" {
	begin
	within 'printf "\tevil\033[2K\r\n" >a'
	exits 0 command script -qec "${RT[*]} workspace diff w" /dev/null
	contains "$output" $'+\tevil\\\\x1b?2K\\\\x0d'
}

@test "a workspace stays paused, and a reader that is slow does not keep one frozen" {
	begin
	within 'head -c 3M /dev/urandom >big'
	ws pause w
	ws diff w >/dev/null
	refuses paused within true
	ws resume w
	ws diff w | { read -r && within 'echo ran >a' </dev/null && cat >/dev/null; }
	prints ran within 'cat a'
}

is_frozen() {
	rt list --format json | grep -q '"paused"'
}

@test "pause and resume during an apply take effect after it" {
	begin
	within 'echo changed >a'
	exec 5<repo
	flock 5 # keeps apply waiting, as another workspace's would
	background ws apply w
	eventually is_frozen
	ws pause w
	ws resume w
	is_frozen
	ws pause w
	flock --unlock 5
	wait "${helpers[0]}"
	prints changed cat repo/a
	is_frozen
	ws resume w
	within true
}
