/*
 * Workspaces: sandboxes that last.  docs/workspace-protocol.md has the calls that they answer.
 *
 *     client --> supervisor --forks--> one child for each call --> execs in the sandbox
 *
 * The supervisor holds the sandbox and accepts connections, and never waits for a client or for the
 * workload.  The child that starts a command or a cell's interpreter stays as its keeper, to which
 * later calls about that process are handed over.
 */
#pragma once

#include "prepare/runtime.h"
#include "sandbox/options.h"
#include "workspace/description.h"

/* The start of every `owner` below. */
#define WORKSPACE_OWNER_PREFIX "served-"

/* What `fork` passes to each copy, beside sandbox_options.original. */
struct workspace_copy {
	int baseline_fd; /* the original's record of the host's files */
	int commit_fd; /* a pipe that gets a byte once all copies have started, or is just closed */
};

/* All that a workspace is started from. */
struct workspace_config {
	const char *name;
	struct sandbox_options sandbox; /* its `args` stay empty */
	string_list publish;            /* each "[ADDRESS:]HOSTPORT:PORT" */
	pair_list labels;
	int64_t expires_in_ms; /* 0 or less for never */
	uint32_t on_expiry;    /* enum expiry */

	const struct workspace_copy *copy; /* NULL unless `fork` starts it */

	/* For a workspace that a client of `serve` starts; otherwise NULL and 0. */
	const char *owner;    /* identifies the server */
	uint32_t owner_limit; /* the most workspaces that the server may have */
};

/*
 * Starts a workspace's supervisor, which outlives the caller, and returns when it takes calls.  The
 * supervisor is a fork of the caller, so container/handle.h's rule on other people's data applies.
 */
int workspace_start(const struct runtime *rt, const struct workspace_config *config,
		    struct error *err);

/* Returns the stored name of the snapshot that a client calls `name`.  `owner` may be NULL. */
static inline const char *workspace_snapshot_name(struct arena *arena, const char *owner,
						  const char *name)
{
	return owner ? arena_printf(arena, "%s.%s", owner, name) : name;
}
