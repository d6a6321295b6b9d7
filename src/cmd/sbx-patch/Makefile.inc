if HAVE_PATCH
pkglibexec_PROGRAMS += sbx-patch
sbx_patch_SOURCES = \
	src/cmd/sbx-patch/format.c \
	src/cmd/sbx-patch/main.c
sbx_patch_LDFLAGS = $(AM_LDFLAGS) -pie -Wl,--as-needed
sbx_patch_LDADD = $(LAYERS) $(PATCH_LIBS) $(DEPS_LIBS) -lm
endif
