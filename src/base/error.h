/*
 * One failure, described once and given context on the way up.
 *
 * The caller owns the struct, usually on its stack.  Nothing here allocates or logs, so it works
 * after clone3() and fits in one channel packet.  Each function returns -err->code.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Failures that a caller treats specially, and that no errno tells apart from others. */
enum error_kind {
	ERROR_OTHER,
	ERROR_CANNOT_EXECUTE, /* the container's program is missing, or cannot be executed */
	ERROR_NO_DELEGATION,  /* a limit needs a cgroup, and none is delegated to this user */
};

struct error {
	int code;             /* positive errno, for callers that branch */
	enum error_kind kind; /* reset by error_set() and error_sys(); assign it after them */
	char text[1020];      /* "outer: inner: cause; fix", for people */
};

#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

PRINTF(3) int error_set(struct error *err, int code, const char *fmt, ...);

/* Starts an error from errno, whose text is appended in lower case, as engines expect it. */
PRINTF(2) int error_sys(struct error *err, const char *fmt, ...);

/* Says what the caller was doing.  If it cannot fit, the cause is kept. */
PRINTF(2) int error_wrap(struct error *err, const char *fmt, ...);

/* Appends more about the cause, or the fix. */
PRINTF(2) int error_add(struct error *err, const char *fmt, ...);

/* Whether a call failed for our own lack of room, and so says nothing of what it asked about. */
static inline bool error_is_shortage(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/* Passes a failure up unchanged. */
#define TRY(call)                       \
	do {                            \
		int result_ = (call);   \
		if (result_ < 0)        \
			return result_; \
	} while (0)
