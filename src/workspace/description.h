/* A workspace's description, which its supervisor keeps on file so that a list needs no call. */
#pragma once

#include "prepare/runtime.h"

#define WORKSPACE_SOCKET "socket" /* in the workspace's directory */

enum workspace_state { WORKSPACE_RUNNING, WORKSPACE_PAUSED, WORKSPACE_STOPPED };

/* What happens when a workspace expires. */
enum expiry { EXPIRY_UNSET, EXPIRY_STOP, EXPIRY_PAUSE };

/* A port of the host that leads to one inside. */
struct published {
	const char *address;
	uint32_t host_port, port;
};

struct description {
	uint32_t version;
	const char *name, *created, *container, *socket, *workdir;
	uint32_t state;    /* enum workspace_state */
	const char *owner; /* see struct workspace_config */
	pair_list labels;
	int64_t expires_at_ms; /* since 1970, or 0 */
	LIST(struct published) published;
};

typedef LIST(struct description) descriptions;

extern const struct named_value workspace_state_names[];

/* Writes the description into the workspace's directory, atomically. */
int description_save(int dir_fd, struct description *description, struct error *err);

/* Reads the description of the workspace `name`.  Fails with ESRCH if there is none. */
int description_load(const struct runtime *rt, const char *name, struct description *description,
		     struct error *err);

/* Appends the description of each workspace to `list`, sorted by name. */
int description_list(const struct runtime *rt, descriptions *list, struct error *err);

/* Writes the members that clients see, into an object that the caller has opened. */
void description_put(struct json_writer *out, const struct description *description);

/* Writes a list of descriptions as the array `key`. */
void description_put_list(struct json_writer *out, const char *key, const descriptions *list);
