ARFLAGS = cr
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/src \
	-DPKGDATADIR='"$(pkgdatadir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers $(WERROR)
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(CHECKS) $(DEPS_CFLAGS) $(HARDENING) \
	-ffunction-sections -fdata-sections
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(BRANCH_PROTECTION)
AM_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

# Each layer is an archive, and comes before those that it uses.  tests/lint/layers holds that rule.
LAYERS = \
	lib/libworkspace.a \
	lib/libpool.a lib/libdoctor.a lib/libsandbox.a lib/libgc.a lib/libcheckpoint.a \
	lib/libcontainer.a lib/libprepare.a lib/libmonitor.a lib/liblaunch.a lib/libisolation.a \
	lib/libstorage.a lib/libstate.a lib/librunner.a lib/libmicrovm.a lib/libprotocol.a \
	lib/libplan.a lib/libpolicy.a lib/libegress.a lib/libseccomp.a lib/libcgroup.a \
	lib/libocispec.a lib/libkernel.a lib/libjson.a lib/libhttp.a lib/libbase.a
noinst_LIBRARIES = $(LAYERS)

# For the programs that are linked statically where the libraries allow it.
STATIC_LINK_FLAGS = $(AM_LDFLAGS) $(RUNTIME_LINK)
STATIC_LINK_LIBS = $(LAYERS) $(RUNTIME_LIBS) -lm -lresolv

# Called by one of these names, the runtime uses that profile.
PROFILE_LINKS = sbx-runtime-strict sbx-runtime-build
# These get a link in bindir, with "sbx-" before their name.
SETUP_COMMANDS = $(setupdir)/setup-engines $(pkglibexecdir)/prepare-microvm
BIN_LINKS = $(PROFILE_LINKS) $(addprefix sbx-,$(notdir $(SETUP_COMMANDS)))

install-exec-hook:
	for name in $(PROFILE_LINKS); do $(LN_S) -f sbx-runtime "$(DESTDIR)$(bindir)/$$name"; done
	for file in $(SETUP_COMMANDS); do \
		ln -sfr "$(DESTDIR)$$file" "$(DESTDIR)$(bindir)/sbx-$${file##*/}" || exit; done
	ln -sfr "$(DESTDIR)$(bindir)/sbx-runtime" "$(DESTDIR)$(pkglibexecdir)/sbx-runtime"

uninstall-hook:
	rm -f "$(DESTDIR)$(pkglibexecdir)/sbx-runtime"
	for name in $(BIN_LINKS); do rm -f "$(DESTDIR)$(bindir)/$$name"; done

installcheck-local:
	for name in $(BIN_LINKS); do "$(DESTDIR)$(bindir)/$$name" --help >/dev/null || exit; done

dist-hook:
	$(srcdir)/contrib/copy-source $(distdir)

pkglibexec_PROGRAMS =
check_PROGRAMS =
CLEANFILES =

include src/cmd/generate-filters/Makefile.inc
include src/cmd/sbx-broker/Makefile.inc
include src/cmd/sbx-egress/Makefile.inc
include src/cmd/sbx-enter/Makefile.inc
include src/cmd/sbx-files/Makefile.inc
include src/cmd/sbx-fork/Makefile.inc
include src/cmd/sbx-gvisor/Makefile.inc
include src/cmd/sbx-image/Makefile.inc
include src/cmd/sbx-microvm-init/Makefile.inc
include src/cmd/sbx-microvm/Makefile.inc
include src/cmd/sbx-patch/Makefile.inc
include src/cmd/sbx-review/Makefile.inc
include src/cmd/sbx-runtime/Makefile.inc
include src/cmd/sbx-systemd/Makefile.inc
include src/cmd/sbx-userns/Makefile.inc
include src/cmd/sbx-wasm/Makefile.inc

include libocispec/Makefile.inc
include src/base/Makefile.inc
include src/cgroup/Makefile.inc
include src/checkpoint/Makefile.inc
include src/container/Makefile.inc
include src/doctor/Makefile.inc
include src/egress/Makefile.inc
include src/gc/Makefile.inc
include src/http/Makefile.inc
include src/isolation/Makefile.inc
include src/json/Makefile.inc
include src/kernel/Makefile.inc
include src/launch/Makefile.inc
include src/microvm/Makefile.inc
include src/monitor/Makefile.inc
include src/plan/Makefile.inc
include src/policy/Makefile.inc
include src/pool/Makefile.inc
include src/prepare/Makefile.inc
include src/protocol/Makefile.inc
include src/runner/Makefile.inc
include src/sandbox/Makefile.inc
include src/seccomp/Makefile.inc
include src/state/Makefile.inc
include src/storage/Makefile.inc
include src/workspace/Makefile.inc

include contrib/Makefile.inc

include tests/faults/Makefile.inc
include tests/payload/Makefile.inc
include tests/unit/Makefile.inc

.PHONY: test-programs
test-programs: $(check_PROGRAMS)

# The other tests need root and many packages: see tests/run.
if HAVE_CMOCKA
check-local: unit-tests$(EXEEXT)
	cd $(srcdir) && $(EMULATOR) $(abs_builddir)/unit-tests
endif
