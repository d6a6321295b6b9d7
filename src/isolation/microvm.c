/* The microvm level. */
#include "isolation/level.h"

static int probe(struct arena *arena, const char **found, struct error *err)
{
	(void)arena;
	*found = NULL;
	return error_set(err, ENOTSUP, "this version lacks it; use gvisor");
}

static int furnish(struct jail *jail, struct error *err)
{
	return probe(jail->arena, &(const char *){ NULL }, err);
}

const struct level level_microvm = { "sbx-microvm", .probe = probe, .furnish = furnish };
