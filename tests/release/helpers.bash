# Helpers for the release suites, which run from the top of the source tree.
# shellcheck source=contrib/build.bash
. contrib/build.bash

bats_require_minimum_version 1.5.0

# same ACTUAL LINE...: asserts that ACTUAL consists of those lines.
same() {
	diff --unified --label expected --label actual <(printf '%s\n' "${@:2}") <(printf '%s\n' "$1")
}

# programs_in DIR: lists the ELF programs and libraries below DIR.
programs_in() {
	find "$1" -type f \( -perm -u+x -o -name '*.so' \) -exec grep -lP '^\x7fELF' {} + | sort
}

# weaknesses_of PROGRAM: names each kind of hardening that its headers lack.
weaknesses_of() {
	local elf
	elf=$(readelf --wide --file-header --program-headers --dynamic "$1") || return
	grep -q 'Type: *DYN' <<<"$elf" || echo pie
	grep -q GNU_RELRO <<<"$elf" || echo relro
	grep -q 'FLAGS.*BIND_NOW' <<<"$elf" || echo bind-now
	grep -q 'GNU_STACK.* RW ' <<<"$elf" || echo stack
	! grep -qE 'TEXTREL|R(UN)?PATH|LOAD.* RWE ' <<<"$elf" || echo code
}
