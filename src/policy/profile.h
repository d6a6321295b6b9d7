/* A profile: the ceiling on what any bundle, exec or update gets. */
#pragma once

#include "base/error.h"
#include "libocispec/schema.h"

enum limit {
	LIMIT_MEMORY,  /* bytes */
	LIMIT_CPUS,    /* thousandths */
	LIMIT_PIDS,    /* processes and threads */
	LIMIT_FILES,   /* open in one process */
	LIMIT_TIMEOUT, /* milliseconds from the start */
	LIMIT_KINDS,
};

/* 0 is "none". */
struct limits {
	uint64_t of[LIMIT_KINDS];
};

struct profile {
	const char *name;
	bool hardened;
	bool sealed_network;
	uint64_t capabilities; /* the most that a hardened container keeps */
	uint32_t allow;        /* FILTER_* */
	struct limits limits;  /* fill in what the bundle leaves unset */
	struct limits max_limits;
	/* A policy file may hold these, but selecting a profile that has either is an error. */
	bool has_egress_rules;
	const char *isolation; /* NULL for "process" */
};

/* For saving the effective profile with a container. */
extern const struct oci_type profile_type;
extern const struct oci_name profile_allow_names[];

/* strict, build or oci; NULL for any other name. */
const struct profile *profile_builtin(const char *name);

/* What a container gets that asks for `asked`, which is 0 if it asks for no limit. */
uint64_t profile_limit(const struct profile *profile, enum limit kind, uint64_t asked);

/* "memory", "cpus", ... */
const char *limit_name(enum limit kind);

/* Reads a limit as people write it, or "none". */
int limit_parse(enum limit kind, const char *text, uint64_t *value, struct error *err);
const char *limit_text(struct arena *arena, enum limit kind, uint64_t value);

/* The stricter of two values. */
uint64_t limit_lower(uint64_t a, uint64_t b);
