/* What all sandboxes of a pool have in common. */
#pragma once

#include "pool/prepared.h"
#include "prepare/runtime.h"

struct pool_config {
	const struct runtime *rt;
	/* Without a command or a memory limit.  The timeout is for starting the interpreter. */
	struct sandbox_options sandbox;
	string_list preloads;
	bool no_fork; /* start a new Python for each request, and no template */
	struct request_bounds bounds;
	prepared_stores prepared; /* set in the spawner */
};
