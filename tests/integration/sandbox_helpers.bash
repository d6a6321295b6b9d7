# Helpers for the tests of `sandbox` that run both with and without root.
# shellcheck disable=SC2034,SC2154

# The owner of the files that a test shares, and the caller after without_root.
OWNER=54321:54321

# Runs the runtime as $OWNER for the rest of the test, with no limit that needs a cgroup.
without_root() {
	rm -rf "$STATE"
	chown "$OWNER" "$T"
	export XDG_RUNTIME_DIR=$T
	RT=(setpriv --reuid "${OWNER%:*}" --regid "${OWNER#*:}" --clear-groups "${RT[@]}")
	rootless_profile '{}'
}

# rootless_profile JSON: as `profile`, with the limits that need a cgroup switched off.
rootless_profile() {
	profile "$(jq '.limits += {memory: "none", cpus: "none", pids: "none"}' <<<"$1")"
}
