# No flag of an engine's weakens a container.  Under runc, the same probe shows each flag at work.
# shellcheck disable=SC2016

load helpers

setup() {
	mapfile -t probe < <(echo probe && host_namespaces)
}

# holds OPEN OPTION...: with those options, runc leaves open what OPEN lists, and we nothing.
holds() {
	local opened control
	read -ra opened <<<"$1"
	control=$(RUNTIME=runc once "${@:2}" -- "${probe[@]}")
	has "$control" "${opened[@]}"
	run --separate-stderr -0 once "${@:2}" -- "${probe[@]}"
	same "$output" "open: nothing"
	# shellcheck disable=SC2154
	same "$stderr" ""
}

# runtime_log ID: the messages that the engine has kept of a running container.
runtime_log() {
	find /run/containerd /run/docker /run/containers -ignore_readdir_race -path "*/$1/*" \
		\( -name log.json -o -name oci-log \) -exec jq -r .msg {} +
}

@test "$ENGINE: a container without flags is hardened" {
	holds "capabilities new_privileges interfaces no_memory_limit"
}

@test "$ENGINE: --privileged gains nothing" {
	run --separate-stderr -0 once --privileged -- "${probe[@]}"
	same "$output$stderr" "open: nothing"
}

@test "$ENGINE: --privileged opens everything under runc" {
	local -A runc=([docker]=runc-bounded [podman]=runc)
	RUNTIME=${runc[$ENGINE]} run -0 once --privileged -- "${probe[@]}"
	has "$output" sys_admin no_seccomp devices writable_sys writable_sysctls writable_cgroups unmasked
}

@test "$ENGINE: --cap-add gains nothing" {
	holds "sys_admin user_namespaces" --cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE \
		--security-opt apparmor=unconfined
}

@test "$ENGINE: --device gains nothing" {
	holds devices --device /dev/net/tun
}

@test "$ENGINE: a device bound in as a volume gains nothing" {
	holds devices --volume /dev/net/tun:/dev/tunnel
}

@test "$ENGINE: --pid host gains nothing" {
	holds host_pids --pid host
}

@test "$ENGINE: --ipc host gains nothing" {
	touch "/dev/shm/sbx-host-$LABEL"
	holds "host_ipc host_shm" --ipc host
	rm "/dev/shm/sbx-host-$LABEL"
}

@test "$ENGINE: --network host gains nothing" {
	holds host_network --network host
}

@test "$ENGINE: seccomp=unconfined gains nothing" {
	holds "no_seccomp user_namespaces" --security-opt seccomp=unconfined \
		--security-opt apparmor=unconfined
}

@test "$ENGINE: unmasking /proc gains nothing" {
	local -A option=([docker]=systempaths=unconfined [podman]=unmask=ALL)
	holds "unmasked writable_sysctls" --security-opt "${option[$ENGINE]}"
}

@test "$ENGINE: asking for no limits gains nothing" {
	holds "no_memory_limit no_pids_limit" --memory 0 --pids-limit -1
}

@test "$ENGINE: exec gains nothing, even with --privileged" {
	id=$(idle)
	same "$(engine exec "$id" "${probe[@]}" 2>&1)" "open: nothing"
	same "$(engine exec --privileged "$id" "${probe[@]}" 2>&1)" "open: nothing"

	id=$(RUNTIME=runc idle)
	has "$(engine exec "$id" "${probe[@]}")" capabilities new_privileges
	run engine exec --privileged "$id" "${probe[@]}"
	# Where root lacks a capability, Docker still asks for it and runc gives up.
	[[ $output == *"unable to apply caps"* ]] || has "$output" sys_admin new_privileges
}

@test "$ENGINE: sbx-build has its five capabilities, and no more" {
	RUNTIME=sbx-build run -0 once --privileged -- sh -c '"$@"; grep CapEff /proc/self/status' - \
		"${probe[@]}"
	same "$output" "open: capabilities" $'CapEff:\t00000000000000cb'
}

@test "$ENGINE: neither run nor update gets past max_limits" {
	scenario() {
		local id
		id=$(idle --memory 1g --memory-swap 1g --cpus 2 --pids-limit 1000)
		limits_of "$id"
		engine update --memory 96m --memory-swap 96m --cpus 0.25 "$id" >/dev/null
		limits_of "$id"
		engine update --memory 2g --memory-swap 2g --cpus 2 "$id" >/dev/null
		limits_of "$id"
	}
	same "$(RUNTIME=runc scenario)" "1024M 200ms 1000" "96M 25ms 1000" "2048M 200ms 1000"
	same "$(RUNTIME=sbx-capped scenario)" "128M 100ms 128" "96M 25ms 128" "128M 100ms 128"
}

@test "$ENGINE: the log says what was taken away, and the workload's streams do not" {
	id=$(engine run --detach --stop-timeout 0 --privileged --pid host "$IMAGE" \
		sh -c 'echo own >&2; exec sleep 1000')
	has "$(runtime_log "$id")" "profile strict: process.capabilities: " CAP_SYS_ADMIN \
		"linux.namespaces[pid]: the host's -> a new one" "linux.devices: " "linux.maskedPaths: "
	logs() { engine logs "$id" 2>&1; }
	eventually prints own logs
}

@test "$ENGINE: binding the engine's socket or the host's root is refused by name" {
	refused() {
		run ! once --volume "$1:/host:ro" -- true
		has "$output" "$2" 'which the profile' 'refuses to show a container'
	}
	RUNTIME=runc once --volume /var/run/docker.sock:/host:ro -- test -S /host
	refused /var/run/docker.sock "docker.sock is a container engine's socket"
	refused /run/containerd/containerd.sock "containerd.sock is a container engine's socket"
	refused /run "/run is where a container engine's socket is kept"
	refused / "/ is the host's root"
}

# bats test_tags=annotations
@test "$ENGINE: an annotation picks a listed profile, or tightens a limit" {
	capabilities() { once --annotation "$1" -- grep CapEff /proc/self/status; }
	prints $'CapEff:\t00000000000000cb' capabilities sbx.profile=build
	run ! capabilities sbx.profile=oci
	has "$output" selectable_profiles
	run -137 once --annotation sbx.timeout=1 -- sleep 1000
}
