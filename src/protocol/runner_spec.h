/*
 * The interface between the runtime and a runner: our program that starts gVisor, QEMU or wasmer
 * (the backend) inside an ordinary container (the jail).  A runner is started as
 *
 *     RUNNER run|exec FD PROGRAM HOME=DIR
 *
 * where the descriptor FD holds the runner spec as JSON.  The runner's parent is a reaper
 * (kernel/reaper.h), which forwards signals to the runner's process group and reports how the
 * runner ended.  So a runner must die by the signal that killed its workload.
 *
 * At the levels gvisor and microvm, the runner may also inherit a descriptor 3 that is not FD.  For
 * `run` it is the workload's descriptor 3, and for `exec` the link of command_link.h.
 *
 * A container keeps the runner that it was created with mounted in its jail, and after an upgrade
 * the new runtime's `exec` starts that old runner.  So the command line, the JSON keys and all
 * paths inside the jail must not change.
 */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "libocispec/config.h"
#include "policy/profile.h"
#include "seccomp/filter.h"

/* Paths inside the jail, whose values must not change. */
#define JAIL_IMAGE "/image"    /* the image, at a level that hides it from the workload */
#define JAIL_BACKEND "/engine" /* the runner and the backend */

typedef LIST(uint64_t) filter_code; /* each item is a struct sock_filter */

/*
 * The highest version of the spec that this build knows.  A runner refuses a higher version, but
 * ignores unknown keys, so raise this for a key that is not safe to ignore.  Runners that predate
 * the key "version" ignore it too.
 */
enum { RUNNER_SPEC_VERSION = 1 };

struct runner_spec {
	uint32_t version;         /* 1 if the key is absent */
	struct oci_config config; /* after hardening; for an exec, with the exec's process */
	struct profile profile;
	filter_code filters[2]; /* the workload's, in load order; either may be empty */
	bool sealed_network;    /* the network is sealed, not shared, and has no gateway */
	bool reaper;            /* the workload runs below a reaper, and not as pid 1 */
	bool idle;              /* see plan.idle */

	/* From the command line, and what the runner has inherited. */
	int extra_fd; /* the descriptor 3 that is described above, or -1 */
	bool exec;
	const char *program; /* its path in JAIL_WORKLOAD_ROOT, or args[0] if the image is hidden */
};

extern const struct schema runner_spec_schema;

/*
 * Parses JSON into `spec`, which starts zeroed but for the members from the command line.  Fails if
 * the spec has no process, or a version above RUNNER_SPEC_VERSION.
 */
int runner_spec_parse(struct arena *arena, struct file_text text, struct runner_spec *spec,
		      struct error *err);
