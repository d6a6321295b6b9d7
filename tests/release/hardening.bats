# The compiler's hardening, read from the programs themselves.

load helpers

setup_file() {
	dpkg-deb --extract "$SBX_PACKAGE" "$BATS_FILE_TMPDIR/package"
	quietly make -C "$SBX_BUILD" install DESTDIR="$BATS_FILE_TMPDIR/clone"
	gcc -g -O2 -o "$BATS_FILE_TMPDIR/weak" -D_GNU_SOURCE -I. -Isrc src/base/error.c -x c - \
		-no-pie -fno-stack-protector -fno-stack-clash-protection -U_FORTIFY_SOURCE \
		-Wl,-z,norelro,-z,lazy,-z,execstack,-rpath,/tmp <<<'int main(void) { return 0; }'
}

# unprotected_in PROGRAM: names each option that a source file of ours was compiled without.
unprotected_in() {
	local units option
	units=$(readelf --debug-dump=info --dwarf-depth=1 "$1" | grep 'DW_AT_producer.*GNU C')
	for option in -fstack-protector-strong -fstack-clash-protection '-(fcf|mbranch)-protection'; do
		! grep -qvE -e "$option" <<<"$units" || printf '%s\n' "$option"
	done
}

# missing_from PROGRAM: the same, from the code of a function that formats into a buffer.
missing_from() {
	local code
	code=$(objdump --disassemble=error_wrap "$1")
	grep -q __stack_chk_fail <<<"$code" || echo canary
	grep -q 'printf_chk' <<<"$code" || echo fortify
}

@test "every installed program is a PIE with full RELRO and no executable stack" {
	local program count=0
	for program in $(programs_in "$BATS_FILE_TMPDIR/package") $(programs_in "$BATS_FILE_TMPDIR/clone"); do
		same "$program: $(weaknesses_of "$program")" "$program: "
		((++count))
	done
	((count >= 6))
	same "$(weaknesses_of "$BATS_FILE_TMPDIR/weak")" pie relro bind-now stack code
}

@test "the package's runtime is static, and so loads nothing at each start" {
	run -0 readelf --program-headers --dynamic "$BATS_FILE_TMPDIR/package/usr/bin/sbx-runtime"
	[[ $output == *LOAD* && $output != *INTERP* && $output != *NEEDED* ]]
}

@test "every source file is compiled with stack and branch protection" {
	local program
	for program in $(programs_in "$BATS_FILE_TMPDIR/clone"); do
		same "$program: $(unprotected_in "$program")" "$program: "
	done
	same "$(unprotected_in "$BATS_FILE_TMPDIR/weak" | head -n 2)" \
		-fstack-protector-strong -fstack-clash-protection
}

@test "the machine code has canaries, fortified calls and landing pads" {
	same "$(missing_from "$SBX_BUILD/sbx-runtime")" ""
	same "$(missing_from "$BATS_FILE_TMPDIR/weak")" canary fortify
	objdump --disassemble=main "$SBX_BUILD/sbx-runtime" | grep -E 'endbr64|bti|paciasp'
}
