pkglibexec_PROGRAMS += sbx-microvm sbx-microvm-init

libsbx_a_SOURCES += \
	src/microvm/flow.c src/microvm/flow.h src/microvm/layout.c src/microvm/layout.h \
	src/microvm/link.c src/microvm/link.h src/microvm/sessions.c src/microvm/sessions.h

sbx_microvm_SOURCES = \
	src/microvm/client.c src/microvm/engines.c src/microvm/hub.c src/microvm/machine.c \
	src/microvm/machine.h src/microvm/main.c src/microvm/runner.h
sbx_microvm_LDFLAGS = $(sbx_runtime_LDFLAGS)
sbx_microvm_LDADD = $(sbx_runtime_LDADD)

sbx_microvm_init_SOURCES = \
	src/microvm/boot.c src/microvm/guest.h src/microvm/init.c src/microvm/workload.c
sbx_microvm_init_LDFLAGS = $(sbx_runtime_LDFLAGS)
sbx_microvm_init_LDADD = $(sbx_runtime_LDADD)

dist_pkglibexec_SCRIPTS = contrib/prepare-microvm
