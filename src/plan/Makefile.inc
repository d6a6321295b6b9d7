lib_libplan_a_SOURCES = \
	src/plan/build.c \
	src/plan/devices.c \
	src/plan/mountopt.c \
	src/plan/mounts.c \
	src/plan/namespaces.c \
	src/plan/nest.c \
	src/plan/process.c \
	src/plan/resources.c \
	src/plan/resources_v1.c \
	src/plan/settings.c
