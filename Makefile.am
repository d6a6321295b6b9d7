ARFLAGS = cr
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/src \
	-DPKGDATADIR='"$(pkgdatadir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers $(WERROR)
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(CHECKS) $(DEPS_CFLAGS) \
	-fPIE -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,-z,relro,-z,now,--gc-sections

bin_PROGRAMS = sbx-runtime
sbx_runtime_SOURCES = src/main.c
sbx_runtime_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LINK)
sbx_runtime_LDADD = libsbx.a libocispec.a $(RUNTIME_LIBS) -lm -lresolv

pkglibexec_PROGRAMS =
if HAVE_SYSTEMD
pkglibexec_PROGRAMS += sbx-systemd
sbx_systemd_SOURCES = src/libexec/properties.c src/libexec/properties.h src/libexec/systemd.c
sbx_systemd_LDFLAGS = $(AM_LDFLAGS) -pie
sbx_systemd_LDADD = libsbx.a libocispec.a $(SYSTEMD_LIBS) -lm
endif

dist_pkgdata_DATA = contrib/apparmor/sbx-default contrib/selinux/sbx-runtime.cil

# Called by one of these names, the runtime uses that profile.
PROFILE_LINKS = sbx-runtime-strict sbx-runtime-build

install-exec-hook:
	for name in $(PROFILE_LINKS); do $(LN_S) -f sbx-runtime "$(DESTDIR)$(bindir)/$$name"; done

uninstall-hook:
	for name in $(PROFILE_LINKS); do rm -f "$(DESTDIR)$(bindir)/$$name"; done

# The allow-list is compiled at build time.
noinst_PROGRAMS = generate-filters
generate_filters_SOURCES = src/seccomp/generate.c src/seccomp/allowlist.c src/base/text.c
generate_filters_LDADD = libocispec.a $(DEPS_LIBS)
CLEANFILES = filters.c apparmor-profile.c

filters.c: generate-filters$(EXEEXT)
	$(AM_V_GEN)./generate-filters $(host_cpu) >$@.new && mv $@.new $@

# The runtime carries its AppArmor profile, to load it where it is missing.
apparmor-profile.c: contrib/apparmor/sbx-default
	$(AM_V_GEN){ echo 'const char apparmor_own_text[] ='; \
		$(SED) 's/[\\"]/\\&/g; s/.*/"&\\n"/' $<; echo ';'; } >$@.new && mv $@.new $@

noinst_LIBRARIES = libocispec.a libsbx.a
nodist_libsbx_a_SOURCES = filters.c apparmor-profile.c

libocispec_a_SOURCES = \
	libocispec/arena.c libocispec/arena.h libocispec/config.c libocispec/config.h \
	libocispec/decode.c libocispec/encode.c libocispec/filter.c libocispec/filter.h \
	libocispec/json_read.c libocispec/json_read.h libocispec/json_write.c \
	libocispec/json_write.h libocispec/process.c libocispec/process.h \
	libocispec/resources.c libocispec/resources.h libocispec/schema.c libocispec/schema.h \
	libocispec/state.c libocispec/state.h

