/* The system calls that the hardened profiles allow, and how they refuse the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Looks at the low 32 bits of an argument, which is all that the kernel reads of an int. */
struct call_test {
	enum { TEST_NONE, TEST_EQUAL, TEST_DIFFERENT } how;
	uint32_t argument, mask, value;
};

/* Applies if both tests hold.  With no tests it always applies, and ends its list. */
struct call_case {
	uint32_t action; /* SECCOMP_RET_* */
	struct call_test tests[2];
};

/* With the FILTER_* bits: the variant in which a listener is told of refusals. */
enum { ALLOWLIST_NOTIFYING = 1 << 8 };

struct call_group {
	const char *names; /* separated by blanks */
	const struct call_case *cases;
	unsigned needs; /* FILTER_* bits without which the group is skipped */
};

/* The first group that names a call decides.  Ends with NULL names. */
extern const struct call_group allowlist[];

/* The cases for a call, which are to fail with ENOSYS if no group names it or `name` is NULL. */
const struct call_case *allowlist_find(const char *name, unsigned variant);
