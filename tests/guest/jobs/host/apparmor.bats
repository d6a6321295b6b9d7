#!/usr/bin/env bats
# AppArmor: our profile, and the bundle's.
# shellcheck disable=SC2016

load ../../lib/guest

LABEL='cat /proc/self/attr/apparmor/current'
OURS='sbx-default (enforce)'

setup_file() {
	apparmor_parser --replace --skip-cache <<-'PROFILES'
		abi <abi/3.0>,
		profile wide flags=(attach_disconnected) { file, signal, capability, unix, network, }
		profile complaining flags=(complain, attach_disconnected) { file, }
		profile named-only flags=(unconfined) { }
	PROFILES
}

teardown() {
	[[ ! -e $T/unload ]] || unload_ours
	common_teardown
}

unload_ours() {
	! grep -q '^sbx-default ' /sys/kernel/security/apparmor/profiles ||
		printf sbx-default >/sys/kernel/security/apparmor/.remove
}

ask_for() {
	config '.process.apparmorProfile = $name' --arg name "$1"
}

@test "apparmor: our profile is loaded when it is missing, which explain does not do" {
	unload_ours
	exits 0 rt explain --json --bundle "$B"
	holds '.applied.apparmor == "sbx-default" and any(.changes[]; .field == "process.apparmorProfile")'
	lacks "$(</sys/kernel/security/apparmor/profiles)" sbx-default
	prints "$OURS" inside "$LABEL"
}

@test "apparmor: a user cannot load it, and is told what root must do" {
	unload_ours
	refuses 'cp /usr/local/share/sbx-runtime/sbx-default /etc/apparmor.d' \
		as_user sbx-runtime sandbox --memory none --cpus none --pids none -- true
	exits 1 as_user sbx-runtime doctor --json
	holds '.checks[] | select(.name == "apparmor") | .required and (.enforced | not)'

	apparmor_parser --replace --skip-cache /usr/local/share/sbx-runtime/sbx-default
	prints "$OURS" as_user sbx-runtime sandbox --memory none --cpus none --pids none -- sh -c "$LABEL"
}

@test "apparmor: it denies a read that a wider profile, and nothing else, lets through" {
	local reads='for file in /sys/kernel/notes /proc/iomem; do head -c 1 $file >/dev/null || exit; done'
	refuses 'Permission denied' inside "$reads"
	ask_for wide
	prints 'wide (enforce)' inside "$reads; $LABEL"
}

@test "apparmor: a label that does not confine gives way to ours, but not under the profile oci" {
	local name
	for name in unconfined complaining named-only; do
		ask_for "$name"
		prints "$OURS" inside "$LABEL"
	done
	PROFILE=oci prints 'named-only (unconfined)' inside "$LABEL"
}

@test "apparmor: exec is confined too, whatever it asks for" {
	start
	prints "$OURS" within "$LABEL"
	prints "$OURS" within "$LABEL" --apparmor unconfined
	prints "$OURS" within "$LABEL" --apparmor complaining
	prints 'wide (enforce)' within "$LABEL" --apparmor wide
	refuses 'refuses the AppArmor profile "missing"' within true --apparmor missing
}

@test "apparmor: a label that cannot be applied fails the command" {
	ask_for missing
	create_fails 'refuses the AppArmor profile "missing"'
	config 'del(.process.apparmorProfile) | .process.selinuxLabel = "system_u:system_r:container_t:s0"'
	create_fails 'SELinux is not enabled'
}

@test "apparmor: with our profile in complain mode nothing starts, and doctor says why" {
	: >"$T/unload"
	start
	apparmor_parser --replace --skip-cache --Complain /opt/sbx/contrib/apparmor/sbx-default
	refuses 'is not enforced' inside true
	refuses 'is not enforced' within true
	exits 1 rt doctor --json
	holds '.checks[] | select(.name == "apparmor") | .detail | contains("is not enforced")'
}

@test "apparmor: what has to work does, and refused calls still reach the report" {
	local unconfined
	ask_for wide
	unconfined=$(inside 'probe working')
	config 'del(.process.apparmorProfile)'
	equal "$(inside 'probe working')" "$unconfined"

	exits 0 rt sandbox --json --ro-bind /opt/sbx/probe:/probe -- \
		sh -c "$LABEL; sleep 60 & kill \$!; /probe refused ptrace >/dev/null"
	holds '.stdout == "sbx-default (enforce)\n" and .stderr == "" and .denied[0].name == "ptrace"'
}

@test "apparmor: the profile build keeps its capabilities" {
	config 'every_capability | mount("tmpfs"; "/tmp"; "")'
	PROFILE=build prints "$OURS 7" inside "$LABEL; touch /tmp/f; chown 7 /tmp/f; chmod 0 /tmp/f; cat /tmp/f; stat -c %u /tmp/f"
}
