# Loaded by every test file of the guest: the helpers of the integration tier, on the installed
# runtime and a real host.  $DRIVER, cgroupfs by default, is the cgroup driver that `rt` asks for.
# shellcheck disable=SC2034,SC2154

SBX_TESTS=/var/tmp/tests BATS_TEST_DIRNAME=${BATS_TEST_DIRNAME:-}
# shellcheck source=tests/integration/helpers.bash
. /opt/sbx/tests/integration/helpers.bash
HERE=/opt/sbx/tests/integration
RUNTIME=/usr/local/bin/sbx-runtime
TIMEOUT_S=180

# busybox_root DIR: makes a root filesystem with busybox and the probe.
busybox_root() {
	mkdir -p "$1"/{bin,dev,etc,proc,sys,tmp}
	cp /usr/bin/busybox /opt/sbx/probe "$1/bin"
	chroot "$1" /bin/busybox --install -s /bin
}

# Every process costs under emulation, so the tests share one root filesystem.
common_setup() {
	export T=$SBX_TESTS/$BATS_SUITE_TEST_NUMBER
	B=$T/bundle ROOTFS=$SBX_TESTS/rootfs STATE=$T/state POLICY=$T/policy.json
	RT=("$RUNTIME" --root "$STATE" --policy "$POLICY")
	[[ ${DRIVER:-} != systemd ]] || RT+=(--systemd-cgroup)
	captures=0
	[[ -d $ROOTFS ]] || busybox_root "$ROOTFS"
	mkdir -p "$B"
	local config
	config=$(<"$HERE/config.json")
	echo "${config/\"rootfs\"/\"$ROOTFS\"}" >"$B/config.json"
	policy '{}'
	script 'exec sleep 1000'
	cd "$T" || return
}

common_teardown() {
	delete_all
	nothing_left
}

nothing_left() {
	local left
	left=$(compgen -G "$STATE/*" || true)$(compgen -G '/sys/fs/cgroup/system.slice/sbx-*' || true)
	[[ -z $left ]] || fail "left: $left"
}

eventually() {
	local deadline=$((SECONDS + TIMEOUT_S))
	until "$@"; do
		((SECONDS < deadline)) || fail "never came true: $*" || return
		sleep "${POLL:-0.5}"
	done
}

# within SCRIPT [EXEC-OPTION...]: runs SCRIPT in the container "c".
within() {
	rt exec "${@:2}" c sh -c "$1"
}

# log_in: starts the user's systemd, as a login does.
log_in() {
	systemctl start user@1000.service
}

# as_user COMMAND...: runs COMMAND as "tester", in a cgroup that root owns, as a login session does.
as_user() {
	[[ -d /run/user/1000 ]] || systemctl start user-runtime-dir@1000.service
	HOME=/home/tester USER=tester XDG_RUNTIME_DIR=/run/user/1000 \
		setpriv --reuid tester --regid tester --init-groups "$@"
}
