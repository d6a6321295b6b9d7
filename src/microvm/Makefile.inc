lib_libmicrovm_a_SOURCES = \
	src/microvm/flow.c \
	src/microvm/layout.c \
	src/microvm/link.c \
	src/microvm/server.c
