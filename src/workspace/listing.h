/* What a workspace tells its clients about its commands and cells. */
#pragma once

#include "json/schema.h"

/* A command as the call `processes` shows it. */
struct listing {
	uint64_t process;
	int32_t pid;
	string_list args, env;
	const char *workdir, *tag, *started;
	bool running;
	bool finished; /* it is in the background, and nothing that it started can write output */
	struct opt_i64 exit_code;
};

/* The reply to that call. */
struct listings {
	LIST(struct listing) processes;
};

/* The first notice of `exec` and `attach`. */
struct started_notice {
	const char *event;
	uint64_t process;
	int32_t pid;
	bool has_terminal;
};

/* A line from a cell's interpreter, or a notice about a cell. */
struct cell_event {
	const char *event;
	pair_list data;                       /* what is displayed, by MIME type */
	const char *name, *value, *traceback; /* of an exception */
	uint32_t exit_code;
	uint64_t count;
};

extern const struct schema cell_event_schema;
extern const struct schema listing_schema, listings_schema, started_notice_schema;
