#include "workspace/listing.h"

/* clang-format off */
const struct schema listing_schema = SCHEMA(listing, NULL,
	FIELD_VALUE(listing, process, "process"),
	FIELD_VALUE(listing, pid, "pid"),
	FIELD_VALUES(listing, args, "args", .always = true),
	FIELD_VALUES(listing, env, "env"),
	FIELD_VALUE(listing, workdir, "workdir"),
	FIELD_VALUE(listing, tag, "tag"),
	FIELD_VALUE(listing, started, "started"),
	FIELD_VALUE(listing, running, "running", .always = true),
	FIELD_VALUE(listing, finished, "finished"),
	FIELD_VALUE(listing, exit_code, "exit_code"));

const struct schema listings_schema = SCHEMA(listings, NULL,
	FIELD_NESTED(listings, processes, "processes", FIELD_LIST, listing_schema));

const struct schema started_notice_schema = SCHEMA(started_notice, NULL,
	FIELD_VALUE(started_notice, event, "event"),
	FIELD_VALUE(started_notice, process, "process", .required = true),
	FIELD_VALUE(started_notice, pid, "pid", .always = true),
	FIELD_VALUE(started_notice, has_terminal, "terminal"));

const struct schema cell_event_schema = SCHEMA(cell_event, NULL,
	FIELD_VALUE(cell_event, event, "event", .required = true),
	FIELD_PAIRS(cell_event, data, "data"),
	FIELD_VALUE(cell_event, name, "name"),
	FIELD_VALUE(cell_event, value, "value"),
	FIELD_VALUE(cell_event, traceback, "traceback"),
	FIELD_VALUE(cell_event, exit_code, "exit_code", .max = UINT8_MAX),
	FIELD_VALUE(cell_event, count, "count"));
/* clang-format on */
