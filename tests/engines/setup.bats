# contrib/setup-engines, on a copy of /etc.

load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p etc/{docker,containers,containerd}
	PROGRAM=$(command -v sbx-runtime)
	DAEMON=etc/docker/daemon.json CONFIG=etc/containerd/config.toml
	DROP_IN=etc/containers/containers.conf.d/50-sbx-runtime.conf
	CRI='plugins."io.containerd.grpc.v1.cri".containerd'
	jq --null-input --indent 4 '{ "log-level": "warn", labels: ["site=Zürich"],
		runtimes: { other: { path: "/bin/false" } } }' >"$DAEMON"
	printf '%s\n' "# Ours." "version = 2" "" "[$CRI.runtimes.runc]" \
		'  runtime_type = "io.containerd.runc.v2" # as ever' "[$CRI.runtimes.runc.options]" \
		"  SystemdCgroup = true" >"$CONFIG"
	printf '%s\n' "[engine]" 'runtime_supports_json = ["other"]' >etc/containers/containers.conf
	cp -a etc original
}

teardown() {
	[[ ! ${STARTED:-} ]] || { kill "$STARTED" && wait "$STARTED"; }
}

set_up() {
	"$BATS_TEST_DIRNAME/../../contrib/setup-engines" --etc etc "$@"
}

# toml FILE FILTER: as jq.
toml() {
	python3 -c 'import json, sys, tomllib; print(json.dumps(tomllib.load(sys.stdin.buffer)))' <"$1" |
		jq --compact-output --raw-output "$2"
}

handlers() {
	toml "$CONFIG" "[.plugins[].containerd.runtimes] | add | $1"
}

# contents DIR: of its files.
contents() {
	(cd "$1" && find . -type f -exec md5sum {} + | sort)
}

