libsbx_a_SOURCES += \
	src/snapshot/criu.c src/snapshot/criu.h \
	src/snapshot/snapshot.c src/snapshot/snapshot.h
