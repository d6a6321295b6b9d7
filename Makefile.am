ARFLAGS = cr
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/src \
	-DPKGDATADIR='"$(pkgdatadir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers $(WERROR)
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(CHECKS) $(DEPS_CFLAGS) $(HARDENING) \
	-ffunction-sections -fdata-sections
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(BRANCH_PROTECTION)
AM_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

bin_PROGRAMS = sbx-runtime
sbx_runtime_SOURCES = src/main.c
sbx_runtime_LDFLAGS = $(AM_LDFLAGS) $(RUNTIME_LINK)
sbx_runtime_LDADD = libsbx.a libocispec.a $(RUNTIME_LIBS) -lm -lresolv

# Called by one of these names, the runtime uses that profile.
PROFILE_LINKS = sbx-runtime-strict sbx-runtime-build
# These get a link in bindir, with "sbx-" before their name.
SETUP_COMMANDS = $(setupdir)/setup-engines $(pkglibexecdir)/prepare-microvm
BIN_LINKS = $(PROFILE_LINKS) $(addprefix sbx-,$(notdir $(SETUP_COMMANDS)))

install-exec-hook:
	for name in $(PROFILE_LINKS); do $(LN_S) -f sbx-runtime "$(DESTDIR)$(bindir)/$$name"; done
	for file in $(SETUP_COMMANDS); do \
		ln -sfr "$(DESTDIR)$$file" "$(DESTDIR)$(bindir)/sbx-$${file##*/}" || exit; done

uninstall-hook:
	for name in $(BIN_LINKS); do rm -f "$(DESTDIR)$(bindir)/$$name"; done

installcheck-local:
	for name in $(BIN_LINKS); do "$(DESTDIR)$(bindir)/$$name" --help >/dev/null || exit; done

dist-hook:
	$(srcdir)/contrib/copy-source $(distdir)

# The allow-list is compiled at build time.
noinst_PROGRAMS = generate-filters
generate_filters_SOURCES = src/seccomp/generate.c src/seccomp/allowlist.c src/base/text.c \
	libocispec/arena.c
generate_filters_LDADD = $(DEPS_LIBS)
CLEANFILES = filters.c apparmor-profile.c

if CROSS_COMPILING
FILTER_GENERATOR = generate-filters-for-build
CLEANFILES += $(FILTER_GENERATOR)
# The objects stand for the headers that the sources include.
generate-filters-for-build: $(generate_filters_SOURCES) $(generate_filters_OBJECTS)
	$(AM_V_CCLD)$(CC_FOR_BUILD) $(AM_CPPFLAGS) -o $@ $(filter %.c,$^) -lseccomp
else
FILTER_GENERATOR = generate-filters$(EXEEXT)
endif

filters.c: $(FILTER_GENERATOR)
	$(AM_V_GEN)./$(FILTER_GENERATOR) $(host_cpu) >$@.new && mv $@.new $@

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

libsbx_a_SOURCES =
pkglibexec_PROGRAMS =
check_PROGRAMS =

include src/base/Makefile.inc
include src/cgroup/Makefile.inc
include src/cli/Makefile.inc
include src/container/Makefile.inc
include src/egress/Makefile.inc
include src/gateway/Makefile.inc
include src/isolation/Makefile.inc
include src/kernel/Makefile.inc
include src/launch/Makefile.inc
include src/libexec/Makefile.inc
include src/microvm/Makefile.inc
include src/monitor/Makefile.inc
include src/plan/Makefile.inc
include src/policy/Makefile.inc
include src/pool/Makefile.inc
include src/sandbox/Makefile.inc
include src/seccomp/Makefile.inc
include src/snapshot/Makefile.inc
include src/state/Makefile.inc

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
