libsbx_a_SOURCES += \
	src/isolation/ending.c \
	src/isolation/gvisor.c src/isolation/gvisor.h \
	src/isolation/isolation.c src/isolation/isolation.h \
	src/isolation/job.c src/isolation/job.h \
	src/isolation/level.c src/isolation/level.h \
	src/isolation/microvm.c \
	src/isolation/view.c src/isolation/view.h \
	src/isolation/wasm.c src/isolation/wasm.h

include src/runner/Makefile.inc
