# The bundle's own filter.  It is tried on sched_yield, which ignores its arguments.
# shellcheck disable=SC2016,SC2154
load helpers

PROFILE=oci

# rule JQ-FIELDS: the filter's one rule.
rule() {
	config "seccomp([{names: [\"sched_yield\"], $1}])"
}

@test "each action does what it says" {
	for pair in ERRNO=EPERM KILL=SYS KILL_THREAD=SYS KILL_PROCESS=SYS TRAP=SYS TRACE=ENOSYS LOG=ok ALLOW=ok; do
		rule "action: \"SCMP_ACT_${pair%=*}\""
		prints "${pair#*=}" inside 'probe yield'
	done
}

@test "errnoRet holds for init and exec, beside the allow-list too" {
	rule 'action: "SCMP_ACT_ERRNO", errnoRet: 33'
	for PROFILE in oci strict; do
		prints EDOM inside 'probe yield'
		script 'exec sleep 1000'
		start "$PROFILE"
		prints EDOM rt exec "$PROFILE" probe yield
	done
}

@test "each operator compares all 64 bits" {
	local -A wanted=([EQ]="ok EPERM ok ok" [NE]="EPERM ok EPERM EPERM" [LT]="EPERM ok ok ok"
		[LE]="EPERM EPERM ok ok" [GT]="ok ok EPERM EPERM" [GE]="ok EPERM EPERM EPERM")
	for op in "${!wanted[@]}"; do
		rule "action: \"SCMP_ACT_ERRNO\", args: [{index: 1, value: 5, op: \"SCMP_CMP_$op\"}]"
		prints "${wanted[$op]}" inside 'for n in 4 5 6 0x100000005; do probe yield 0 $n; done'
	done
	rule 'action: "SCMP_ACT_ERRNO", args: [{index: 5, value: 240, valueTwo: 48, op: "SCMP_CMP_MASKED_EQ"}]'
	prints "EPERM EPERM ok" inside 'for n in 0x30 0x13f 0x70; do probe yield 0 0 0 0 0 $n; done'
}

# A filter that allows what the probe needs to start, and more rules.
allow_only() {
	config '.linux.seccomp = {defaultAction: "SCMP_ACT_ERRNO", defaultErrnoRet: 33,
		syscalls: ([{action: "SCMP_ACT_ALLOW", names: ("execve exit exit_group read write close brk "
			+ "mmap mprotect arch_prctl set_tid_address clone wait4 prctl faccessat2" | words)}] + ['"$1"'])}'
}

@test "CVE-2017-18367: the conditions of a rule hold together, and rules are alternatives" {
	allow_only '{names: ["sched_yield"], action: "SCMP_ACT_ALLOW",
			args: [{index: 0, value: 1, op: "SCMP_CMP_EQ"}, {index: 1, value: 2, op: "SCMP_CMP_EQ"}]},
		{names: ["sched_yield"], action: "SCMP_ACT_ALLOW", args: [{index: 0, value: 9, op: "SCMP_CMP_EQ"}]}'
	for pair in "1 2=ok" "1 0=EDOM" "0 2=EDOM" "9 0=ok"; do
		config "args(\"probe yield ${pair%=*}\")"
		prints "${pair#*=}" rt run -b "$B" c
	done
}

@test "a rule holds for a call that is newer than libseccomp" {
	[[ $(inside 'probe recent') != *EDOM* ]]
	config 'seccomp([{names: ["mseal", "listxattrat"], action: "SCMP_ACT_ERRNO", errnoRet: 33}])'
	for PROFILE in oci strict; do
		prints "mseal EDOM listxattrat EDOM" inside 'probe recent | grep EDOM'
	done
}

@test "a filter loads without no_new_privs, and leaves no capability behind" {
	rule 'action: "SCMP_ACT_ERRNO"'
	config 'user(1000) | .process.noNewPrivileges = false'
	prints "EPERM 0000000000000000 0" inside "probe yield; $(status_fields CapPrm NoNewPrivs)"
}

@test "an ABI that the filter does not list is killed" {
	[[ $HOSTTYPE == x86_64 ]] || skip "these are x86 ABIs"
	local open
	open=$(inside 'probe refused i386')
	rule 'action: "SCMP_ACT_ERRNO"'
	prints "i386 SYS" inside 'probe refused i386'
	config '.linux.seccomp.architectures = ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"]'
	prints "$open" inside 'probe refused i386'
}

@test "listenerPath gets the state and answers the calls" {
	rule 'action: "SCMP_ACT_NOTIFY"'
	config '.linux.seccomp += {listenerPath: own("agent.sock"), listenerMetadata: "hello"}'
	script 'probe yield; exec sleep 1000'
	for PROFILE in oci strict; do
		receiver agent
		create "$PROFILE"
		rt start "$PROFILE"
		eventually grep -q EMEDIUMTYPE "$PROFILE.out"
		holds ".fds == [\"seccompFd\"] and .metadata == \"hello\" and .state.id == \"$PROFILE\"
			and .pid == $(state_of pid "$PROFILE")" "$(<agent.out)"
		rm agent.sock
	done
}

@test "with no agent, the program does not run" {
	rule 'action: "SCMP_ACT_NOTIFY"'
	create_fails "needs a listenerPath"
	config '.linux.seccomp.listenerPath = own("nosuch.sock")'
	refuses "listenerPath" inside 'touch /ran'
	[[ ! -e $ROOTFS/ran ]]
}

@test "an unknown action, operator or argument is refused" {
	rule 'action: "SCMP_ACT_NOSUCH"'
	create_fails "SCMP_ACT_NOSUCH"
	rule 'action: "SCMP_ACT_ERRNO", args: [{index: 0, value: 1, op: "SCMP_CMP_NOSUCH"}]'
	create_fails "SCMP_CMP_NOSUCH"
	rule 'action: "SCMP_ACT_ERRNO", args: [{index: 6, value: 1, op: "SCMP_CMP_EQ"}]'
	create_fails "index"
}

@test "a damaged cache of compiled filters changes nothing" {
	rule 'action: "SCMP_ACT_ERRNO"'
	prints EPERM inside 'probe yield'
	local files=(/run/sbx-runtime.*/filter-*)
	[[ -f ${files[0]} ]]
	for file in "${files[@]}"; do
		printf '\6\0\0\0\0\0\377\177' | dd of="$file" bs=1 seek=16 conv=notrunc status=none
	done
	prints EPERM inside 'probe yield'
}
