lib_libstate_a_SOURCES = \
	src/state/claims.c \
	src/state/idrange.c \
	src/state/record.c \
	src/state/reports.c \
	src/state/store.c \
	src/state/workspaces.c
