# A build on a machine with only the runtime's own libraries, installed under an unusual prefix.
# shellcheck disable=SC2016

load helpers

setup_file() {
	local top=$PWD library header
	export PREFIX=$BATS_FILE_TMPDIR/opt
	cd "$BATS_FILE_TMPDIR" || return

	# pkg-config sees only these libraries, and the others' headers fail whatever includes them.
	mkdir pkgconfig build
	for library in libseccomp yajl libcap libselinux libsepol libpcre2-8 libmd; do
		ln -s "$(pkg-config --path "$library")" pkgconfig
	done
	for header in event2/event.h nftables/libnftables.h openssl/ssl.h systemd/sd-bus.h; do
		echo '#error missing' | install -D /dev/stdin "include/$header"
	done

	cd build || return
	PKG_CONFIG_LIBDIR=$BATS_FILE_TMPDIR/pkgconfig "$top/configure" --quiet --prefix "$PREFIX" \
		CFLAGS=-O0 CPPFLAGS="-I$BATS_FILE_TMPDIR/include" &>../configure.log ||
		{ cat ../configure.log && return 1; }
	quietly make -j "$(nproc)" install
	cd "$top" || return
}

# runtime ARGUMENT...: runs the installed runtime on a host of its own.
runtime() {
	tests/integration/isolate "$PREFIX/bin/sbx-runtime" "$@"
}

@test "configure names what the build will lack, and the build has no such programs" {
	grep 'OpenSSL, allow-lists will not work' "$BATS_FILE_TMPDIR/configure.log"
	grep 'without libsystemd' "$BATS_FILE_TMPDIR/configure.log"
	same "$(cd "$PREFIX/libexec/sbx-runtime" && compgen -G 'sbx-[es]*')" sbx-enter
}

@test "it runs a sandbox, and refuses an allow-list with the fix" {
	run -0 runtime sandbox -- echo ran
	same "$output" ran
	run -125 runtime sandbox --allow 192.0.2.1:80 -- echo ran
	[[ $output == *"an allow-list needs it: build the runtime with libnftables"* ]]
	run -0 runtime doctor --json
	jq -e '.checks[] | select(.name == "allow-lists") | .fix | contains("libnftables")' <<<"$output"
}

@test "sbx-prepare-microvm finds its programs under that prefix" {
	[[ $(uname -m) == x86_64 ]] || skip "the microVM level is for x86_64"
	# The kernel package is the first thing that it reads after it has found them.
	SBX_MICROVM_DIR=$BATS_TEST_TMPDIR/vm run ! tests/integration/isolate \
		"$PREFIX/bin/sbx-prepare-microvm" --emulate --kernel configure.ac
	[[ $output == *"not a Debian format archive"* ]]
}
