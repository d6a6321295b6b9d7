lib_libcgroup_a_SOURCES = \
	src/cgroup/affinity.c \
	src/cgroup/child.c \
	src/cgroup/devices.c \
	src/cgroup/files.c \
	src/cgroup/layout.c \
	src/cgroup/limits.c \
	src/cgroup/peak.c \
	src/cgroup/place.c \
	src/cgroup/scope.c \
	src/cgroup/stats.c \
	src/cgroup/tree.c \
	src/cgroup/unit_property.c \
	src/cgroup/view.c
