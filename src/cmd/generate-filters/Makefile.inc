# The seccomp library needs this program's output, so the program lists its sources one by one.
noinst_PROGRAMS = generate-filters
generate_filters_SOURCES = src/cmd/generate-filters/main.c \
	src/base/arena.c src/base/text.c src/seccomp/allowlist.c src/seccomp/calls.c \
	src/seccomp/condense.c
generate_filters_LDADD = $(DEPS_LIBS)

if CROSS_COMPILING
FILTER_GENERATOR = generate-filters-for-build
CLEANFILES += $(FILTER_GENERATOR)
# The objects stand for the headers that the sources include.
generate-filters-for-build: $(generate_filters_SOURCES) $(generate_filters_OBJECTS)
	$(AM_V_CCLD)$(CC_FOR_BUILD) $(AM_CPPFLAGS) -o $@ $(filter %.c,$^) -lseccomp
else
FILTER_GENERATOR = generate-filters$(EXEEXT)
endif
