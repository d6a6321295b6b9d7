libsbx_a_SOURCES += \
	src/cli/cmd_checkpoint.c \
	src/cli/cmd_control.c \
	src/cli/cmd_create.c \
	src/cli/cmd_doctor.c \
	src/cli/cmd_events.c \
	src/cli/cmd_exec.c \
	src/cli/cmd_explain.c \
	src/cli/cmd_features.c \
	src/cli/cmd_gc.c \
	src/cli/cmd_ps.c \
	src/cli/cmd_report.c \
	src/cli/cmd_sandbox.c \
	src/cli/cmd_serve.c \
	src/cli/cmd_snapshot.c \
	src/cli/cmd_spec.c \
	src/cli/cmd_state.c \
	src/cli/cmd_update.c \
	src/cli/command.h \
	src/cli/options.c \
	src/cli/output.c
