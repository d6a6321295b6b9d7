/*
 * Gives a container its broker, and the files with which it trusts that.  The containers of a pod
 * share a broker, so each keeps a copy of the files in its state directory for the next to read.
 */
#include <string.h>

#include "base/cleanup.h"
#include "container/internal.h"
#include "prepare/pod.h"

enum { MAX_FILE_BYTES = 16 << 20 };

static const char *stored_name(enum trust_file file)
{
	return strrchr(trust_paths[file], '/') + 1;
}

static int read_from_sibling(struct container_handle *h, struct file_text files[TRUST_FILES],
			     struct error *err)
{
	AUTO_FD int sibling_fd = pod_open_sibling(h->container.rt, h->prep, err);

	TRY(sibling_fd);
	for (enum trust_file file = 0; file < TRUST_FILES; file++)
		TRY(file_read(h->container.rt->arena, sibling_fd, stored_name(file), MAX_FILE_BYTES,
			      &files[file], err));
	return 0;
}

int handle_set_up_broker(struct container_handle *h, struct error *err)
{
	struct preparation *prep = h->prep;
	struct arena *arena = h->container.rt->arena;
	struct file_text files[TRUST_FILES];

	if (!egress_needs_broker(&prep->profile.egress))
		return 0;
	TRY(prep->plan.gateway ? broker_start(arena, &prep->profile.egress, &h->secret_values,
					      &h->broker, files, err) :
				 read_from_sibling(h, files, err));
	for (enum trust_file file = 0; file < TRUST_FILES; file++) {
		*LIST_PUSH(arena, &prep->plan.network_files) =
			(struct plan_network_file){ trust_paths[file], files[file].data,
						    files[file].size };
		if (!prep->options.scratch_root) /* no container joins a sandbox */
			TRY(file_replace(h->container.dir_fd, stored_name(file), 0600,
					 files[file].data, files[file].size, err));
	}
	return 0;
}

int handle_set_broker_rules(struct container_handle *h, const struct egress *egress,
			    const secret_values *values, struct error *err)
{
	if (h->broker.pidfd >= 0)
		return broker_set_rules(&h->broker, egress, values, err);
	if (!egress_needs_broker(egress))
		return 0;
	return error_set(err, ENOTSUP,
			 "it was started with no secret or read-only rule, so it trusts no "
			 "certificate authority of its own; give those hosts one at the start");
}