# refused PART [OPTION...]: it says so on one line, and changes no engine's file.
refused() {
	local before
	before=$(contents etc)
	run -1 set_up "${@:2}"
	has "$output" "setup-engines: " "$1"
	((${#lines[@]} == 1))
	prints "$before" contents etc
}

@test "setup: registers both names with each engine, keeps the rest, and says what to reload" {
	run -0 set_up
	has "$output" "systemctl reload docker" "systemctl restart containerd" "nothing to reload"
	same "$(jq -r '.runtimes | .sbx.path, ."sbx-build".path' "$DAEMON")" "$PROGRAM"{,-build}
	jq --indent 4 'del(.runtimes.sbx, .runtimes."sbx-build")' "$DAEMON" | cmp - "original/${DAEMON#*/}"
	same "$(toml "$DROP_IN" '.engine | .runtimes[][], .runtime_supports_json')" \
		"$PROGRAM"{,-build} '["other","sbx","sbx-build"]'
	same "$(handlers '.sbx, ."sbx-build" | .options | .BinaryName, .SystemdCgroup')" \
		"$PROGRAM" true "$PROGRAM-build" true
	head -n 7 "$CONFIG" | cmp - "original/${CONFIG#*/}"
}

@test "setup: a second run writes nothing, and --undo restores every byte" {
	set_up
	before=$(ls -iR etc)
	same "$(set_up)" {docker,podman,containerd}": nothing to change"
	prints "$before" ls -iR etc
	set_up --undo
	prints "$(contents original)" contents etc
	same "$(set_up --undo)" {docker,podman,containerd,crio}": nothing to change"
}

@test "setup: files that it had to make are removed by --undo" {
	rm -r etc
	set_up
	prints '["runc","sbx","sbx-build"]' handlers keys
	prints 2 toml "$CONFIG" .version
	same "$(stat -c %a "$DAEMON" "$DROP_IN" "${DROP_IN%/*}")" 644 644 755
	set_up --undo
	prints "" contents etc
}

@test "setup: --dry-run shows the change, and does not make it" {
	run -0 set_up --dry-run
	has "$output" "+++ $DAEMON" "+++ $DROP_IN" "+++ $CONFIG" "+BinaryName = \"$PROGRAM\""
	diff -r original etc
}

@test "setup: only installed or named engines are touched" {
	set_up --engine podman
	rm -r "${DROP_IN%/*}"
	diff -r original etc

	mkdir bin
	ln -s "$(command -v python3)" "$(command -v containerd)" "$PROGRAM"{,-build} bin/
	run -0 env PATH="$PWD/bin" "$BATS_TEST_DIRNAME/../../contrib/setup-engines" --etc etc
	has "$output" "containerd: registered"
	[[ $output != *podman* && ! -e $DROP_IN ]]
}

@test "setup: owner, mode and links are kept" {
	mv "$DAEMON" kept.json
	ln -s "$PWD/kept.json" "$DAEMON"
	chown 1000:1001 kept.json
	chmod 640 kept.json
	set_up
	[[ -L $DAEMON ]]
	prints "1000:1001 640" stat -c '%u:%g %a' kept.json
	prints "$PROGRAM" jq -r .runtimes.sbx.path kept.json
}

@test "setup: a write that fails leaves the old file, and no other" {
	limited() { ulimit -f 0 && set_up; }
	run -1 limited
	has "$output" "File too large"
	diff -r original etc
}

@test "setup: a BOM, CRLF, blank lines and a missing last newline change nothing" {
	set_up
	expected=$(jq . "$DAEMON" && toml "$CONFIG" .)
	for edit in 's/^/\xef\xbb\xbf/' 's/\n/\r\n/g' 's/\n/ \n\n/g' 's/\n$//'; do
		sed -z "$edit" "original/${DAEMON#*/}" >"$DAEMON"
		sed -z "$edit" "original/${CONFIG#*/}" | tee saved >"$CONFIG"
		set_up
		same "$(jq . "$DAEMON" && toml "$CONFIG" .)" "$expected"
		set_up --undo
		sed '1s/^\xef\xbb\xbf//' saved | cmp - "$CONFIG"
	done
	echo >"$DAEMON"
	set_up
	prints "$PROGRAM" jq -r .runtimes.sbx.path "$DAEMON"
}

@test "setup: settings that were added below its block stay" {
	set_up
	printf '[debug]\nlevel = "info"\n' >>"$CONFIG"
	set_up --profile capped
	prints '["runc","sbx","sbx-build","sbx-capped"]' handlers keys
	set_up --undo
	same "$(toml "$CONFIG" .debug.level && handlers keys)" info '["runc"]'
}

@test "setup: each version of containerd's file gets its own plugin's name" {
	for form in 'root = "/data"|cri' 'version = '{3,4}'|io.containerd.cri.v1.runtime'; do
		echo "${form%|*}" >"$CONFIG"
		set_up
		prints "${form#*|}" toml "$CONFIG" '.plugins | keys[]'
	done
}

@test "setup: containerd's imports are read, in order and at any depth" {
	local runtimes='plugins."io.containerd.cri.v1.runtime".containerd.runtimes'
	mkdir etc/containerd/conf.d
	printf '%s\n' "version = 4" 'imports = ["/etc/containerd/conf.d/*.toml"]' \
		"[$runtimes.runc.options]" "SystemdCgroup = false" >"$CONFIG"
	set_up
	prints null handlers .sbx.options.SystemdCgroup

	echo 'imports = ["../nested.toml", "../config.toml"]' >etc/containerd/conf.d/1.toml
	cp "original/${CONFIG#*/}" etc/containerd/nested.toml
	set_up
	prints true handlers .sbx.options.SystemdCgroup

	echo "[$runtimes.sbx]" >etc/containerd/conf.d/2.toml
	refused 'has a runtime "sbx" of its own'
	echo "[" >etc/containerd/conf.d/2.toml
	refused '2.toml is not valid TOML'
}

@test "setup: the handlers keep the cgroup driver once one of them is containerd's default" {
	set_up
	sed -i "2a [$CRI]\ndefault_runtime_name = \"sbx\"" "$CONFIG"
	set_up
	prints true handlers .sbx.options.SystemdCgroup
}

@test "setup: if one engine's file cannot be written, those of the others are put back" {
	rm etc/containerd/config.toml original/containerd/config.toml
	read_only() {
		unshare --mount sh -c 'mount --bind -o ro etc/containerd etc/containerd && exec "$@"' - \
			"$BATS_TEST_DIRNAME/../../contrib/setup-engines" --etc etc
	}
	run -1 read_only
	has "$output" "Read-only file system" "every file is as it was"
	diff -r original etc
}

@test "setup: a daemon.json that it cannot keep is refused, with the cause" {
	while IFS='|' read -r text cause; do
		printf '%b' "$text" >"$DAEMON"
		refused "$cause"
	done <<-'CASES'
		{\n"debug": true,\n}|daemon.json is not valid JSON
		{"debug": true, "debug": false}|"debug" is given twice
		[]|must hold a JSON object
		{"runtimes": []}|"runtimes" must hold names
		{"runtimes": {"sbx": {"path": "/bin/false"}}}|has a runtime "sbx" of its own
		\xff\xfe{\0}\0|save it as UTF-8
	CASES
	printf '[%.0s' {1..5000} >"$DAEMON"
	refused "is not valid JSON"
	truncate --size 2M "$DAEMON"
	refused "larger than 1 MiB"
}

@test "setup: a config.toml that it cannot keep is refused, with the cause" {
	while IFS='|' read -r text cause; do
		printf '%b' "$text" >"$CONFIG"
		refused "$cause"
	done <<-CASES
		version = 2\nroot = /data|line 2
		version = 9|expected 1 to 4
		version = 2\n[$CRI.runtimes.sbx]|has a runtime "sbx" of its own
		version = 2\n[$CRI]\nruntimes = { runc = {} }|inline table
		version = 2\nimports = "conf.d"|"imports" must be a list
		version = 2\nimports = ["gone.toml"]|gone.toml, which is missing
		version = 2\n# END sbx-runtime|only one of the lines
	CASES
}

@test "setup: --undo does not take an engine's default runtime away" {
	set_up
	cp -a etc registered
	jq '."default-runtime" = "sbx"' "registered/${DAEMON#*/}" >"$DAEMON"
	refused '"default-runtime" is "sbx"' --undo
	cp -a registered/. etc
	echo 'runtime = "sbx"' >>etc/containers/containers.conf
	refused 'default runtime is "sbx"' --undo
	cp -a registered/. etc
	sed -i "2a [$CRI]\ndefault_runtime_name = \"sbx\"" "$CONFIG"
	refused 'default_runtime_name is "sbx"' --undo
}

@test "setup: a missing program or link is refused, with the fix" {
	refused 'make install' --runtime "$PWD/sbx-runtime"
	refused "ln -s sbx-runtime $PROGRAM-unlinked" --profile unlinked
}

@test "setup: containerd's CRI plugin starts from what it wrote" {
	printf 'version = 2\n[plugins."io.containerd.internal.v1.opt"]\npath = "%s"\n' "$PWD" >"$CONFIG"
	set_up
	containerd --config "$CONFIG" --root "$PWD/root" --state "$PWD/state" --address "$PWD/sock" \
		&>log 3>&- &
	STARTED=$!
	eventually grep "successfully booted" log
	ctr --address "$PWD/sock" plugins list | grep -E '^io.containerd.grpc.v1 +cri .* ok'
	has "$(grep -i "start.* cri plugin" log)" "$PROGRAM-build"
}

@test "setup: Docker starts from what it wrote, and a reload undoes it" {
	set_up
	export DOCKER_HOST=unix://$PWD/sock
	# In the same network, it would remove the first daemon's bridge.
	unshare --net dockerd --config-file "$DAEMON" --host "$DOCKER_HOST" --pidfile "$PWD/pid" \
		--data-root "$PWD/data" --exec-root "$PWD/exec" --bridge none --iptables=false \
		--containerd /run/containerd/containerd.sock --containerd-namespace setup \
		--containerd-plugins-namespace setup-plugins &>log 3>&- &
	STARTED=$!
	eventually docker import "$SBX_IMAGES/busybox.tar" "$IMAGE"
	capabilities() { ENGINE=docker once --network none -- grep CapEff /proc/self/status; }
	prints $'CapEff:\t0000000000000000' capabilities
	RUNTIME=sbx-build prints $'CapEff:\t00000000000000cb' capabilities

	set_up --undo
	kill -HUP "$STARTED"
	registered() { docker info --format '{{json .Runtimes}}' | jq -c '[has("other", "sbx")]'; }
	eventually prints "[true,false]" registered
}
