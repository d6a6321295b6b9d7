libsbx_a_SOURCES += \
	src/seccomp/allowlist.c src/seccomp/allowlist.h \
	src/seccomp/bundle.c src/seccomp/bundle.h \
	src/seccomp/cache.c src/seccomp/cache.h \
	src/seccomp/condense.c src/seccomp/condense.h \
	src/seccomp/filter.c src/seccomp/filter.h \
	src/seccomp/watch.c src/seccomp/watch.h

generate_filters_SOURCES += src/seccomp/condense.c
