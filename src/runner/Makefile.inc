pkglibexec_PROGRAMS += sbx-wasm sbx-gvisor sbx-enter

sbx_wasm_SOURCES = src/runner/wasm.c
sbx_wasm_LDFLAGS = $(sbx_runtime_LDFLAGS)
sbx_wasm_LDADD = $(sbx_runtime_LDADD)

sbx_gvisor_SOURCES = \
	src/runner/gvisor.c src/runner/gvisor.h src/runner/gvisor_bundle.c \
	src/runner/gvisor_streams.c
sbx_gvisor_LDFLAGS = $(sbx_runtime_LDFLAGS)
sbx_gvisor_LDADD = $(sbx_runtime_LDADD)

# It runs in the image, so it is static and without sanitizers however the rest is built.
sbx_enter_SOURCES = \
	src/runner/enter.c src/runner/enter.h libocispec/arena.c src/base/clock.c src/base/error.c \
	src/base/file.c src/base/number.c src/base/path.c src/base/text.c src/isolation/ending.c \
	src/kernel/fds.c src/kernel/process.c src/kernel/reaper.c src/seccomp/filter.c
sbx_enter_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
sbx_enter_LDFLAGS = $(AM_LDFLAGS) -static-pie
sbx_enter_LDADD = -lm

pkglibexec_PROGRAMS += sbx-reopen.so
sbx_reopen_so_SOURCES = src/runner/reopen.c
sbx_reopen_so_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all -fPIC
sbx_reopen_so_LDFLAGS = $(AM_LDFLAGS) -shared
