lib_librunner_a_SOURCES = \
	src/runner/exit.c \
	src/runner/load.c
