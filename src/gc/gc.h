/* Clearing what a crash has left, and that nobody else will come for. */
#pragma once

#include "prepare/runtime.h"

struct gc {
	const struct runtime *rt;
	bool dry; /* only look */
	/* Hears of each thing as it is removed: what kind it is, its name, and why it goes. */
	void (*tell)(const struct gc *gc, const char *kind, const char *name, const char *why);
};

/* What cannot be removed is a warning, and a failure once the rest is done. */
int gc_run(const struct gc *gc, struct error *err);
