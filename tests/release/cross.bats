# The build for arm64, run under QEMU's user mode, which can do all but start a container.

load helpers

setup_file() {
	[[ $(uname -m) == x86_64 ]] || skip "on arm64, the other tiers test this"
	local top=$PWD root=$SBX_CACHE/arm64 libraries
	mapfile -t libraries < <(grep ^lib contrib/packages)
	tests/release/sysroot "$root" "${libraries[@]}" libcmocka-dev

	export QEMU_LD_PREFIX=$root ARM=$BATS_FILE_TMPDIR
	cd "$ARM" || return
	PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig \
		quietly "$top/configure" --build="$("$top/build-aux/config.guess")" \
		--host=aarch64-linux-gnu --enable-werror --enable-static-link CFLAGS=-O0 \
		CC="aarch64-linux-gnu-gcc --sysroot=$root" PKG_CONFIG=pkg-config EMULATOR=qemu-aarch64
	quietly make -j "$(nproc)" all unit-tests
	cd "$top" || return
}

@test "the programs are arm64's, and hardened" {
	local program
	quietly make -C "$ARM" install DESTDIR="$BATS_TEST_TMPDIR"
	for program in $(programs_in "$BATS_TEST_TMPDIR"); do
		readelf --file-header "$program" | grep AArch64
		same "$program: $(weaknesses_of "$program")" "$program: "
	done
	aarch64-linux-gnu-objdump --disassemble=main "$ARM/sbx-runtime" | grep paciasp
	cmp "$ARM/manual/sbx-runtime.1" "$SBX_BUILD/manual/sbx-runtime.1"
}

@test "the arm64 runtime writes a bundle for arm64, and hardens it" {
	cd "$BATS_TEST_TMPDIR"
	qemu-aarch64 "$ARM/sbx-runtime" features | jq -r '.linux.seccomp.archs[]' | grep AARCH64
	qemu-aarch64 "$ARM/sbx-runtime" spec
	jq '.process.capabilities.bounding = ["CAP_SYS_ADMIN"]' config.json >asked && mv asked config.json
	qemu-aarch64 "$ARM/sbx-runtime" explain | grep CAP_SYS_ADMIN
}

@test "the filter made on this machine is the one that an arm64 machine would make" {
	qemu-aarch64 "$ARM/generate-filters" aarch64 | cmp - "$ARM/filters.c"
	run -1 cmp "$ARM/filters.c" "$SBX_BUILD/filters.c"
}

@test "the arm64 filter answers each of arm64's calls as promised, and kills other ABIs" {
	run -0 env CMOCKA_MESSAGE_OUTPUT=TAP qemu-aarch64 "$ARM/unit-tests" 'builtin_filter*'
	grep '^ok .* builtin_filter_answers_every_call_number' <<<"$output"
}
