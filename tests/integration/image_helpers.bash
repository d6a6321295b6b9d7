# Set-up for the tests of images and disks.  The stores are on a real disk, as a user's are.
# shellcheck disable=SC2034,SC2154
load helpers

setup() {
	common_setup
	DATA=$(mktemp --directory /var/tmp/sbx-tests.XXXXXX)
	chmod 755 "$DATA"
	export SBX_IMAGE_DIR=$DATA/images SBX_SNAPSHOT_DIR=$DATA/snapshots SBX_DISK_DIR=$DATA/disks
	cp "$SBX_BUILD/sbx-image" "${RUNTIME%/*}"
}

teardown() {
	local status=0
	common_teardown || status=1
	rm -rf --one-file-system "$DATA"
	return "$status"
}

# The layer that most images start with: busybox, and the users root and app.
BASE="tree('$SBX_TESTS/rootfs'); directory('tmp', 0o1777)
directory('home'); directory('home/app', uid=1000, gid=1001)
file('etc/passwd', 'root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n')
file('etc/group', 'root:x:0:\napp:x:1001:\nextra:x:50:app\n')"

# layout NAME CONFIG LAYER...: writes the OCI layout $T/NAME.  See make_image.py.
layout() {
	python3 -IS "$HERE/make_image.py" "$T/$1" "${@:2}"
}

# image NAME CONFIG [LAYER...]: stores an image of $BASE and the layers.
image() {
	layout "$1" "$2" "$BASE" "${@:3}"
	rt image pull "oci:$T/$1:latest" --name "$1"
}

# boxed SCRIPT OPTION...: runs the shell script in a sandbox.
boxed() {
	rt sandbox "${@:2}" -- sh -c "$1"
}

# count DIRECTORY: prints how many entries that directory of the image store has.
count() {
	find "$SBX_IMAGE_DIR/$1" -mindepth 1 -maxdepth 1 | wc -l
}

store_is_empty() {
	equal "$(count names) $(count images) $(count layers) $(count tmp)" "0 0 0 0"
}

# Makes rt() run as the user nobody, with stores of that user's own.
become_nobody() {
	install -d -o 65534 -g 65534 "$DATA/nobody" "$T/nobody"
	export SBX_IMAGE_DIR=$DATA/nobody/images SBX_SNAPSHOT_DIR=$DATA/nobody/snapshots
	export SBX_DISK_DIR=$DATA/nobody/disks
	RT=(setpriv --reuid 65534 --regid 65534 --clear-groups
		env HOME="$T/nobody" XDG_RUNTIME_DIR="$T/nobody" "$RUNTIME" --policy "$POLICY")
	NO_LIMITS=(--memory none --cpus none --pids none)
}
