lib_libsandbox_a_SOURCES = \
	src/sandbox/binds.c \
	src/sandbox/configure.c \
	src/sandbox/cpus.c \
	src/sandbox/default_config.c \
	src/sandbox/deterministic.c \
	src/sandbox/sandbox.c \
	src/sandbox/view.c
