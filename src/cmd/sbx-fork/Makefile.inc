# sbx-fork.so is loaded by an image's Python.  It is linked with no libc, so that its few symbols
# carry no versions and resolve in whichever libc the image has.
pkglibexec_PROGRAMS += sbx-fork.so
sbx_fork_so_SOURCES = src/cmd/sbx-fork/fork.c
sbx_fork_so_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all -fPIC
sbx_fork_so_LDFLAGS = $(AM_LDFLAGS) -shared -nostdlib
