lib_libpolicy_a_SOURCES = \
	src/policy/devices.c \
	src/policy/harden.c \
	src/policy/harden_mounts.c \
	src/policy/harden_notes.c \
	src/policy/harden_process.c \
	src/policy/harden_quotas.c \
	src/policy/harden_resources.c \
	src/policy/harden_storage.c \
	src/policy/harden_tenants.c \
	src/policy/languages.c \
	src/policy/policy.c \
	src/policy/policy_file.c \
	src/policy/profile.c
