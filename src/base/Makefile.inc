lib_libbase_a_SOURCES = \
	src/base/arena.c \
	src/base/clock.c \
	src/base/error.c \
	src/base/file.c \
	src/base/log.c \
	src/base/number.c \
	src/base/path.c \
	src/base/poll.c \
	src/base/text.c
