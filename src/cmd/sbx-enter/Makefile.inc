# sbx-enter runs in the image, so it is static and without sanitizers however the rest is built.
# For that reason it compiles its own copies of the library files that it needs.
pkglibexec_PROGRAMS += sbx-enter
sbx_enter_SOURCES = \
	src/cmd/sbx-enter/idle.c \
	src/cmd/sbx-enter/main.c \
	src/cmd/sbx-enter/mark.c \
	src/base/arena.c src/base/clock.c src/base/error.c src/base/file.c src/base/number.c \
	src/base/path.c src/base/poll.c src/base/text.c src/kernel/fds.c src/kernel/process.c \
	src/kernel/reaper.c src/kernel/unixsock.c src/runner/exit.c src/seccomp/filter.c
sbx_enter_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
sbx_enter_LDFLAGS = $(AM_LDFLAGS) -static-pie
sbx_enter_LDADD = -lm
