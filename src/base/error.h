/*
 * Error messages: a failure is described where it happens, and callers add context as they return.
 *
 * The caller owns the struct, usually on its stack.  Nothing here allocates or logs, so it works
 * after clone3(), and the struct fits in one packet between processes.  The functions that write an
 * error return -err->code.  Throughout the project, a function that takes a `struct error` returns
 * a negative errno and fills in the struct when it fails.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Failures that a caller treats specially, and that errno alone does not identify. */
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

/* Has the compiler check a printf() format, which is parameter number `at`. */
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Starts an error with the errno `code` and a message. */
PRINTF(3) int error_set(struct error *err, int code, const char *fmt, ...);

/* Starts an error from errno.  Appends strerror()'s text in lower case, as engines expect it. */
PRINTF(2) int error_sys(struct error *err, const char *fmt, ...);

/* Prepends what the caller was doing.  If that does not fit, leaves the message as it is. */
PRINTF(2) int error_wrap(struct error *err, const char *fmt, ...);

/* Appends "; " and more about the cause, or the fix. */
PRINTF(2) int error_add(struct error *err, const char *fmt, ...);

/*
 * Returns whether an errno means a lack of memory or descriptors.  Such a failure is no evidence
 * about the file or feature that the call was probing.
 */
static inline bool error_is_shortage(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/* Returns the result of `call` from the enclosing function if it is negative. */
#define TRY(call)                       \
	do {                            \
		int result_ = (call);   \
		if (result_ < 0)        \
			return result_; \
	} while (0)
