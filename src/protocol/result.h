/* How a run ended and what it used, all of it seen from outside.  It holds no pointer. */
#pragma once

#include "protocol/traffic.h"
#include "json/write.h"

enum verdict {
	VERDICT_ERROR, /* the program never ran */
	VERDICT_EXITED,
	VERDICT_SIGNALED,
	VERDICT_TIMEOUT,
	VERDICT_CPU_LIMIT,
	VERDICT_MEMORY_LIMIT,
	VERDICT_OUTPUT_LIMIT,
};

/* Limits that refused something, or killed some process other than the program. */
enum { HIT_PIDS = 1 << 0, HIT_DISK = 1 << 1, HIT_MEMORY = 1 << 2 };

enum { RESULT_TIMED_OUT = 124, RESULT_UNKNOWN = -2, RESULT_MAX_DENIALS = 64 };

struct denial {
	uint32_t arch;
	int32_t number;
	uint64_t count;
};

struct result {
	enum verdict verdict;
	int exit_code; /* as a shell shows it, -1 for an error, or one of the two above */
	int signal;    /* that ended it, or 0 */
	uint64_t wall_us, cpu_us, peak_memory;
	unsigned limits_hit;
	uint64_t exec_timeouts, exec_memory_kills;
	struct denial denials[RESULT_MAX_DENIALS]; /* up to the first with no count */
	uint64_t other_denials;                    /* of calls that found no room there */
	struct traffic traffic;
};

#define RESULT_INIT                                       \
	{                                                 \
		.verdict = VERDICT_ERROR, .exit_code = -1 \
	}

const char *result_verdict_name(enum verdict verdict);
void result_count_denial(struct result *result, uint32_t arch, int32_t number);

/* Writes the members of an object. */
void result_put(struct json_writer *out, const struct result *result);
