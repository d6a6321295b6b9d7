# Failures and crashes of the runtime, and damaged state.
# shellcheck disable=SC2016,SC2154
load helpers

@test "a create that fails at any step leaves nothing" {
	config 'mount("tmpfs"; "/script/below"; "")'
	create_fails "/script/below"
	config 'unmount("/script/below") | .linux.sysctl["net.nosuch"] = "1"'
	create_fails "sysctl"
	config 'del(.linux.sysctl) | args("nosuch")'
	create_fails "not found"
	config 'args("true")'
	create_fails "nosuch/pid" --pid-file "$T/nosuch/pid"
	create_fails "pidfd-socket" --pidfd-socket "$T/nosuch"
	refuses "cgroupfs" rt --systemd-cgroup create -b "$B" c
}

@test "so does one without a mount namespace, whose mounts were the host's" {
	config 'host_namespace("mount") | args("nosuch")'
	PROFILE=oci create_fails "not found"
}

# The hook waits until $T/held is gone.
create_until_hook() {
	config 'hook("createRuntime"; ": >\(own("held")); while [ -e \(own("held")) ]; do /bin/sleep 0.02; done")'
	: >detached
	background "${RT[@]}" create -b "$B" c >c.out 2>&1
	eventually test -e held
}

@test "a create that is killed midway is creating until then, and delete --force clears it" {
	script 'touch /ran'
	create_until_hook
	has_status creating
	kill -KILL $!
	exits 137 wait $!
	rm held
	eventually has_status stopped
	refuses "stopped" rt start c
	rt delete --force c
	nothing_left
	[[ ! -e $ROOTFS/ran ]]
}

@test "a create may be killed at any moment" {
	for delay in 0.00{1..9} 0.01{0,2,5} 0.02 0.03; do
		timeout --foreground --signal KILL "$delay" "${RT[@]}" create -b "$B" c >c.out 2>&1 || true
		rt delete --force c
		nothing_left
	done
}

@test "delete --force ends a create that is stuck in a hook" {
	create_until_hook
	rt delete --force c
	rm held
	exits 1 wait $!
	nothing_left
}

kill_foreground_run() {
	script 'touch /ready; exec sleep 1000'
	background "${RT[@]}" --profile "$1" run -b "$B" c
	eventually test -e "$ROOTFS/ready"
	kill -KILL $!
}

@test "a hardened container ends and is removed when its foreground run is killed" {
	kill_foreground_run strict
	eventually nothing_left
}

@test "under oci it ends too, and can be deleted" {
	kill_foreground_run oci
	eventually has_status stopped
	rt delete c
}

@test "whichever state file is damaged or lost, delete --force still ends the container" {
	local files file
	start
	mapfile -t files < <(find "$STATE/c" -name '*.json')
	((${#files[@]} >= 2))
	for file in "${files[@]}"; do
		for damage in "truncate --size 0" "truncate --size 50" "rm"; do
			$damage "$file"
			rt delete --force c
			nothing_left
			start
		done
	done
}

@test "damaged state is reported with the fix, and does not hide other containers" {
	start
	start healthy
	truncate --size 50 "$(grep -l '"bundle"' "$STATE"/c/*.json)"
	refuses "damaged state*delete --force" rt state c
	refuses "damaged state*delete --force" rt delete c
	exits 255 rt exec c true
	exits 0 rt list
	contains "$output" healthy
	prints "c healthy" rt list -q
}

@test "an empty state directory can be deleted, and its id used again" {
	mkdir -p "$STATE/c"
	chmod 700 "$STATE"
	rt delete --force c
	start
}

@test "a container can be deleted after its bundle" {
	start
	rm -r "$B"
	rt delete --force c
	nothing_left
}
