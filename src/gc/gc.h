/* Removes what a crash has left behind and no other command would remove. */
#pragma once

#include "prepare/runtime.h"

struct gc {
	const struct runtime *rt;
	bool dry; /* report, but remove nothing */
	/* Called for each thing that is removed, with its kind, its name and the reason. */
	void (*on_removal)(const struct gc *gc, const char *kind, const char *name,
			   const char *why);
};

/*
 * Removes abandoned containers, claims (state/claims.h), temporary files and snapshots.  Continues
 * after a failure, and returns it at the end.
 */
int gc_run(const struct gc *gc, struct error *err);
