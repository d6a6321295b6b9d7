lib_libocispec_a_SOURCES = \
	libocispec/config.c \
	libocispec/filter.c \
	libocispec/process.c \
	libocispec/resources.c \
	libocispec/state.c
