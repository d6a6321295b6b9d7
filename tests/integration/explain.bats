# explain and doctor.
# shellcheck disable=SC2016,SC2154
load helpers

@test "explain gives each change with what was asked, what is applied and the rule" {
	config 'capabilities("SYS_ADMIN") | host_namespace("pid")'
	exits 0 rt explain --bundle "$B"
	contains "$output" "Profile: strict*process.capabilities*asked:*CAP_SYS_ADMIN*applied:*rule:*no capabilities"
	exits 0 rt explain --json --bundle "$B"
	holds '.profile == "strict" and all(.changes[]; .field and .asked and .applied and .rule)
		and any(.changes[]; .field == "linux.namespaces[pid]") and .applied.network == "loopback only"'
	[[ ! -e $STATE ]]
}

@test "under oci there are no changes" {
	config 'capabilities("CHOWN") | host_namespace("pid")'
	PROFILE=oci exits 0 rt explain -b "$B"
	contains "$output" "No changes."
}

@test "the config that explain shows needs no further change" {
	config 'every_capability | .linux.namespaces = []'
	exits 0 rt explain --json -b "$B"
	jq .config <<<"$output" >"$B/config.json"
	exits 0 rt explain --json -b "$B"
	holds '.changes == []'
}

@test "explain needs no root, and says the same" {
	config 'capabilities("SYS_ADMIN CHOWN")'
	exits 0 setpriv --reuid 54321 --regid 54321 --clear-groups "${RT[@]}" --profile build explain -b "$B"
	equal "$output" "$(rt --profile build explain -b "$B")"
}

@test "explain notes what is missing here, and fails on what would be refused" {
	config 'bind("/nosuch"; "/x")'
	exits 0 rt explain --json -b "$B"
	holds '.notes | any(contains("/nosuch"))'
	config 'bind("/"; "/y")'
	refuses "the host's root" rt explain -b "$B"
}

@test "text from the bundle cannot steer the terminal" {
	config '.linux.devices = [{path: "/dev/\u001b[2J\nProfile: oci", type: "c", major: 9, minor: 9}]'
	exits 0 rt explain -b "$B"
	contains "$output" "2J"
	lacks "$output" $'\e'
	lacks "$output" $'\nProfile: oci'
}

@test "doctor finds this host ready, and has a fix for whatever it lacks" {
	exits 0 rt doctor
	contains "$output" "seccomp *ok*can run here"
	exits 0 rt doctor --json
	holds '.ready and all(.checks[]; .enforced or (.fix | length > 0))
		and (["seccomp", "memory-limit", "cpu-limit", "pids-limit", "device-filter"]
			- [.checks[] | select(.enforced).name] == [])'
}

@test "where no cgroups are mounted, doctor says so and containers are refused" {
	host_mount -t tmpfs none /sys/fs/cgroup
	exits 1 rt doctor
	contains "$output" "memory-limit *MISSING*fix:"
	create_fails "cgroup v2 is mounted neither"
}

@test "doctor fails on a broken policy, and on a profile that hardens nothing" {
	PROFILE=oci exits 1 rt doctor
	contains "$output" "policy *MISSING"
	policy '{"nosuch": 1}'
	exits 1 rt doctor --json
	holds '.ready == false and any(.checks[]; .name == "policy" and (.detail | contains("nosuch")))'
}
