# The runtime's own objects, linked with a wrapper around each call into the kernel: see inject.h.
check_PROGRAMS += tests/faults/injected
tests_faults_injected_SOURCES = $(sbx_runtime_SOURCES) tests/faults/inject.c tests/faults/inject.h
nodist_tests_faults_injected_SOURCES = wrappers.c
tests_faults_injected_LDFLAGS = $(sbx_runtime_LDFLAGS) -Wl,@wrappers.flags
tests_faults_injected_LDADD = $(sbx_runtime_LDADD)
CLEANFILES += wrappers.c wrappers.flags

wrappers.c: $(srcdir)/tests/faults/list-calls $(sbx_runtime_OBJECTS) $(LAYERS)
	$(AM_V_GEN)CC='$(CC)' $^ >$@.new && \
		$(SED) -n 's/^WRAP(\([^,]*\),.*/--wrap=\1/p' $@.new >wrappers.flags && mv $@.new $@