libsbx_a_SOURCES = \
	src/base/cleanup.h src/base/clock.c src/base/clock.h src/base/document.c \
	src/base/document.h src/base/error.c src/base/error.h src/base/file.c src/base/file.h \
	src/base/log.c src/base/log.h src/base/number.c src/base/number.h src/base/path.c \
	src/base/path.h src/base/text.c src/base/text.h \
	src/cgroup/cgroup.h src/cgroup/child.c src/cgroup/child.h src/cgroup/devices.c \
	src/cgroup/devices.h src/cgroup/layout.c src/cgroup/layout.h src/cgroup/limits.c \
	src/cgroup/place.c src/cgroup/scope.c src/cgroup/scope.h src/cgroup/stats.c \
	src/cgroup/stats.h src/cgroup/tree.c src/cgroup/tree.h src/cgroup/view.c \
	src/cli/cmd_checkpoint.c src/cli/cmd_control.c src/cli/cmd_create.c \
	src/cli/cmd_doctor.c src/cli/cmd_events.c src/cli/cmd_exec.c src/cli/cmd_explain.c \
	src/cli/cmd_features.c src/cli/cmd_ps.c src/cli/cmd_report.c src/cli/cmd_sandbox.c \
	src/cli/cmd_snapshot.c src/cli/cmd_spec.c src/cli/cmd_state.c src/cli/cmd_update.c \
	src/cli/command.h src/cli/options.c src/cli/output.c \
	src/container/attach.c src/container/checkpoint.c src/container/checkpoint.h \
	src/container/container.c src/container/container.h src/container/control.c \
	src/container/create.c src/container/delete.c src/container/doctor.c \
	src/container/doctor.h src/container/doctor_tenants.c src/container/doctor_tenants.h \
	src/container/example.c src/container/example.h src/container/exec.c \
	src/container/labels.c src/container/labels.h src/container/oversight.c \
	src/container/oversight.h src/container/pod.c src/container/pod.h \
	src/container/prepare.c src/container/prepare.h src/container/restore.c \
	src/container/runtime.c src/container/runtime.h src/container/start.c \
	src/container/update.c \
	src/kernel/apparmor.c src/kernel/apparmor.h src/kernel/copytree.c src/kernel/copytree.h \
	src/kernel/creds.c src/kernel/creds.h src/kernel/fds.c src/kernel/fds.h \
	src/kernel/host.c src/kernel/host.h src/kernel/idmap.c src/kernel/idmap.h \
	src/kernel/inroot.c src/kernel/inroot.h src/kernel/libexec.c src/kernel/libexec.h \
	src/kernel/lsm.c src/kernel/lsm.h src/kernel/mount.c src/kernel/mount.h \
	src/kernel/namespace.c src/kernel/namespace.h src/kernel/netlink.c src/kernel/netlink.h \
	src/kernel/process.c src/kernel/process.h src/kernel/procfs.c src/kernel/procfs.h \
	src/kernel/pty.c src/kernel/pty.h src/kernel/selfseal.c src/kernel/selfseal.h \
	src/kernel/selinux.c src/kernel/selinux.h src/kernel/sidechannel.c \
	src/kernel/sidechannel.h src/kernel/spawn.c src/kernel/spawn.h src/kernel/tuning.c \
	src/kernel/tuning.h src/kernel/unixsock.c src/kernel/unixsock.h \
	src/launch/channel.c src/launch/channel.h src/launch/child.c src/launch/child.h \
	src/launch/confine.c src/launch/dev.c src/launch/enter.c src/launch/hooks.c \
	src/launch/launch.h src/launch/mask.c src/launch/mounts.c src/launch/network.c \
	src/launch/notices.c src/launch/parent.c src/launch/program.c src/launch/reaper.c \
	src/launch/rootfs.c src/launch/scratch.c \
	src/monitor/denials.c src/monitor/execs.c src/monitor/monitor.c src/monitor/monitor.h \
	src/monitor/notice.h src/monitor/parking.c src/monitor/relay.c src/monitor/relay.h \
	src/monitor/result.c src/monitor/result.h src/monitor/stream.c src/monitor/stream.h \
	src/monitor/verdict.c src/monitor/watch.h \
	src/plan/build.c src/plan/build.h src/plan/devices.c src/plan/mountopt.c \
	src/plan/mounts.c src/plan/namespaces.c src/plan/plan.h src/plan/process.c \
	src/plan/resources.c src/plan/resources.h src/plan/resources_v1.c \
	src/policy/devices.c src/policy/devices.h src/policy/harden.c src/policy/harden.h \
	src/policy/harden_mounts.c src/policy/harden_process.c src/policy/harden_resources.c \
	src/policy/harden_storage.c src/policy/harden_tenants.c src/policy/policy.c \
	src/policy/policy.h src/policy/policy_file.c src/policy/profile.c src/policy/profile.h \
	src/sandbox/binds.c src/sandbox/input.c src/sandbox/repeat.c src/sandbox/sandbox.c \
	src/sandbox/sandbox.h src/sandbox/view.c \
	src/seccomp/allowlist.c src/seccomp/allowlist.h src/seccomp/bundle.c \
	src/seccomp/bundle.h src/seccomp/cache.c src/seccomp/cache.h src/seccomp/filter.c \
	src/seccomp/filter.h src/seccomp/watch.c src/seccomp/watch.h \
	src/snapshot/criu.c src/snapshot/criu.h src/snapshot/snapshot.c src/snapshot/snapshot.h \
	src/state/idrange.c src/state/idrange.h src/state/record.c src/state/record.h \
	src/state/reports.c src/state/reports.h src/state/store.c src/state/store.h

include src/pool/Makefile.inc

include src/gateway/Makefile.inc

check_PROGRAMS =
include tests/unit/Makefile.inc
include tests/payload/Makefile.inc

.PHONY: test-programs
test-programs: $(check_PROGRAMS)
