/* A profile: the ceiling on what any bundle, exec or update gets. */
#pragma once

#include "base/error.h"
#include "egress/egress.h"
#include "json/schema.h"

enum limit {
	LIMIT_MEMORY,         /* bytes */
	LIMIT_CPUS,           /* thousandths */
	LIMIT_PIDS,           /* processes and threads */
	LIMIT_FILES,          /* open in one process */
	LIMIT_TIMEOUT,        /* milliseconds from the start */
	LIMIT_CPU_TIME,       /* milliseconds, of all processes together */
	LIMIT_OUTPUT,         /* bytes on each of stdout and stderr */
	LIMIT_DISK,           /* bytes in each filesystem that is made for the container */
	LIMIT_INODES,         /* in the same */
	LIMIT_DISK_BANDWIDTH, /* bytes a second, each way on each disk */
	LIMIT_DISK_IOPS,      /* operations a second, likewise */
	LIMIT_EXEC_TIMEOUT,   /* milliseconds, for each exec */
	LIMIT_EXEC_MEMORY,    /* bytes, likewise */
	LIMIT_EXEC_CPU_TIME,  /* milliseconds, likewise */
	LIMIT_EXEC_OUTPUT,    /* bytes on each stream, likewise */
	LIMIT_KINDS,
};

/* 0 is "none". */
struct limits {
	uint64_t of[LIMIT_KINDS];
};

enum isolation {
	ISOLATION_PROCESS,
	ISOLATION_GVISOR,
	ISOLATION_MICROVM,
	ISOLATION_WASM,
	ISOLATION_LEVELS,
};

enum profile_root { ROOT_AS_ASKED, ROOT_READ_ONLY, ROOT_OVERLAY };

enum {
	TENANT_USERS = 1 << 0,
	TENANT_CLOCKS = 1 << 1,
	TENANT_CORES = 1 << 2,
	TENANT_SPECULATION = 1 << 3
};

struct profile {
	const char *name;
	bool hardened;
	bool sealed_network;
	uint64_t capabilities;    /* the most that a hardened container keeps */
	uint32_t allow;           /* FILTER_* */
	uint32_t root;            /* enum profile_root */
	uint32_t tenant_controls; /* TENANT_* */
	struct limits limits;     /* fill in what the bundle leaves unset */
	struct limits max_limits;
	struct egress egress; /* the ways out of a sealed network */
	uint32_t isolation;   /* enum isolation */
};

/* For saving the effective profile with a container. */
extern const struct schema profile_schema;
extern const struct named_value profile_allow_names[], profile_root_names[], profile_tenant_names[];
extern const struct named_value profile_isolation_names[];

/* strict, build or oci; NULL for any other name. */
const struct profile *profile_builtin(const char *name);

/* What a container gets that asks for `asked`, which is 0 if it asks for no limit. */
uint64_t profile_limit(const struct profile *profile, enum limit kind, uint64_t asked);

/*
 * Moves to a level unless the profile's is stronger.  The order is process, gvisor, microvm.  wasm
 * is above process, and a move between it and the others fails, since each lacks a wall.
 */
int profile_raise_isolation(struct profile *profile, const char *name, struct error *err);

bool profile_limits_disk_rates(const struct profile *profile);

/* As in annotations: "memory", "cpu-time", ... */
const char *limit_name(enum limit kind);

/* Reads a limit as people write it, or "none". */
int limit_parse(enum limit kind, const char *text, uint64_t *value, struct error *err);
const char *limit_text(struct arena *arena, enum limit kind, uint64_t value);

/* The stricter of two values. */
uint64_t limit_lower(uint64_t a, uint64_t b);
