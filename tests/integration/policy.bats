# Choosing a profile: the flag, the program's name, the policy file and annotations.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers

# chosen [RUNTIME [OPTION...]]: the profile that a container gets.
chosen() {
	"${1:-$RUNTIME}" "${RT[@]:1}" "${@:2}" explain -b "$B" | sed -n 's/^Profile: //p'
}

@test "the flag wins over the name, the name over the policy's default, and that over strict" {
	ln -s "$RUNTIME" sbx-runtime-ci
	prints strict chosen
	policy '{"default_profile": "build", "profiles": {"ci": {}}}'
	prints build chosen
	prints ci chosen "$T/sbx-runtime-ci"
	prints oci chosen "$T/sbx-runtime-ci" --profile oci
}

@test "the name survives the sealed re-exec, and an unknown one is refused" {
	ln -s "$RUNTIME" sbx-runtime-build
	ln -s "$RUNTIME" sbx-runtime-nosuch
	config 'capabilities("CHOWN")'
	script "$(status_fields CapEff)"
	prints 0000000000000001 ./sbx-runtime-build "${RT[@]:1}" run -b "$B" c
	refuses 'no profile "nosuch"' ./sbx-runtime-nosuch "${RT[@]:1}" run -b "$B" c
}

@test "without --policy, the file in /etc is read" {
	mkdir -p upper/sbx-runtime
	echo '{"default_profile": "build"}' >upper/sbx-runtime/policy.json
	host_mount --bind upper /etc
	exits 0 "$RUNTIME" explain -b "$B"
	contains "$output" "Profile: build"
}

@test "limits fill in what is unset, max_limits cap what is asked, and none switches one off" {
	policy '{"profiles": {"base": {"extends": "build", "limits": {"memory": "64M", "pids": 40, "files": 99}},
		"ci": {"extends": "base", "limits": {"cpus": "none"}, "max_limits": {"pids": 50}}}}'
	PROFILE=ci
	start unset
	prints "67108864 40 max 99" \
		eval 'limit_of memory unset; limit_of pids unset; limit_of cpu unset; rt exec unset sh -c "ulimit -n"'
	config '.linux.resources = {memory: {limit: 134217728}, pids: {limit: 1000}}'
	start
	prints "134217728 50" eval 'limit_of memory; limit_of pids'
}

@test "annotations tighten, and never loosen" {
	config '.annotations = {"sbx.memory": "32MiB", "sbx.pids": "9999", "sbx.cpus": "none"}'
	start
	prints "33554432 512 100000" eval 'limit_of memory; limit_of pids; limit_of cpu'
	rt update --memory 1g c
	prints 33554432 limit_of memory
}

@test "an annotation picks only a selectable profile" {
	policy '{"selectable_profiles": ["build"]}'
	config '.annotations["sbx.profile"] = "build"'
	prints build chosen
	config '.annotations["sbx.profile"] = "oci"'
	create_fails "selectable_profiles"
}

@test "an annotation of ours with a wrong key or value is refused" {
	config '.annotations = {"sbx.memroy": "1G"}'
	create_fails "sbx.memroy*unknown key"
	config '.annotations = {"sbx.memory": "lots"}'
	create_fails "sbx.memory*lots"
}

@test "a policy as people save and type it means the same" {
	local clean
	profile '{"limits": {"memory": 67108864}}'
	clean=$(rt explain -b "$B")
	for size in 64m 64M 64MiB; do
		printf '\xef\xbb\xbf\r\n{"profiles":\r\n\r\n{"test": {"limits": {"memory": "%s"}}}}\r\n\r\n' "$size" >"$POLICY"
		equal "$(rt explain -b "$B")" "$clean"
	done
}

@test "a wrong policy stops every container, and is named with its line and path" {
	policy $'{"profiles": {"ci": {\n"limitz": {}}}}'
	create_fails "policy.json:2:*limitz"
	policy '{"profiles": {"ci": {"limits": {"memory": "lots"}}}}'
	create_fails "profiles.ci.limits.memory"
	policy '{"profiles": {"a": {"extends": "b"}, "b": {"extends": "a"}}}'
	create_fails "circle"
	policy '{"profiles": {"strict": {"extends": "oci"}}}'
	create_fails "cannot be changed"
	policy '{"default_profile": "nosuch"}'
	create_fails "nosuch"
	policy '{"default_profile": '
	create_fails "policy.json"
	rm "$POLICY"
	create_fails "policy.json*no such file"
}

@test "a broken policy does not keep a container from being stopped and removed" {
	start
	policy broken
	rt kill c KILL
	eventually has_status stopped
	rt delete c
}
