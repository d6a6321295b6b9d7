/* Saving a container's processes with CRIU, and restoring them. */
#pragma once

#include "checkpoint/criu.h"
#include "container/handle.h"

/*
 * Saves a running container.  `action` is CRIU's "dump" or "pre-dump".  Unless `leave_running`, the
 * container is deleted afterwards.
 */
int checkpoint_save(struct container *c, const char *action, const struct criu_options *options,
		    bool leave_running, struct error *err);

/* Creates a running container from a checkpoint, in place of handle_create() and handle_start(). */
int checkpoint_restore(struct container_handle *h, const struct runtime *rt, const char *id,
		       const struct criu_options *options, struct error *err);

/* Fails for a config or a profile that CRIU could not restore as it was. */
int checkpoint_check(const struct oci_config *config, const struct profile *profile,
		     struct error *err);
