/* Finds out which protections this host can enforce, with one check for each. */
#pragma once

#include "prepare/runtime.h"

/* The outcome of one check. */
struct finding {
	const char *name;
	bool passed;        /* users see this as "enforced" */
	bool required;      /* containers of the selected profile need it to pass */
	const char *detail; /* what was found, or why the check failed */
	const char *fix;    /* NULL if the check passed */
};

typedef LIST(struct finding) findings;

/*
 * Runs every check, and appends a finding for each to `out`.  The checks of the isolation levels
 * create sandboxes, so the caller must have called selfseal().  Each such sandbox may run for
 * `timeout_ms`, or without limit if that is 0.
 */
void doctor_run_checks(const struct runtime *rt, uint64_t timeout_ms, findings *out);
