# The tarball.  It is made in a build directory of its own, since other tiers use SBX_BUILD meanwhile.

load helpers

setup_file() {
	local top=$PWD
	cd "$BATS_FILE_TMPDIR" || return
	quietly "$top/configure"
	quietly make distcheck -j "$(nproc)" DISTCHECK_CONFIGURE_FLAGS='CFLAGS=-O0' &>distcheck.log ||
		touch failed
	tar --list --file sbx-runtime-*.tar.gz | grep -v '/$' | cut -d / -f 2- | sort >listed
	cd "$top" || return
}

in_git() {
	[[ -e .git ]] || skip "this is not a git clone"
}

git() {
	command git -c safe.directory='*' "$@"
}

@test "make distcheck passes" {
	tail -n 60 "$BATS_FILE_TMPDIR/distcheck.log"
	[[ ! -e $BATS_FILE_TMPDIR/failed ]]
}

@test "the tarball lacks no tracked file, and keeps which are programs" {
	in_git
	same "$(git ls-files | sort | comm -23 - "$BATS_FILE_TMPDIR/listed")" ""
	tar --extract --file "$BATS_FILE_TMPDIR"/*.tar.gz -C "$BATS_TEST_TMPDIR" --strip-components 1
	git ls-files --stage | sed -n 's/^100755.*\t//p' | (cd "$BATS_TEST_TMPDIR" && xargs -n 1 test -x)
}

@test "the tarball holds nothing that building or testing leaves, but for autoreconf's files" {
	in_git
	same "$(git check-ignore --stdin <"$BATS_FILE_TMPDIR/listed" | grep -v ^build-aux/)" \
		Makefile.in aclocal.m4 configure
}
