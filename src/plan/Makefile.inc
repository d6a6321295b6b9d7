libsbx_a_SOURCES += \
	src/plan/build.c src/plan/build.h \
	src/plan/devices.c \
	src/plan/mountopt.c \
	src/plan/mounts.c \
	src/plan/namespaces.c \
	src/plan/plan.h \
	src/plan/process.c \
	src/plan/resources.c src/plan/resources.h \
	src/plan/resources_v1.c
