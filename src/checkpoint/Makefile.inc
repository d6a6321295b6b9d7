lib_libcheckpoint_a_SOURCES = \
	src/checkpoint/checkpoint.c \
	src/checkpoint/criu.c \
	src/checkpoint/restore.c
