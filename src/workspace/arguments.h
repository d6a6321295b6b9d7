/* The keys of all calls in docs/workspace-protocol.md.  Each call uses a few of them. */
#pragma once

#include "json/schema.h"

struct terminal_size {
	uint32_t rows, columns;
};

/* A header that is added to each HTTPS request to a host.  Without a value, it keeps its last. */
struct added_header {
	const char *host, *name, *value;
};

struct call_args {
	const char *op, *workspace;

	/* Commands and cells. */
	string_list args, env;
	const char *workdir, *user, *tag;
	uint64_t timeout_ms, cpu_time_ms, memory_bytes;
	int64_t max_output_bytes;
	bool keeps_stdin, background, follow, close, all;
	struct terminal_size *terminal;
	uint64_t process;
	int64_t output_from[2];
	uint32_t signal;
	const char *code, *context, *language;

	/* Files and ports. */
	const char *path, *target;
	struct opt_u32 mode;
	int64_t modified_ms, depth;
	bool recursive;
	uint32_t port;

	/* diff and apply. */
	string_list exclude;
	bool include_protected, force;

	/* The workspace itself. */
	pair_list labels;
	int64_t expires_in_ms;
	uint32_t on_expiry; /* enum expiry */
	string_list allow, deny, allow_read, secrets, names;
	LIST(struct added_header) headers;
	const char *snapshot, *template, *home;
	uint64_t idle_timeout_ms, disk_bytes, millicpus;
};

extern const struct schema call_args_schema;
