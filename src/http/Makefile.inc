lib_libhttp_a_SOURCES = \
	src/http/body.c \
	src/http/head.c \
	src/http/host.c \
	src/http/text.c
