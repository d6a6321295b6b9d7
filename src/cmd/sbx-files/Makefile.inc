# sbx-files runs in the image, so it is built as sbx-enter is.
pkglibexec_PROGRAMS += sbx-files
sbx_files_SOURCES = \
	src/cmd/sbx-files/answer.c \
	src/cmd/sbx-files/content.c \
	src/cmd/sbx-files/main.c \
	src/cmd/sbx-files/tree.c \
	src/cmd/sbx-files/watch.c \
	src/base/arena.c src/base/clock.c src/base/error.c src/base/file.c src/base/number.c \
	src/base/path.c src/base/poll.c src/base/text.c src/kernel/duplex.c src/kernel/forwarder.c \
	src/protocol/frame.c
sbx_files_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
sbx_files_LDFLAGS = $(AM_LDFLAGS) -static-pie
sbx_files_LDADD = -lm
