/*
 * The system calls that the hardened profiles, such as `strict`, allow, and how they refuse the
 * rest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A condition on the low 32 bits of an argument, which is all that the kernel reads of an int. */
struct call_test {
	enum { TEST_NONE, TEST_EQUAL, TEST_DIFFERENT } how;
	uint32_t argument, mask, value;
};

/*
 * An action that applies if both tests hold.  A case without tests always applies, and ends a list.
 */
struct call_case {
	uint32_t action; /* SECCOMP_RET_* */
	struct call_test tests[2];
	bool quiet; /* a refusal that is not reported, because ordinary programs cause it */
};

/* A variant bit, like FILTER_*: selects the filter that sends its refusals to a listener. */
enum { ALLOWLIST_NOTIFYING = 1 << 8 };

struct call_group {
	const char *names; /* of system calls, separated by spaces */
	const struct call_case *cases;
	unsigned needs; /* FILTER_* bits without which the group is skipped */
};

/* The first group that names a call applies.  The last entry has NULL names. */
extern const struct call_group allowlist[];

/* Returns the cases for a system call.  If `name` is NULL or unlisted, they give ENOSYS. */
const struct call_case *allowlist_find(const char *name, unsigned variant);
