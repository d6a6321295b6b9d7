libsbx_a_SOURCES += \
	src/container/attach.c \
	src/container/checkpoint.c src/container/checkpoint.h \
	src/container/container.c src/container/container.h \
	src/container/control.c \
	src/container/create.c \
	src/container/delete.c \
	src/container/doctor.c src/container/doctor.h \
	src/container/doctor_tenants.c src/container/doctor_tenants.h \
	src/container/example.c src/container/example.h \
	src/container/exec.c \
	src/container/gateway.c src/container/gateway.h \
	src/container/gc.c src/container/gc.h \
	src/container/labels.c src/container/labels.h \
	src/container/oversight.c src/container/oversight.h \
	src/container/pod.c src/container/pod.h \
	src/container/prepare.c src/container/prepare.h \
	src/container/restore.c \
	src/container/runtime.c src/container/runtime.h \
	src/container/start.c \
	src/container/update.c
