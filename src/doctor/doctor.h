/* Finds out which protections this host can enforce, by trying each one. */
#pragma once

#include "prepare/runtime.h"

struct finding {
	const char *name;
	bool enforced;
	bool required;      /* without it, containers of this profile do not start */
	const char *detail; /* how it is enforced, or why not */
	const char *fix;    /* NULL if it is enforced */
};

typedef LIST(struct finding) findings;

/*
 * Tries each protection, and appends a finding for each to `out`.  It creates sandboxes, each of
 * which may run for `timeout_ms`, so the caller must have sealed its binary.
 */
void doctor_examine(const struct runtime *rt, uint64_t timeout_ms, findings *out);
