/* Saving a container's processes with CRIU, and bringing them back. */
#pragma once

#include "container/container.h"
#include "snapshot/criu.h"

/* Unless `goes_on`, the container is deleted afterwards.  `action` is "dump" or "pre-dump". */
int container_checkpoint(struct container *c, const char *action,
			 const struct criu_options *options, bool goes_on, struct error *err);

/* The rest is for the files of this folder. */

/* Fails for a config that CRIU could not bring back as it was. */
int checkpoint_check(const struct oci_config *config, const struct profile *profile,
		     struct error *err);

/* Fails unless the checkpoint fits this container and is within its profile. */
int restore_check(const struct runtime *rt, const struct preparation *prep,
		  const struct attachment *attachment, struct criu_manifest *manifest,
		  struct error *err);

/* In place of a launch: on success its pid and pidfd are those of the running init. */
int restore_processes(const struct container *c, const struct criu_options *options,
		      const struct criu_manifest *manifest, struct launch *launch,
		      struct error *err);
