libsbx_a_SOURCES += \
	src/sandbox/binds.c \
	src/sandbox/input.c \
	src/sandbox/repeat.c \
	src/sandbox/sandbox.c src/sandbox/sandbox.h \
	src/sandbox/view.c
