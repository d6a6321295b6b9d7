/* Compiled seccomp filters, and loading them into the kernel. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

#include "base/error.h"

/* What a profile may allow beyond the allow-list. */
enum { FILTER_PTRACE = 1 << 0, FILTER_32_BIT = 1 << 1, FILTER_VARIANTS = 4 };

struct filter {
	const struct sock_filter *code;
	uint16_t length;
	uint32_t flags; /* SECCOMP_FILTER_FLAG_* */
};

/* The allow-list, compiled at build time for each combination of the bits above. */
extern const struct filter filter_builtin[FILTER_VARIANTS];

/*
 * Installs a filter on the calling thread.  Returns the listener's descriptor if the filter's flags
 * request one, and otherwise 0.
 */
int filter_load(const struct filter *filter, struct error *err);
