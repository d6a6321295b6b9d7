# The engines as Debian ships them, with the systemd driver, and the runtime registered in them.

setup_suite() {
	export SBX_IMAGES=/var/tmp/images
	/opt/sbx/tests/engines/images "$SBX_IMAGES" busybox
	/opt/sbx/tests/engines/register
	modprobe tun
	chmod 666 /dev/net/tun # as udev would
	sbx-runtime doctor # loads the AppArmor profile, for the users
}
