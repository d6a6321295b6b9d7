lib_libkernel_a_SOURCES = \
	src/kernel/apparmor.c \
	src/kernel/copytree.c \
	src/kernel/copyup.c \
	src/kernel/creds.c \
	src/kernel/duplex.c \
	src/kernel/fds.c \
	src/kernel/forwarder.c \
	src/kernel/host.c \
	src/kernel/idmap.c \
	src/kernel/inroot.c \
	src/kernel/libexec.c \
	src/kernel/lsm.c \
	src/kernel/mount.c \
	src/kernel/namespace.c \
	src/kernel/netlink.c \
	src/kernel/process.c \
	src/kernel/procfs.c \
	src/kernel/pty.c \
	src/kernel/reaper.c \
	src/kernel/relay.c \
	src/kernel/selfmove.c \
	src/kernel/selfseal.c \
	src/kernel/selinux.c \
	src/kernel/sidechannel.c \
	src/kernel/spawn.c \
	src/kernel/submounts.c \
	src/kernel/tuning.c \
	src/kernel/unixsock.c \
	src/kernel/userns.c

# The runtime carries its AppArmor profiles, to load them where they are missing.
nodist_lib_libkernel_a_SOURCES = apparmor-profile.c
CLEANFILES += apparmor-profile.c
apparmor-profile.c: contrib/apparmor/sbx-default contrib/apparmor/sbx-gvisor \
		contrib/apparmor/sbx-microvm contrib/apparmor/sbx-template
	$(AM_V_GEN){ echo 'const char *const apparmor_texts[][2] = {'; \
		for file in $^; do \
			echo "{ \"$${file##*/}\","; \
			$(SED) '/^ *#/d; s/[\\"]/\\&/g; s/.*/"&\\n"/' "$$file"; \
			echo '},'; \
		done; echo '{ 0 } };'; } >$@.new && mv $@.new $@
