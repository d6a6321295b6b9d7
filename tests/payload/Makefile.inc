# Programs that the tests run inside containers: static, and so never sanitized.
check_PROGRAMS += tests/payload/probe
tests_payload_probe_SOURCES = \
	tests/payload/caller.c tests/payload/notify.c \
	tests/payload/files.c tests/payload/hold.c \
	tests/payload/load.c tests/payload/main.c tests/payload/network.c \
	tests/payload/probe.h tests/payload/refused.c tests/payload/tuning.c \
	tests/payload/working.c
tests_payload_probe_CFLAGS = -std=gnu11 $(WARNINGS) -pthread
tests_payload_probe_LDFLAGS = -static -pthread

# Drives a sandbox's handle from outside, as a supervisor would.
check_PROGRAMS += tests/payload/drive-sandbox
tests_payload_drive_sandbox_SOURCES = tests/payload/drive_sandbox.c
tests_payload_drive_sandbox_LDFLAGS = $(STATIC_LINK_FLAGS)
tests_payload_drive_sandbox_LDADD = $(STATIC_LINK_LIBS)
