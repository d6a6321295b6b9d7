#!/usr/bin/env bats
# Sandboxes without root on a host that restricts user namespaces.  This kernel lacks Ubuntu's
# sysctl, so the user runs under a profile with the same effect: namespaces, but no capabilities.
# shellcheck disable=SC2016

load ../../lib/guest

NO_LIMITS=(--memory none --cpus none --pids none)
HELPER=/usr/local/libexec/sbx-runtime/sbx-userns

setup_file() {
	apparmor_parser --replace --skip-cache /usr/local/share/sbx-runtime/sbx-default
	apparmor_parser --replace --skip-cache <<-'PROFILES'
		abi <abi/4.0>,
		profile no-capabilities flags=(attach_disconnected, mediate_deleted) {
		  userns, signal, ptrace, unix, network, mount, umount, pivot_root,
		  change_profile -> sbx-default,
		  /{,**} rwlkm,
		  /{,**} pix,
		}
	PROFILES
	ln -s /usr/local/share/sbx-runtime /usr/share/sbx-runtime # where the package's scripts look
}

teardown_file() {
	rm /usr/share/sbx-runtime
}

teardown() {
	/opt/sbx/contrib/debian/prerm remove
	common_teardown
}

install_profile() {
	/opt/sbx/contrib/debian/postinst configure
}

restricted() {
	as_user aa-exec --profile no-capabilities -- "$@"
}

@test "userns: without the profile, sandbox and doctor name the missing capabilities and the fix" {
	restricted unshare --user true
	refuses 'with no capabilities*ln -s /usr/local/share/sbx-runtime/sbx-userns /etc/apparmor.d' \
		restricted sbx-runtime sandbox "${NO_LIMITS[@]}" -- true
	exits 1 restricted sbx-runtime doctor --json
	holds '.checks[] | select(.name == "user-namespaces")
		| .required and (.detail | contains("no capabilities")) and (.fix | contains("sbx-userns"))'
}

@test "userns: with the profile, a user gets sandboxes with limits, and doctor agrees" {
	install_profile
	log_in
	prints 'sbx-default (enforce) refused' restricted sbx-runtime sandbox -- \
		sh -c 'cat /proc/self/attr/apparmor/current; unshare --user true 2>/dev/null || echo refused'
	prints gated restricted sbx-runtime sandbox --allow 192.0.2.1:80 -- echo gated
	exits 0 restricted sbx-runtime batch <<<'{"code_script": "echo pooled", "language": "bash"}'
	holds '.stdout == "pooled\n"'
	exits 0 restricted sbx-runtime-build doctor --json
	holds '[.checks[] | select(.name == "user-namespaces" or .name == "process").enforced] == [true, true]
		and any(.checks[]; .detail | startswith("profile build"))'
}

@test "userns: other programs, bundles and unhardened sandboxes do not get the profile" {
	install_profile
	as_user unshare --user --uts true
	refuses 'Operation not permitted' restricted unshare --user --uts true
	refuses 'only for sandboxes' restricted "$HELPER" run --bundle "$B" c
	refuses 'only for sandboxes' restricted "$HELPER" --profile oci sandbox -- true
	refuses 'with no capabilities' restricted sbx-runtime --profile oci sandbox "${NO_LIMITS[@]}" -- true

	# Root's runtime keeps its label, from which an engine's profile accepts signals.
	config 'hook("createRuntime"; "cat /proc/self/attr/apparmor/current >\(env.T)/label")'
	create
	equal "$(<"$T/label")" unconfined
}

@test "userns: where Ubuntu's sysctl is on, an unconfined user's runtime takes the profile too" {
	local value
	local -A labels=([0]=unconfined [1]='sbx-userns (unconfined)')
	install_profile
	for value in 0 1; do
		# The sysctl is a file on a tmpfs.  A sandbox can mount a proc only while one is fully visible.
		unshare --mount sh -c 'mkdir -p /run/proc && mount -t proc proc /run/proc &&
			mount -t tmpfs none /proc/sys/kernel &&
			echo "$0" >/proc/sys/kernel/apparmor_restrict_unprivileged_userns &&
			cp /run/proc/sys/kernel/cap_last_cap /proc/sys/kernel && exec "$@"' "$value" \
			setpriv --reuid tester --regid tester --init-groups \
			sbx-runtime sandbox "${NO_LIMITS[@]}" -- sh -c 'echo ready; exec sleep 1000' >"$T/$value" 3>&- &
		eventually grep -q ready "$T/$value"
		equal "$(<"/proc/$!/attr/apparmor/current")" "${labels[$value]}"
		kill "$!"
		wait "$!" || equal "$?" 143
	done
}

@test "userns: removing the package unloads the profile" {
	install_profile
	contains "$(</sys/kernel/security/apparmor/profiles)" sbx-userns
	/opt/sbx/contrib/debian/prerm remove
	lacks "$(</sys/kernel/security/apparmor/profiles)" sbx-userns
	[[ ! -L /etc/apparmor.d/sbx-userns ]]
}
