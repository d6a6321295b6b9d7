# The hardened profiles' own system-call filter, seen from inside.
# shellcheck disable=SC2154
load helpers

closed_calls() {
	awk '!/^#/ { for (i = 2; i <= NF; i++) print $i, $1 }' "$HERE/refused-calls.txt" | sort |
		if [[ $HOSTTYPE == x86_64 ]]; then cat; else grep -vE '^(i386|x32|modify_ldt|iop\w+) '; fi
}

finds_all_closed() {
	exits 0 "$@"
	diff <(closed_calls) <(sort <<<"$output")
}

@test "strict closes every call of the table with its errno" {
	config 'every_capability'
	finds_all_closed inside 'probe refused'
}

@test "build closes them too" {
	config 'every_capability'
	PROFILE=build finds_all_closed inside 'probe refused'
}

@test "they are closed to exec, and after create and start" {
	script 'probe refused; echo end; exec sleep 1000'
	create
	finds_all_closed rt exec c probe refused
	rt start c
	eventually grep -qx end "$T/c.out"
	finds_all_closed grep -vx end "$T/c.out"
	finds_all_closed rt exec c probe refused
}

@test "they are closed in a sandbox" {
	finds_all_closed rt sandbox --rootfs "$ROOTFS" probe refused
}

@test "a bundle's filter that allows everything opens none" {
	config 'seccomp([{names: ["ptrace", "mount", "keyctl"], action: "SCMP_ACT_LOG"}])
		| .linux.seccomp.architectures = ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"]'
	finds_all_closed inside 'probe refused'
}

@test "control: under oci each is open, unless the kernel itself lacks it" {
	local same
	config 'every_capability'
	PROFILE=oci exits 0 inside 'probe refused'
	equal "$(wc -l <<<"$output")" "$(closed_calls | wc -l)"
	same=$(comm -12 <(closed_calls) <(sort <<<"$output"))
	echo "# refused without a filter: ${same//$'\n'/, }"
	equal "$(grep -vE '^(unknown|memfd_secret|modify_ldt|cachestat|statmount|open_tree_attr) ENOSYS$' <<<"$same" || true)" ""
}

@test "sockets, shared memory, executable mappings, threads, seccomp and Landlock keep working" {
	local landlock
	landlock=$(PROFILE=oci inside 'probe working' | grep landlock)
	prints "unix ok tcp ok udp ok netlink-route ok shm ok memfd ok exec-mapping ok threads ok \
seccomp ok $landlock" inside 'probe working'
	[[ $landlock == "landlock "@(ok|ENOSYS|ENOTSUP|EOPNOTSUPP) ]]
}

@test "recent calls work as they do without a filter" {
	local open
	open=$(PROFILE=oci inside 'probe recent' | xargs)
	prints "$open" inside 'probe recent'
}

@test "what libraries try in ordinary use fails, and is not reported" {
	local tries=(io_uring_setup mbind get_mempolicy set_mempolicy socket-mptcp socket-audit
		socket-uevent setsockopt-ulp name_to_handle_at statmount clone3)
	exits 0 rt sandbox --json --rootfs "$ROOTFS" probe refused "${tries[@]}"
	holds ".denied == [] and ([.stdout | scan(\" E(NOSYS|PROTONOSUPPORT|NOPROTOOPT)\")] | length) == ${#tries[@]}"
}

@test "control: their neighbours are reported, by name however recent" {
	exits 0 rt sandbox --json --rootfs "$ROOTFS" probe refused socket-sctp socket-xfrm open_tree_attr
	holds '[.denied[] | [.name, .count]] | sort == [["open_tree_attr", 1], ["socket", 2]]'
}

@test "a profile may allow ptrace, and that opens nothing else" {
	profile '{"allow": ["ptrace"]}'
	exits 0 inside 'probe refused'
	prints "kcmp personality-no-aslr pidfd_getfd process_vm_readv process_vm_writev ptrace" \
		cut -d' ' -f1 <(comm -13 <(closed_calls) <(sort <<<"$output"))
}

@test "a profile may allow 32-bit programs, but never x32" {
	[[ $HOSTTYPE == x86_64 ]] || skip "these are x86 ABIs"
	local open
	open=$(PROFILE=oci inside 'probe refused i386')
	profile '{"allow": ["32-bit"]}'
	prints "x32 SYS $open" inside 'probe refused x32 i386'
}
