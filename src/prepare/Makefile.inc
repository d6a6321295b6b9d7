lib_libprepare_a_SOURCES = \
	src/prepare/labels.c \
	src/prepare/pod.c \
	src/prepare/prepare.c \
	src/prepare/runtime.c
