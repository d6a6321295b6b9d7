# `image pull` and `sandbox --image` with images that Docker built, and with Docker as the control.
# shellcheck disable=SC2016

load helpers

readonly FILES=$BATS_FILE_TMPDIR WORLD=$BATS_FILE_TMPDIR/world EGRESS=$BATS_TEST_DIRNAME/../egress
readonly REGISTRY=127.0.0.1:5000 PASSWORD=sesame

# Builds layered:test.  The machine's getcap and setcap go in, since busybox has neither.
build_layered_image() {
	local context=$FILES/layered
	cp -r "$PAYLOAD/layered" "$context"
	mkdir "$context/tools"
	ldd /usr/sbin/{get,set}cap | grep -o '/[^ :]*' | sort -u |
		xargs cp --parents --dereference --target-directory "$context/tools"
	docker build --quiet --force-rm --network none --tag layered:test "$context"
}

# Starts a registry that asks for a password, and pushes layered:test to it.
start_registry() {
	perl -e 'print "tester:", crypt($ARGV[0], q($2b$05$) . "." x 22), "\n"' "$PASSWORD" \
		>"$FILES/htpasswd"
	cat >"$FILES/registry.yml" <<-YAML
		version: 0.1
		storage: { filesystem: { rootdirectory: "$FILES/registry" } }
		http: { addr: "$REGISTRY" }
		auth: { htpasswd: { realm: test, path: "$FILES/htpasswd" } }
	YAML
	printf '%s\n' '[[registry]]' "location = \"$REGISTRY\"" 'insecure = true' \
		>/etc/containers/registries.conf.d/sbx-test.conf
	"$SBX_REGISTRY" serve "$FILES/registry.yml" &>"$FILES/registry.log" 3>&- &
	echo $! >"$FILES/registry.pid"

	# A configuration of its own keeps Docker's login from skopeo, which would use it.
	eventually docker --config "$FILES/docker" login -u tester -p "$PASSWORD" "$REGISTRY"
	docker tag layered:test "$REGISTRY/layered:test"
	docker --config "$FILES/docker" push "$REGISTRY/layered:test"
}

setup_file() {
	build_layered_image
	RUNTIME=runc IMAGE=layered:test once --network none -- list-tree >"$FILES/tree"
	docker save --output "$FILES/layered.tar" layered:test
	start_registry

	"$EGRESS/world" "$WORLD" &>"$WORLD.log" 3>&- &
	eventually test -e "$WORLD/pid"
	"$EGRESS/payload/publish" "$WORLD/www"
	echo 203.0.113.10 apt.example.test >>/etc/hosts
}

teardown_file() {
	awk 1 "$FILES/registry.pid" "$WORLD/pid" | xargs -r kill
	rm -f /etc/containers/registries.conf.d/sbx-test.conf
}

# Each test has empty stores, so that it fetches every layer.  They are not in /var/lib/sbx-runtime,
# because that is on an overlay here.
setup() {
	export SBX_IMAGE_DIR=$BATS_TEST_TMPDIR/images SBX_SNAPSHOT_DIR=$BATS_TEST_TMPDIR/snapshots
	export SBX_DISK_DIR=$BATS_TEST_TMPDIR/disks REGISTRY_AUTH_FILE=$BATS_TEST_TMPDIR/auth.json
}

# gives_dockers_tree SOURCE: pulls SOURCE, and asserts that a sandbox sees what Docker shows.
gives_dockers_tree() {
	sbx-runtime image pull "$1" --name pulled
	sbx-runtime --profile build sandbox --image pulled -- list-tree >"$BATS_TEST_TMPDIR/tree"
	diff --unified "$FILES/tree" "$BATS_TEST_TMPDIR/tree"
}

@test "docker: the tree that the others are compared with has each kind of change" {
	tree=$(<"$FILES/tree")
	has "$tree" "/data/set-uid regular file 4755 1000:1000" "/data/capable cap_net_raw=ep" \
		"/data/linked regular file 640 1234:5678 links=3" "/data/replaced/new regular" \
		"/data/was-directory regular" "/data/was-file directory" "/data/fifo fifo" \
		"/data/symbolic -> ../missing" "$(echo second | sha256sum | cut -c -64)  /data/changed"
	[[ $tree != */data/deleted* && $tree != */data/replaced/old* ]]
}

@test "a registry's image is refused without the password, and gives Docker's tree with it" {
	run ! sbx-runtime image pull "$REGISTRY/layered:test"
	has "$output" "authentication required"
	skopeo login --username tester --password-stdin "$REGISTRY" <<<"$PASSWORD"
	gives_dockers_tree "$REGISTRY/layered:test"
}

@test "an OCI layout gives Docker's tree" {
	skopeo copy --quiet "docker-archive:$FILES/layered.tar" "oci:$BATS_TEST_TMPDIR/layout:test"
	gives_dockers_tree "oci:$BATS_TEST_TMPDIR/layout:test"
}

@test "a file from docker save gives Docker's tree" {
	gives_dockers_tree "docker-archive:$FILES/layered.tar"
}

@test "a running Docker gives Docker's tree" {
	gives_dockers_tree docker-daemon:layered:test
}

@test "Podman's storage gives Docker's tree" {
	name=$(podman load --quiet --input "$FILES/layered.tar")
	gives_dockers_tree "containers-storage:${name##* }"
}

@test "apt installs from an allowed mirror, and a snapshot keeps the package" {
	import_image debian
	sbx-runtime image pull docker-daemon:debian:test --name debian
	script='echo "deb [trusted=yes] http://apt.example.test/debian ./" >/etc/apt/sources.list
		apt-get -o Acquire::Retries=0 update; apt-get install --yes answer'
	installed=(dpkg-query --show --showformat '${Status}' answer)

	run -100 sbx-runtime --profile build sandbox --image debian -- sh -ec "$script"
	has "$output" "Unable to locate package answer"
	run -0 sbx-runtime --profile build sandbox --image debian --allow apt.example.test --save tools \
		-- sh -ec "$script"
	has "$output" "Setting up answer"

	prints "install ok installed" sbx-runtime sandbox --from tools -- "${installed[@]}"
	run -1 sbx-runtime sandbox --image debian -- "${installed[@]}"
}

@test "one command pulls an image, patches its repository, installs that and runs pytest" {
	docker import "$SBX_PYTHON_ROOT" python:test
	docker build --quiet --force-rm --network none --tag task:test "$PAYLOAD/task"
	docker save --output "$BATS_TEST_TMPDIR/task.tar" task:test
	sandbox=(sbx-runtime sandbox --image "docker-archive:$BATS_TEST_TMPDIR/task.tar")
	evaluate='pip install --quiet --no-index --no-build-isolation -e .; pytest'

	run -0 "${sandbox[@]}" -- sh -ec "git apply; $evaluate" <"$PAYLOAD/task/fix.patch"
	has "$output" "2 passed"
	# This run comes second, so it also shows that the patch was thrown away.
	run -1 "${sandbox[@]}" -- sh -ec "$evaluate"
	has "$output" "1 failed, 1 passed"
}
