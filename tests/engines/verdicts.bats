# `report` says how a container ended after the engine has removed it, and one exec dies alone.
# shellcheck disable=SC2016

load helpers

# verdict_of FILTER [OPTION...] -- COMMAND...: the jq filter of that container's report.
# It does without --cidfile, which Podman 5 removes with the container.
verdict_of() {
	local filter=$1 options=() id
	while shift && [[ $1 != -- ]]; do
		options+=("$1")
	done
	id=$(engine create --rm "${options[@]}" "$IMAGE" "${@:2}")
	engine start --attach "$id" >/dev/null 2>&1 || true
	sbx-runtime report "$id" | jq --compact-output --raw-output "$filter"
}

processes_are() {
	(($(engine top "$1" | wc -l) == $2 + 1))
}

@test "$ENGINE: a program's own end is not taken for a limit" {
	prints exited verdict_of .verdict --env SBX_TIMEOUT=1000 -- sh -c 'exit 124'
	prints exited verdict_of .verdict --memory 32m -- sh -c 'sh -c "kill -KILL \$\$"'
	local id
	id=$(idle)
	engine kill "$id"
	engine wait "$id"
	run -0 sbx-runtime report "${id:0:12}"
	jq --exit-status '.verdict == "signaled" or .exit_code == null' <<<"$output"
}

@test "$ENGINE: each limit that ends a container gives its verdict" {
	prints timeout verdict_of .verdict --env SBX_TIMEOUT=0.5 -- sleep 1000
	prints memory_limit verdict_of .verdict --memory 32m -- dd if=/dev/zero of=/dev/null bs=200M count=1
	RUNTIME=sbx-quotas prints cpu_limit verdict_of .verdict -- sh -c 'while :; do :; done'
	RUNTIME=sbx-quotas prints output_limit verdict_of .verdict -- yes
}

@test "$ENGINE: limits that were hit and calls that were refused are listed" {
	prints '["pids"]' verdict_of .limits_hit --pids-limit 4 -- sh -c 'for i in 1 2 3 4 5; do sleep 5 & done'
	RUNTIME=sbx-quotas prints '["disk"]' verdict_of .limits_hit -- dd if=/dev/zero of=/root/big bs=1M count=2
	prints '["unshare","chroot"]' verdict_of '[.denied[].name]' -- sh -c 'unshare -U true; chroot / true'
}

@test "$ENGINE: an exec that times out or runs out of memory leaves no process, and the next works" {
	local id
	id=$(idle --init) # which reaps: Podman's top lists zombies
	run -137 engine exec --env SBX_EXEC_TIMEOUT=0.5 "$id" sh -c 'setsid sleep 1000 & sleep 1000'
	eventually processes_are "$id" 2
	run -137 engine exec --env SBX_EXEC_MEMORY=32m "$id" \
		sh -c 'sleep 1000 & dd if=/dev/zero of=/dev/null bs=200M count=1; wait'
	eventually processes_are "$id" 2
	prints alive engine exec "$id" echo alive
}
