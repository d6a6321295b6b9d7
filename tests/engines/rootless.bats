# Podman as a user without privileges, to whom no cgroup is delegated.
# shellcheck disable=SC2016,SC2317

load helpers

setup_file() {
	export ACCOUNT=sbx-rootless OWN
	OWN=$(mktemp --directory)
	useradd --no-log-init --home-dir "$OWN" "$ACCOUNT"
	install -d -o "$ACCOUNT" -m 700 "$OWN" "$OWN"/{run,.config,.config/sbx-runtime}
	engine import --quiet - "$IMAGE" <"$SBX_IMAGES/busybox.tar"
}

teardown_file() {
	engine system migrate # which ends the process that holds the user namespace
	userdel --force "$ACCOUNT"
	rm -rf --one-file-system "$OWN"
}

setup() {
	echo '{ "default_profile": "unlimited", "profiles": { "unlimited": { "extends": "strict",
		"limits": { "memory": "none", "cpus": "none", "pids": "none" } } } }' \
		>"$OWN/.config/sbx-runtime/policy.json"
}

teardown() {
	engine rm --all --force --time 0
}

engine() {
	[[ $1 != run ]] || set -- run --runtime "$RUNTIME" "${@:2}"
	timeout --foreground 180 env --ignore-environment --chdir "$OWN" PATH="$PATH" HOME="$OWN" \
		XDG_RUNTIME_DIR="$OWN/run" setpriv --reuid "$ACCOUNT" --regid "$ACCOUNT" --init-groups \
		podman --cgroup-manager cgroupfs --log-level error "$@" 3>&-
}

@test "rootless podman: without a cgroup, the error says how to get one or do without" {
	rm "$OWN/.config/sbx-runtime/policy.json"
	run ! once -- true
	has "$output" cgroup Delegate '"none"'
}

@test "rootless podman: run, terminals, volumes and statuses are as with runc" {
	scenario() {
		install -d -o "$ACCOUNT" "$OWN/$RUNTIME"
		echo input | status_of once -i -v "$OWN/$RUNTIME:/data" -- \
			sh -c 'cat; id -u; touch /data/made; exit 7'
		stat -c %U "$OWN/$RUNTIME/made"
		once -t --user 1000 -- sh -c 'tty; id -u' | tr -d '\r'
		status_of once -- missing 2>/dev/null
	}
	as_with_runc scenario input 0 "status 7" "$ACCOUNT" /dev/pts/0 1000 "status 127"
	# Under Podman 5, runc fails at this unless other users may search the storage's directories.
	prints "$ACCOUNT" once --userns keep-id -- id -un
}

@test "rootless podman: exec, stop and rm are as with runc, and leave nothing" {
	scenario() {
		local id
		id=$(idle)
		status_of engine exec "$id" sh -c 'echo exec; exit 3'
		engine stop "$id" &>/dev/null
		inspect "$id" '{{.State.ExitCode}}'
		engine rm "$id" >/dev/null
		eventually prints "" traces_of "$id" && echo gone
		find "$OWN/run" -name "$id" -not -path '*/libpod/*'
	}
	as_with_runc scenario exec "status 3" 137 gone
}

@test "rootless podman: the ceiling holds, but for the limits that were switched off" {
	mapfile -t probe < <(echo probe && host_namespaces)
	options=(--privileged --pid host --ipc host --network host)
	has "$(RUNTIME=runc once "${options[@]}" -- "${probe[@]}")" \
		sys_admin no_seccomp host_pids host_ipc host_network

	has "$(RUNTIME=runc once -- "${probe[@]}")" capabilities interfaces

	hardened() { "$@" "${probe[@]}" | sed -E 's/ (nothing|no_memory_limit|no_pids_limit)//g'; }
	prints open: hardened once --
	prints open: hardened once "${options[@]}" --
	prints open: hardened engine exec --privileged "$(idle)"
}
