/* A profile: a named ceiling on what any bundle, exec or update gets. */
#pragma once

#include "base/error.h"
#include "egress/egress.h"
#include "json/schema.h"

/* The kinds of limit, each with its unit. */
enum limit {
	LIMIT_MEMORY,         /* bytes */
	LIMIT_CPUS,           /* thousandths of a CPU */
	LIMIT_PIDS,           /* processes and threads */
	LIMIT_FILES,          /* open files in one process */
	LIMIT_TIMEOUT,        /* milliseconds from the start */
	LIMIT_CPU_TIME,       /* milliseconds, of all processes together */
	LIMIT_OUTPUT,         /* bytes on each of stdout and stderr */
	LIMIT_DISK,           /* bytes in each filesystem that is made for the container */
	LIMIT_INODES,         /* inodes in each such filesystem */
	LIMIT_DISK_BANDWIDTH, /* bytes a second, each way on each disk */
	LIMIT_DISK_IOPS,      /* operations a second, each way on each disk */
	LIMIT_EXEC_TIMEOUT,   /* milliseconds, for each exec */
	LIMIT_EXEC_MEMORY,    /* bytes, for each exec */
	LIMIT_EXEC_CPU_TIME,  /* milliseconds, for each exec */
	LIMIT_EXEC_OUTPUT,    /* bytes on each of stdout and stderr, for each exec */
	LIMIT_IDLE_TIMEOUT,   /* milliseconds for which a workspace has no client; the last kind */
	LIMIT_KINDS,
};

/* A value for each enum limit, where 0 means no limit. */
struct limits {
	uint64_t of[LIMIT_KINDS];
};

/* What separates the workload from the host's kernel. */
enum isolation {
	ISOLATION_PROCESS,
	ISOLATION_GVISOR,
	ISOLATION_MICROVM,
	ISOLATION_WASM,
	ISOLATION_LEVELS,
};

/* What happens to writes to the root: as the config says, refused, or kept in a tmpfs overlay. */
enum profile_root { ROOT_AS_ASKED, ROOT_READ_ONLY, ROOT_OVERLAY };

/* On which of the host's addresses a workspace may publish a port. */
enum profile_publish { PUBLISH_ANY, PUBLISH_LOOPBACK, PUBLISH_NONE };

/* Optional protections between containers that share a host. */
enum {
	TENANT_USERS = 1 << 0,       /* a user namespace with its own range of host ids */
	TENANT_CLOCKS = 1 << 1,      /* a time namespace that hides the host's uptime */
	TENANT_CORES = 1 << 2,       /* core scheduling */
	TENANT_SPECULATION = 1 << 3, /* limits on speculative execution */
};

/* A built-in profile, or one from the policy file with everything that it extends filled in. */
struct profile {
	const char *name;
	bool hardened;            /* restrict privileges, mounts, devices and system calls */
	bool sealed_network;      /* the network namespace has only loopback */
	uint64_t capabilities;    /* the mask of capabilities that a hardened container may keep */
	uint32_t allow;           /* FILTER_*: what the built-in seccomp filter also allows */
	uint32_t root;            /* enum profile_root */
	uint32_t tenant_controls; /* TENANT_* */
	uint32_t named_limits; /* a bit for each enum limit that the policy file sets in `limits` */
	struct limits limits;  /* defaults, for limits that the bundle leaves unset */
	struct limits max_limits; /* caps on what the bundle asks for */
	struct egress egress;     /* what a sealed network may reach */
	uint32_t isolation;       /* enum isolation */
	uint32_t publish;         /* enum profile_publish; not saved with a container */
};

/* The JSON form in which a container's profile is saved with its state. */
extern const struct schema profile_schema;
/* The policy file's words for the values of `allow`, `root`, and so on. */
extern const struct named_value profile_allow_names[], profile_root_names[], profile_tenant_names[];
extern const struct named_value profile_isolation_names[], profile_publish_names[];

/* Returns the built-in profile "strict", "build" or "oci", or NULL for any other name. */
const struct profile *profile_builtin(const char *name);

/*
 * Returns the limit that a container gets: `asked`, or the profile's default if `asked` is 0,
 * capped by max_limits.  A result of 0 means no limit.
 */
uint64_t profile_limit(const struct profile *profile, enum limit kind, uint64_t asked);

/*
 * Sets the isolation level to `name`, unless the profile's level is stronger.  From weak to strong,
 * the order is process, gvisor, microvm.  wasm is stronger than process, but a change between wasm
 * and gvisor or microvm fails, since each lacks a protection that the other has.
 */
int profile_raise_isolation(struct profile *profile, const char *name, struct error *err);

/*
 * Returns whether the policy file sets this default limit, perhaps to "none".  A command's own
 * default applies only if it does not.  This is not saved with a container.
 */
static inline bool profile_names_limit(const struct profile *profile, enum limit kind)
{
	return profile->named_limits & 1U << kind;
}

/* Returns whether the profile limits disk bandwidth or IOPS. */
bool profile_limits_disk_rates(const struct profile *profile);

/* Returns a limit's name as annotations spell it, such as "memory" or "cpu-time". */
const char *limit_name(enum limit kind);

/* Parses a limit as people write it, such as "512M", and checks its range.  "none" gives 0. */
int limit_parse(enum limit kind, const char *text, uint64_t *value, struct error *err);
/* Formats a limit as limit_parse() reads it. */
const char *limit_text(struct arena *arena, enum limit kind, uint64_t value);

/* Returns the stricter of two limits, where 0 means no limit. */
uint64_t limit_lower(uint64_t a, uint64_t b);
