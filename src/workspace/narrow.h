/* The network rules of a workspace that a client of `serve` may narrow and never widen. */
#pragma once

#include "sandbox/options.h"
#include "workspace/call.h"

/*
 * Replaces the rules in call->args by all that the workspace is to have on top of the profile's.
 * Fails with EPERM if one of them, or the host of a header, goes beyond the operator's.
 */
int narrow_network(const struct sandbox_options *operators, const struct egress *profiles,
		   struct call *call, struct error *err);
