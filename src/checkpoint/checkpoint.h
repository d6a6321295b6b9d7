/* Saving a container's processes with CRIU, and bringing them back. */
#pragma once

#include "checkpoint/criu.h"
#include "container/container.h"

/* Unless `goes_on`, the container is deleted afterwards.  `action` is "dump" or "pre-dump". */
int container_checkpoint(struct container *c, const char *action,
			 const struct criu_options *options, bool goes_on, struct error *err);

/* The rest is for the files of this folder. */

/* Fails for a config that CRIU could not bring back as it was. */
int checkpoint_check(const struct oci_config *config, const struct profile *profile,
		     struct error *err);

/* What container_run() needs to resume a checkpoint. */
struct restorer *checkpoint_restorer(struct arena *arena, const struct criu_options *options);
