/*
 * The fault injector, for a test program that is linked from the runtime's own objects.
 *
 * Each wrapped call is a step.  Every process numbers its own, so a step means the same from run to
 * run however the processes interleave.  $SBX_FAULT names a file with the order: see inject.c.
 */
#pragma once

#include <stdbool.h>

/* Enough registers and stack for any of the calls, whatever its real prototype is. */
#define WORDS long a, long b, long c, long d, long e, long f, long g

/* Counts a step and injects any fault for it.  Returns true, with errno set, if it must fail. */
bool inject_before(const char *name, const long words[static 3], bool changes);

/* Returns `result`, after giving the child process of a fork or clone its own number. */
long inject_after(const char *name, long first_word, long result);

#define WRAP(name, changes, failure)                                               \
	long __real_##name(WORDS);                                                 \
	long __wrap_##name(WORDS);                                                 \
	long __wrap_##name(WORDS)                                                  \
	{                                                                          \
		if (inject_before(#name, (long[]){ a, b, c }, changes))            \
			return failure;                                            \
		return inject_after(#name, a, __real_##name(a, b, c, d, e, f, g)); \
	}
