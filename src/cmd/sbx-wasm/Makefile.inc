pkglibexec_PROGRAMS += sbx-wasm
sbx_wasm_SOURCES = \
	src/cmd/sbx-wasm/main.c
sbx_wasm_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_wasm_LDADD = $(STATIC_LINK_LIBS)

pkglibexec_PROGRAMS += sbx-reopen.so
sbx_reopen_so_SOURCES = src/cmd/sbx-wasm/reopen.c
sbx_reopen_so_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all -fPIC
sbx_reopen_so_LDFLAGS = $(AM_LDFLAGS) -shared
