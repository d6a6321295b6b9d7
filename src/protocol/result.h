/* The result of a run: how it ended, what it used and what it was refused, as seen from outside. */
#pragma once

#include "protocol/traffic.h"

/* Why a run ended.  From VERDICT_TIMEOUT on, a limit ended it. */
enum verdict {
	VERDICT_ERROR, /* the program never ran */
	VERDICT_EXITED,
	VERDICT_SIGNALED,
	VERDICT_COMPILE_ERROR, /* only of a pool's request */
	VERDICT_TIMEOUT,
	VERDICT_CPU_LIMIT,
	VERDICT_MEMORY_LIMIT,
	VERDICT_OUTPUT_LIMIT,
	VERDICTS,
};

/* Limits that refused something, or killed a process other than the program. */
enum { HIT_PIDS = 1 << 0, HIT_DISK = 1 << 1, HIT_MEMORY = 1 << 2 };

/* Exit codes that are not the program's own. */
enum { RESULT_TIMED_OUT = 124, RESULT_NEVER_RAN = -1, RESULT_UNKNOWN = -2 };

enum { RESULT_MAX_DENIALS = 64 };

/* A system call that the seccomp filter refused, and how often it did. */
struct denial {
	uint32_t arch;
	int32_t number;
	uint64_t count;
};

/* How many of a container's execs each limit has ended. */
struct execs_ended {
	uint64_t timeout, memory_limit, cpu_limit, output_limit;
};

struct result {
	uint32_t verdict;  /* enum verdict */
	int32_t exit_code; /* as a shell shows it, or one of RESULT_* */
	int32_t signal;    /* that ended the program, or 0 */
	uint64_t wall_us, cpu_us;
	uint64_t peak_memory; /* bytes */
	uint32_t limits_hit;  /* HIT_* */
	LIST(struct denial) denials;
	uint64_t other_denials; /* the refusals of calls past the first RESULT_MAX_DENIALS */
	struct traffic traffic;
	struct execs_ended execs_ended;
	bool repeatable; /* the sandbox is unchanged, and waits for another MESSAGE_RUN */

	/* For an exec. */
	bool container_limit; /* the limit that ended it was the container's, not its own */
	bool unmeasured;      /* it had no cgroup of its own, so only wall_us is known */
	int32_t output_errno; /* why some of its output could not be written, or 0 */
};

#define RESULT_INIT                                                     \
	{                                                               \
		.verdict = VERDICT_ERROR, .exit_code = RESULT_NEVER_RAN \
	}

/* The body of MESSAGE_RESULT.  Users see result_put()'s form instead. */
extern const struct schema result_schema;

/* Returns a verdict as results spell it, such as "cpu_limit". */
const char *result_verdict_name(enum verdict verdict);

/* Counts one refusal of a system call. */
void result_count_denial(struct arena *arena, struct result *result, uint32_t arch, int32_t number);

/* Writes a result as docs/verdicts.md describes it, into an object that the caller has opened. */
void result_put(struct json_writer *out, const struct result *result);

/* Writes a result as result_put() does, but without "advice", so that it fits in a report. */
void result_put_brief(struct json_writer *out, const struct result *result);

/* Writes those members of result_put() that do not depend on how the run ended. */
void result_put_so_far(struct json_writer *out, const struct result *result);

/*
 * Writes the members "stdout" and "stderr" from the two files that captured a run's output.  A byte
 * that is not UTF-8 becomes U+FFFD.
 */
void result_put_output(struct json_writer *out, const int *capture_fds);

/* Returns all that one such file holds, as valid UTF-8 of *size bytes that may include NULs. */
const char *result_read_output(struct arena *arena, int capture_fd, size_t *size);
