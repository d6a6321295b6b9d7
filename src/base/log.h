/*
 * The runtime's own messages, which go to standard error or to the file that --log names.
 *
 * Under an engine the runtime shares its standard error with the workload, so only errors are
 * always written there.
 */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum log_level {
	LOG_ERROR,   /* to standard error and the log file */
	LOG_WARNING, /* to the log file, or to standard error if there is none */
	LOG_INFO,    /* to the log file, or with --debug to standard error if there is none */
	LOG_DEBUG,   /* as LOG_INFO, but only with --debug */
};

struct log_options {
	const char *path; /* NULL: no log file */
	bool debug;
	/* Turns one message into a line.  NULL gives "TIME LEVEL: MESSAGE". */
	const char *(*format)(struct arena *arena, const char *level, const char *message,
			      const char *time);
};

/* Sets where and how this process logs.  Fails if the log file cannot be opened for writing. */
int log_configure(const struct log_options *options, struct error *err);

/* Returns whether a log file is configured. */
bool log_has_file(void);

/* Logs one line, with control characters escaped.  A failure to write it is ignored. */
PRINTF(2) void log_write(enum log_level level, const char *fmt, ...);
