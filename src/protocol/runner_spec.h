/*
 * What a runner is asked to do.  It is started as `RUNNER run|exec FD PROGRAM HOME=DIR`, where FD
 * holds the job as JSON, under a pid 1 of ours that passes signals to its process group and reports
 * how it ended.  So a runner dies by the signal that ended its workload.
 */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "libocispec/config.h"
#include "policy/profile.h"
#include "seccomp/filter.h"

#define JAIL_IMAGE "/image"
#define JAIL_BACKEND "/engine"

typedef LIST(uint64_t) filter_code; /* each is a struct sock_filter */

struct runner_spec {
	struct oci_config config; /* as hardened, with an exec's process in place of init's */
	struct profile profile;
	filter_code filters[2]; /* for the workload, in the order of loading; either may be empty */
	bool sealed_network;    /* and has no way out, nor a neighbour */
	bool reaper;            /* the workload was not written to be pid 1 */

	/* From the command line. */
	bool exec;
	const char
		*program; /* as found in JAIL_GUEST; where the image is hidden, as it was asked */
};

extern const struct schema runner_spec_schema;

/* Fills all but what comes from the command line.  A job with no process is an error. */
int runner_spec_parse(struct arena *arena, struct file_text text, struct runner_spec *job,
		      struct error *err);
