# Help, version, spec, features, logs and installing.
# shellcheck disable=SC2016,SC2154
load helpers

@test "every command is listed and has its own help" {
	local overview
	overview=$(rt --help)
	for command in create start run state kill delete exec list spec features ps pause resume \
		update events sandbox explain doctor; do
		contains "$overview" "  $command "
		exits 0 rt "$command" --help
		contains "$output" "Usage: sbx-runtime $command*--help"
		equal "$(rt help "$command")" "$output"
	done
}

@test "--version has the form that Docker reads" {
	exits 0 rt --version
	contains "$output" "sbx-runtime version [0-9]*spec: 1."
}

@test "a wrong command line is named, and points to the help" {
	refuses 'unknown command "crate"*--help' rt crate c
	refuses "unknown option --nosuch*create --help" rt create --nosuch c
	refuses "--profile goes before the command" rt sandbox --profile=build -- true
	refuses "expected ID" rt create
	refuses 'unexpected argument "b"' rt state a b
	refuses "--bundle needs a value" rt run c --bundle
	refuses "expected text or json" rt --log-format xml list
	refuses "expected auto, true or false" rt --rootless maybe list
}

@test "output that cannot be written is an error" {
	refuses "no space left" bash -c '"$@" features >/dev/full' - "${RT[@]}"
}

@test "spec writes a config that runs, with a read-only root, and never overwrites one" {
	refuses "exists" rt spec --bundle "$B"
	cmp "$HERE/config.json" "$B/config.json"
	rm "$B/config.json"
	rt spec --bundle "$B"
	config '.process.terminal = false'
	exits 1 rt run -b "$B" c <<<'hostname; touch /x'
	equal "$output" sandbox
	contains "$stderr" "Read-only"
}

@test "features lists what containerd asks about" {
	exits 0 rt features
	holds '.ociVersionMin == "1.0.0" and (.hooks | length == 6) and (.linux.namespaces | length == 8)
		and (["rro", "idmap", "tmpcopyup"] - .mountOptions == [])
		and .linux.mountExtensions.idmap.enabled
		and (.linux.seccomp.actions | index("SCMP_ACT_NOTIFY") != null)'
}

@test "an error goes to the JSON log and to stderr" {
	config 'args("no\"such\n\u001b[31m")'
	refuses "executable file not found" rt --log "$T/log" --log-format json run -b "$B" c
	lacks "$stderr" $'\e'
	equal "$(wc -l <<<"$stderr")" 1
	holds '.level == "error" and (.msg | contains("no\"such") and contains("not found in $PATH"))
		and (.time | test("^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?Z$"))' "$(tail -1 "$T/log")"
}

@test "the log says what was taken away, and the workload's stderr stays its own" {
	config 'capabilities("SYS_ADMIN")'
	script 'echo mine >&2'
	echo '{"earlier": true}' >"$T/log"
	exits 0 rt --log "$T/log" --log-format=json run -b "$B" c
	equal "$stderr" mine
	holds '.[0].earlier and any(.[1:][]; .msg | contains("CAP_SYS_ADMIN"))' "$(jq -s . "$T/log")"
	exits 0 rt run -b "$B" c
	equal "$stderr" mine
	exits 0 rt --debug run -b "$B" c
	contains "$stderr" CAP_SYS_ADMIN
}

@test "the runtime needs no environment" {
	start
	env -i XDG_RUNTIME_DIR= "${RT[@]}" pause c
	env -i XDG_RUNTIME_DIR= "${RT[@]}" resume c
	env -i XDG_RUNTIME_DIR= "${RT[@]}" delete --force c
	nothing_left
}

# bats test_tags=release
@test "make install gives bin/sbx-runtime and its names for profiles" {
	exits 0 make -C "$SBX_BUILD" install prefix="$T/prefix"
	config 'capabilities("CHOWN")'
	script "$(status_fields CapEff)"
	prints 0000000000000000 "$T/prefix/bin/sbx-runtime" "${RT[@]:1}" run -b "$B" c
	prints 0000000000000001 "$T/prefix/bin/sbx-runtime-build" "${RT[@]:1}" run -b "$B" c
	exits 0 make -C "$SBX_BUILD" uninstall prefix="$T/prefix"
	prints "" find "$T/prefix" ! -type d
}

@test "Podman's probes find that restore takes a mount context and can close connections" {
	exits 0 "$RUNTIME" checkpoint --help
	refuses "flag needs an argument" "$RUNTIME" restore --lsm-mount-context
	refuses "open $T/none" rt restore --tcp-close --image-path "$T/none" c
}
