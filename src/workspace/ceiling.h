/* Keeps the calls that come through `serve` within the operator's options. */
#pragma once

#include "workspace/call.h"
#include "workspace/workspace.h"

/* The operator's options, which are each workspace's defaults and the most that it gets. */
struct ceiling {
	const struct runtime *rt;
	struct sandbox_options sandbox;
	string_list templates; /* patterns of the images and snapshots that a client may name */
	uint32_t max_workspaces;
};

/* Fails if one of the operator's limits cannot be parsed. */
int ceiling_check(const struct ceiling *ceiling, struct error *err);

/* Fills in the options of a new workspace, from the ceiling and a `start` call. */
int ceiling_for_start(const struct ceiling *ceiling, const char *owner, struct call *call,
		      struct sandbox_options *options, struct error *err);

/* Refuses a call to a running workspace that would exceed the ceiling, or completes call->args. */
int ceiling_for_call(const struct ceiling *ceiling, struct call *call, struct error *err);
