/* Which protections this host can enforce, found by trying each one. */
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

void doctor_examine(const struct runtime *rt, findings *out);
