lib_libseccomp_a_SOURCES = \
	src/seccomp/allowlist.c \
	src/seccomp/bundle.c \
	src/seccomp/cache.c \
	src/seccomp/calls.c \
	src/seccomp/condense.c \
	src/seccomp/confine.c \
	src/seccomp/filter.c \
	src/seccomp/notify.c \
	src/seccomp/prologue.c \
	src/seccomp/traceless.c

# The allow-list is compiled at build time.
nodist_lib_libseccomp_a_SOURCES = filters.c
CLEANFILES += filters.c
filters.c: $(FILTER_GENERATOR)
	$(AM_V_GEN)./$(FILTER_GENERATOR) $(host_cpu) >$@.new && mv $@.new $@
