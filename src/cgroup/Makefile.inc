libsbx_a_SOURCES += \
	src/cgroup/cgroup.h \
	src/cgroup/child.c src/cgroup/child.h \
	src/cgroup/devices.c src/cgroup/devices.h \
	src/cgroup/layout.c src/cgroup/layout.h \
	src/cgroup/limits.c \
	src/cgroup/place.c \
	src/cgroup/scope.c src/cgroup/scope.h \
	src/cgroup/stats.c src/cgroup/stats.h \
	src/cgroup/tree.c src/cgroup/tree.h \
	src/cgroup/view.c
