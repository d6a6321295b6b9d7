lib_libgc_a_SOURCES = \
	src/gc/gc.c
