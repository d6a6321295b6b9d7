if HAVE_IMAGE
pkglibexec_PROGRAMS += sbx-image
sbx_image_SOURCES = \
	src/cmd/sbx-image/extract.c \
	src/cmd/sbx-image/fetch.c \
	src/cmd/sbx-image/layer.c \
	src/cmd/sbx-image/main.c \
	src/cmd/sbx-image/stage.c
sbx_image_LDFLAGS = $(AM_LDFLAGS) -pie -Wl,--as-needed
sbx_image_LDADD = $(LAYERS) $(IMAGE_LIBS) $(DEPS_LIBS) -lm
endif
