bin_PROGRAMS = sbx-runtime
sbx_runtime_SOURCES = \
	src/cmd/sbx-runtime/checkpoint.c \
	src/cmd/sbx-runtime/control.c \
	src/cmd/sbx-runtime/create.c \
	src/cmd/sbx-runtime/doctor.c \
	src/cmd/sbx-runtime/events.c \
	src/cmd/sbx-runtime/exec.c \
	src/cmd/sbx-runtime/explain.c \
	src/cmd/sbx-runtime/features.c \
	src/cmd/sbx-runtime/gc.c \
	src/cmd/sbx-runtime/image.c \
	src/cmd/sbx-runtime/input.c \
	src/cmd/sbx-runtime/main.c \
	src/cmd/sbx-runtime/options.c \
	src/cmd/sbx-runtime/output.c \
	src/cmd/sbx-runtime/ps.c \
	src/cmd/sbx-runtime/report.c \
	src/cmd/sbx-runtime/sandbox.c \
	src/cmd/sbx-runtime/serve.c \
	src/cmd/sbx-runtime/snapshot.c \
	src/cmd/sbx-runtime/spec.c \
	src/cmd/sbx-runtime/state.c \
	src/cmd/sbx-runtime/update.c \
	src/cmd/sbx-runtime/userns.c \
	src/cmd/sbx-runtime/workspace.c \
	src/cmd/sbx-runtime/workspace_call.c \
	src/cmd/sbx-runtime/workspace_cell.c \
	src/cmd/sbx-runtime/workspace_cp.c \
	src/cmd/sbx-runtime/workspace_exec.c \
	src/cmd/sbx-runtime/workspace_review.c
sbx_runtime_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_runtime_LDADD = $(STATIC_LINK_LIBS)
